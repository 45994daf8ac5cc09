package wiremock

import (
	"math"
	"strings"
	"time"

	"github.com/reprise/reprise/mock/rule"
)

var faults = map[string]rule.Fault{
	"": "", "CONNECTION_RESET_BY_PEER": rule.Reset, "EMPTY_RESPONSE": rule.Close,
	"MALFORMED_RESPONSE_CHUNK": rule.Cut, "RANDOM_DATA_THEN_CLOSE": rule.Garbage,
}

func convertResponse(o *object, options Options) rule.Response {
	r := rule.Response{Reason: o.getText("statusMessage"), Forward: o.getText("proxyBaseUrl"), StripPrefix: o.getText("proxyUrlPrefixToRemove")}
	if o.decode("status", &r.Status); r.Forward != "" {
		r.Status, r.Reason = 0, ""
	}
	r.ForwardHeaders = convertHeaders(o.getObject("additionalProxyRequestHeaders"))
	for _, name := range o.listTexts("removeProxyRequestHeaders") {
		r.ForwardHeaders = append(r.ForwardHeaders, rule.Field{Name: name})
	}
	o.ignore("fromConfiguredStub")
	isTemplate := options.GlobalTemplating
	for _, name := range o.listTexts("transformers") {
		if isTemplate = true; name != "response-template" {
			o.fail("transformers", "%q is not supported", name)
		}
	}
	r.Headers, r.Content = convertContent(o, isTemplate)
	if parameters := o.getText("transformerParameters"); isTemplate {
		r.Parameters = rule.JSON(parameters)
	}
	var isKnown bool
	if r.Fault, isKnown = faults[o.getText("fault")]; !isKnown {
		o.fail("fault", "%q is not supported", o.getText("fault"))
	}
	fixed := getMilliseconds(o, "fixedDelayMilliseconds")
	r.Delay = convertDelay(o.getObject("delayDistribution"))
	r.Delay.Min += fixed
	r.Delay.Max += fixed
	if dribble := o.getObject("chunkedDribbleDelay"); o.has("chunkedDribbleDelay") {
		r.Dribble = &rule.Dribble{Duration: rule.Duration(getMilliseconds(dribble, "totalDuration"))}
		dribble.decode("numberOfChunks", &r.Dribble.Chunks)
	}
	return r
}

func convertHeaders(o *object) (headers rule.Fields) {
	for _, name := range o.listNames() {
		for _, value := range o.listTexts(name) {
			headers = append(headers, rule.Field{Name: name, Value: value})
		}
	}
	return headers
}

// convertContent converts the headers and the body. A JSON body becomes text, because WireMock
// adds no Content-Type and its templates ignore JSON types.
func convertContent(o *object, isTemplate bool) (rule.Fields, rule.Content) {
	c := rule.Content{Template: &isTemplate, Handlebars: isTemplate}
	switch {
	case o.has("bodyFileName"):
		c.File = FilesDirectory + "/" + strings.TrimPrefix(o.getText("bodyFileName"), "/")
	case o.has("body"):
		c.Text = o.getText("body")
	case o.has("jsonBody"):
		c.Text = compactJSON(o.getRaw("jsonBody"))
	case o.has("base64Body"):
		c.Base64 = o.getText("base64Body")
	}
	o.ignore("body", "jsonBody", "base64Body")
	return convertHeaders(o.getObject("headers")), c
}

func getMilliseconds(o *object, name string) time.Duration {
	var milliseconds float64
	o.decode(name, &milliseconds)
	return time.Duration(milliseconds * float64(time.Millisecond))
}

func convertDelay(o *object) rule.Delay {
	switch kind := o.getText("type"); kind {
	case "":
	case "fixed":
		return rule.Delay{Min: getMilliseconds(o, "milliseconds"), Max: getMilliseconds(o, "milliseconds")}
	case "uniform":
		return rule.Delay{Min: getMilliseconds(o, "lower"), Max: getMilliseconds(o, "upper")}
	case "lognormal": // approximated by a uniform range from one standard deviation below the median
		var sigma float64
		o.decode("sigma", &sigma)
		o.ignore("maxValue")
		median := getMilliseconds(o, "median")
		spread := time.Duration(float64(median) * (1 - math.Exp(-math.Abs(sigma))))
		return rule.Delay{Min: median - spread, Max: median + spread}
	default:
		o.fail("type", "%q is not supported", kind)
	}
	return rule.Delay{}
}

func convertWebhook(o *object) rule.Callback {
	if name := o.getText("name"); name != "webhook" {
		o.fail("name", "%q is not supported", name)
	}
	o.ignore("requestPhases")
	parameters := o.getObject("parameters")
	parameters.ignore("transformers")
	c := rule.Callback{Method: parameters.getText("method"), URL: parameters.getText("url"), After: convertDelay(parameters.getObject("delay"))}
	c.Headers, c.Content = convertContent(parameters, true)
	return c
}
