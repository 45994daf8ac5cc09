package compile

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/lang"
	"github.com/reprise/reprise/internal/streams"
	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/replay/filter"
	"github.com/reprise/reprise/replay/scenario"
	"github.com/reprise/reprise/session"
)

// compileRequest compiles a step that sends a request or opens a stream.
func (c *compiler) compileRequest(step *Step) {
	x := step.Recorded
	if !step.IsManual() {
		step.StartedAt, step.CompletedAt, step.IgnoresFailure = x.Start, streams.GetCompletionTime(x), failedInRecording(x)
	}
	if x.IsStream() {
		step.Channel, step.IsBackground = c.addChannel(step), true
		step.Channel.Framing, c.streamChannels[x] = wire.GRPC, step.Channel
	} else if step.Source.Timeout == 0 {
		step.Timeout += 2 * x.Timing.End
	}
	if x.Kind == session.TCP {
		var err error
		step.Channel.Framing, err = wire.ParseFraming(x.Framing)
		c.recordError(step.Source.Pos, err)
		return
	}
	request := new(*step.Source.Entity())
	if x.Response != nil && !step.IgnoresFailure {
		c.compileResponseCheck(step)
	}
	c.compileRequestTemplate(step, request)
	c.analyzeCredentials(step, request)
}

func failedInRecording(x *session.Exchange) bool {
	if x.Kind != session.TCP && x.Response == nil {
		return true
	}
	return x.Failure != nil && (!x.IsStream() || len(x.Messages) == 0 && x.Failure.By == session.Server)
}

func (c *compiler) compileResponseCheck(step *Step) {
	x := step.Recorded
	response := codecs.ResponseOf(x)
	if x.IsStream() || !x.Response.Body.Loaded() || x.Response.Body.Truncated {
		response.Body = nil
	}
	step.ResponseCodec = cmp.Or(x.Response.Body.Codec, c.codecs.SelectCodec(response))
	if !step.Source.IsValidated() {
		return
	}
	step.Check = c.compileCheck(step)
	step.NeedsBody = step.NeedsBody || step.Check.NeedsBody()
	_, canScan := c.Options.Binder.Decoder(step.ResponseCodec).(codecs.Walker)
	extractsFromBody := slices.ContainsFunc(step.Source.Extract, func(e scenario.Extract) bool {
		return len(e.Paths) > 0 && strings.HasPrefix(e.Paths[0], "response/body")
	})
	step.NeedsTree = !canScan && step.Channel == nil && step.Check.NeedsBody() && extractsFromBody
}

func (c *compiler) compileRequestTemplate(step *Step, request *codecs.Entity) {
	x := step.Recorded
	filters := c.compileFilters(step)
	if scheme := getConnectionAuthScheme(request.Header); scheme != "" && !slices.ContainsFunc(filters, isHeaderFilter("Authorization")) {
		c.recordError(step.Source.Pos, fmt.Errorf("step %q needs credentials: it was recorded with %s authentication, which is valid for one connection only; "+
			"set request/header/authorization in a scenario to use another scheme", step.Name, scheme))
	}
	options := filter.Options{IDHeader: c.getCorrelationHeader(step)}
	if usage := c.cookieUsage[x.ID]; !usage.omitsCookies {
		step.SendsDeletedCookie = usage.sendsDeletedCookie
		options.Jar = func(name string) bool { return slices.Contains(usage.serverCookies, name) }
	}
	if !x.Request.Body.Loaded() {
		options.Large = &x.Request.Body
	}
	// A cache validator that still matches would produce a 304, without the body that the step needs.
	if session.IsSafe(request.Method) && (step.IsCacheable || step.NeedsBody && !step.keepsCacheValidators()) {
		options.Drop = []string{"If-None-Match", "If-Modified-Since"}
		if x.Response != nil && !step.IsManual() {
			filters = slices.DeleteFunc(filters, isHeaderFilter(options.Drop...))
		}
	}
	if x.Kind != session.WebSocket && request.Header.Get("Upgrade") != "" {
		request.Header = request.Header.Without("Upgrade", "HTTP2-Settings", "Connection")
	}
	request.Header = restrictAcceptEncoding(request.Header)
	options.Transform = c.compileMerge(step, request)
	c.compileTemplate(step, request, filters, options)
}

