// Package wiremock converts WireMock stubs to rules. A stub with a feature that has no equivalent
// becomes a rule with [rule.Rule.Unsupported] set; the feature is never dropped silently.
package wiremock

import (
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/reprise/reprise/internal/lang"
	"github.com/reprise/reprise/internal/yamlconf"
	"github.com/reprise/reprise/mock/rule"
)

const (
	// ScenarioPrefix is the prefix of a scenario's state key, whose value "step" is its state.
	ScenarioPrefix = "scenario "
	// Started is the initial state of a scenario.
	Started = "Started"
	// MappingsDirectory and FilesDirectory contain the stubs and the body files.
	MappingsDirectory, FilesDirectory = "mappings", "__files"
)

// errNotStub reports a JSON object that has neither a request nor a response.
var errNotStub = errors.New("not a stub: expected the key request, response or mappings")

// Options correspond to WireMock's start-up flags.
type Options struct {
	// GlobalTemplating makes every response a template.
	GlobalTemplating bool
}

// Load reads the stubs in directory/mappings, the newest first. Their body files are relative to
// directory. It calls skip for each file that is valid JSON and contains no stub.
func Load(directory string, options Options, skip func(error)) ([]rule.Rule, error) {
	var rules []rule.Rule
	var fileErrors []error
	err := filepath.WalkDir(filepath.Join(directory, MappingsDirectory)+string(filepath.Separator), func(path string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() || !strings.EqualFold(filepath.Ext(path), ".json") {
			return err
		}
		stubs, err := LoadFile(path, options)
		if errors.Is(err, errNotStub) {
			skip(err)
		} else if err != nil {
			fileErrors = append(fileErrors, err)
		}
		rules = append(rules, stubs...)
		return nil
	})
	if errors.Is(err, fs.ErrNotExist) { // a directory may contain only static files
		err = nil
	}
	slices.Reverse(rules)
	seenIDs := map[string]bool{}
	for i := range rules {
		if seenIDs[rules[i].ID] { // WireMock serves both copies of a stub
			rules[i].ID = uuid.NewString()
		}
		seenIDs[rules[i].ID] = true
	}
	return rules, cmp.Or(err, errors.Join(fileErrors...))
}

// LoadFile is [Parse] for a file.
func LoadFile(path string, options Options) ([]rule.Rule, error) {
	src, err := yamlconf.ReadFile(path, yamlconf.MaxSize)
	if err != nil {
		return nil, err
	}
	text, err := yamlconf.DecodeText(path, src, nil)
	if err != nil {
		return nil, err
	}
	stubs, err := Parse([]byte(text), options)
	for i := range stubs {
		stubs[i].Pos.File = path
	}
	return stubs, rule.Pos{File: path}.Wrap(err)
}

// Parse converts one stub, or several as {"mappings": [...]}, in document order.
func Parse(src []byte, options Options) (rules []rule.Rule, err error) {
	top, err := parseObject(src)
	switch {
	case err != nil:
		return nil, err
	case !top.has("mappings") && !top.has("request") && !top.has("response"):
		return nil, errNotStub
	case !top.has("mappings"):
		return []rule.Rule{convertStub(top, options)}, nil
	}
	// WireMock ignores the sibling keys of mappings.
	for _, item := range top.listItems("mappings") {
		o, err := parseObject(item)
		if err != nil {
			return nil, err
		}
		rules = append(rules, convertStub(o, options))
	}
	return rules, nil
}

// ParseRequest converts a request pattern, as the admin routes find and count receive it.
func ParseRequest(src []byte) (rule.Request, error) {
	o, err := parseObject(src)
	if err != nil {
		return rule.Request{}, err
	}
	r := convertRequest(o)
	return r, o.finish()
}

func convertStub(o *object, options Options) rule.Rule {
	r := rule.Rule{ID: cmp.Or(o.getText("id"), o.getText("uuid"), uuid.NewString()), Name: o.getText("name")}
	members := maps.Clone(o.members)
	members["id"], members["uuid"] = []byte(rule.Quote(r.ID)), []byte(rule.Quote(r.ID))
	text, _ := json.Marshal(members) // the members were parsed from JSON
	r.Stub = rule.JSON(text)
	o.decode("priority", &r.Priority)
	o.ignore("persistent", "insertionIndex", "metadata", "$schema")
	r.Request, r.Response = convertRequest(o.getObject("request")), convertResponse(o.getObject("response"), options)
	required, next := o.getText("requiredScenarioState"), o.getText("newScenarioState")
	if scenario := o.getText("scenarioName"); scenario != "" {
		r.State = &rule.State{Key: lang.Quote(ScenarioPrefix + scenario), Expire: rule.Never, Start: rule.Fields{{Name: "step", Value: Started}}}
		if required != "" {
			r.State.When = "state.step == " + string(rule.Quote(required))
		}
		if next != "" {
			r.State.Set = rule.Fields{{Name: "step", Value: lang.Quote(next)}}
		}
	}
	for _, listener := range slices.Concat(o.listObjects("serveEventListeners"), o.listObjects("postServeActions")) {
		r.Callback = append(r.Callback, convertWebhook(listener))
	}
	if err := o.finish(); err != nil {
		r.Unsupported = strings.ReplaceAll(err.Error(), "\n", "; ")
	}
	return r
}