func (c *compiler) compileMessageTemplate(step *Step, message *codecs.Entity) {
	c.compileTemplate(step, message, c.compileFilters(step), filter.Options{})
}

func (c *compiler) compileFilters(step *Step) []filter.Filter {
	filters, err := c.parseFilters(step.Source)
	c.recordError(scenario.Pos{}, err)
	for _, f := range filters {
		c.ReadsPreviousStep = c.ReadsPreviousStep || f.Value != nil && len(f.Value.Paths()) > 0
	}
	step.RandomParameters = c.randomPaths.listParameters(step.Assignments, filters, step.Source.RecordedMessage == nil && session.IsSafe(step.Recorded.Request.Method))
	return filters
}

// compileTemplate maps the filters onto the request or message that the step sends.
func (c *compiler) compileTemplate(step *Step, entity *codecs.Entity, filters []filter.Filter, options filter.Options) {
	options.Origins = c.OriginMapping
	template, err := filter.Compile(c.codecs, entity, filters, options)
	if err != nil {
		c.recordError(scenario.Pos{}, err)
		return
	}
	step.Template, step.UsedSlots = template, append(step.UsedSlots, template.Uses()...)
}

// parseFilters returns a filter for each path that a step sets or removes.
func (c *compiler) parseFilters(source *scenario.Step) (filters []filter.Filter, _ error) {
	for _, pair := range source.Set {
		path, errPath := lang.ParsePath(pair.Key)
		value, errValue := c.Scope.Template(pair.Value)
		if err := cmp.Or(errPath, errValue); err != nil {
			return nil, pair.Pos.Wrap(err)
		}
		filters = append(filters, filter.Filter{Path: path, Value: value, Label: pair.Pos.String()})
	}
	for _, text := range source.Remove {
		path, err := lang.ParsePath(text)
		if err != nil {
			return nil, source.KeyPos("remove").Wrap(err)
		}
		filters = append(filters, filter.Filter{Path: path, Remove: true, Label: source.KeyPos("remove").String()})
	}
	return filters, nil
}

// getCorrelationHeader returns the name of the header that carries the request's UUID, or "".
func (c *compiler) getCorrelationHeader(step *Step) string {
	if await := step.Source.Await; await != nil && c.Scenario.Receivers[await.Receiver] != nil {
		if correlator, err := c.Scenario.Receivers[await.Receiver].NewCorrelator(); err == nil {
			if header, _ := correlator.Stamp(); header != "" {
				return header
			}
		}
	}
	if strings.EqualFold(c.Options.CorrelationHeader, "off") {
		return ""
	}
	return cmp.Or(c.Options.CorrelationHeader, c.Scenario.IDHeader())
}

// keepsCacheValidators reports whether a conditional request is what the step intends.
func (s *Step) keepsCacheValidators() bool {
	response := s.Recorded.Response
	return s.IsManual() || response != nil && response.Status == http.StatusNotModified && len(s.Extractions) == 0
}

func isHeaderFilter(names ...string) func(filter.Filter) bool {
	return func(f filter.Filter) bool {
		name, isHeader := strings.CutPrefix(f.Path.String(), "request/header/")
		return isHeader && slices.ContainsFunc(names, session.Field{Name: name}.Is)
	}
}

// getConnectionAuthScheme returns the authentication scheme if it is bound to a connection, or "".
func getConnectionAuthScheme(header session.Header) string {
	scheme, _, _ := strings.Cut(header.Get("Authorization"), " ")
	if strings.EqualFold(scheme, "NTLM") || strings.EqualFold(scheme, "Negotiate") {
		return scheme
	}
	return ""
}

// restrictAcceptEncoding removes the content encodings that cannot be decompressed.
func restrictAcceptEncoding(header session.Header) session.Header {
	encodings := strings.Split(header.Get("Accept-Encoding"), ",")
	supported := slices.DeleteFunc(slices.Clone(encodings), func(encoding string) bool {
		name, _, _ := strings.Cut(strings.TrimSpace(encoding), ";")
		return name != "" && !wire.HasToken("gzip, x-gzip, deflate, br, zstd, identity", name)
	})
	switch len(supported) {
	case len(encodings):
		return header
	case 0:
		supported = []string{"identity"}
	}
	return header.With("Accept-Encoding", strings.TrimSpace(strings.Join(supported, ",")))
}
