package redact

import (
	"slices"
	"strings"
	"unicode"

	"github.com/google/uuid"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/valueclass"
	"github.com/reprise/reprise/namer"
	"github.com/reprise/reprise/session"
)

// A location is where an entity is in a session.
type location struct {
	position   int // in the timeline
	exchange   int
	fromClient bool
	isNoise    bool
}

// A secret is one value to replace.
type secret struct {
	value  string
	name   string // of the field with the strongest hint
	hint   valueclass.Hint
	reason Reason
	location
	fieldNames []string // fields without a hint in which the value is this secret

	// isGlobal is true if every occurrence is replaced. Otherwise the value is too common for that,
	// and is replaced only in fieldNames and in fields with a hint.
	isGlobal bool
	// isClientSupplied is true if the client knew the value beforehand, so a replay must be given it.
	isClientSupplied bool
	// isReplayed is false if the value occurs only in noise, which a replay excludes.
	isReplayed bool
	// isPresented is true if a cookie or an authentication header carries the value.
	isPresented bool
	pattern
}

// A finder collects the secrets of a session.
type finder struct {
	ctx     *codecs.Context
	hints   *hintCache
	current location

	secrets       []*secret
	secretByValue map[string]*secret
	// passwordInputs are the names of <input type=password> elements.
	passwordInputs map[string]bool
	// hasSecretField marks the bodies in which a secret can be identified by its field alone.
	hasSecretField   map[*session.Body]bool
	scannedResources map[resourceKey]bool
	provenance
}

func newFinder(ctx *codecs.Context) *finder {
	return &finder{
		ctx: ctx, hints: &hintCache{}, secretByValue: map[string]*secret{}, passwordInputs: map[string]bool{},
		hasSecretField: map[*session.Body]bool{}, scannedResources: map[resourceKey]bool{}, provenance: newProvenance(),
	}
}

// findSecrets analyzes s. With traceAllInputs it also determines which other values were typed.
func findSecrets(s *session.Session, binder *codecs.Binder, traceAllInputs bool) *finder {
	f := newFinder(binder.NewContext())
	defer f.ctx.Close()
	for position, e := range iterateEntities(s) {
		fromClient := e.From == session.Client
		f.current = location{position, e.exchange.ID, fromClient, fromClient && e.class == namer.Noise}
		f.beginEntity(e)
		if !e.isMessage() {
			f.scanHeaders(e)
		}
		f.scanBody(e)
	}
	f.current = location{position: f.current.position + 1, fromClient: true, isNoise: true}
	for _, mark := range s.Marks {
		f.scanText(mark.Text)
	}
	f.scanActions(s.Actions)
	f.applyProvenance(s, traceAllInputs)
	for _, secret := range f.secrets {
		// The password "password1" must not replace the name of the field "password1".
		secret.isGlobal = secret.isGlobal && f.hints.cached[secret.value] < valueclass.TokenHint
	}
	return f
}

func normalizeValue(value string) string { return foldSpaces(unescapeAll(value)) }

func (f *finder) lookupSecret(value string) *secret { return f.secretByValue[normalizeValue(value)] }

// addSecret records an occurrence of a secret at the current location.
func (f *finder) addSecret(c candidate, reason Reason, isGlobal bool) *secret {
	s := f.lookupSecret(c.value)
	if s == nil {
		s = &secret{value: strings.Clone(c.value), name: strings.Clone(c.name), reason: reason, location: f.current, isClientSupplied: f.current.fromClient}
		f.secrets, f.secretByValue[normalizeValue(s.value)] = append(f.secrets, s), s
	}
	if c.hint > s.hint {
		s.hint, s.name = c.hint, strings.Clone(c.name)
	}
	s.isGlobal, s.isReplayed = s.isGlobal || isGlobal, s.isReplayed || !f.current.isNoise
	return s
}

// addIfSecret returns nil if c is not a secret.
func (f *finder) addIfSecret(c candidate) *secret {
	if c.hint < valueclass.PasswordHint {
		c.value = strings.TrimPrefix(c.value, "Bearer ")
	}
	if !c.isSecret(f.current.fromClient) {
		return nil
	}
	return f.addSecret(c, ByName, isSearchable(c.value))
}

func (f *finder) scanHeaders(e entity) {
	if f.current.fromClient {
		for name, value := range iterateQuery(e.Target) {
			c := candidate{name: name, value: value, hint: f.getFieldHint(name, true)}
			f.addIfSecret(c)
			f.addInput(input{candidate: c, isString: true})
		}
		f.scanText(e.Target)
		f.addTargetKeys(e)
	}
	for name, value := range e.Cookies() {
		if c, ok := f.classifyCookie(name, value); ok {
			isGlobal := isOpaque(c.value) || c.hint == valueclass.TokenHint && isDistinctive(c.value) && !strings.Contains(c.value, " ")
			f.countCookie(name, f.lookupSecret(c.value) == nil)
			s := f.addSecret(c, ByCookie, isGlobal)
			s.isPresented = s.isPresented || isGlobal || c.hint == valueclass.TokenHint
		}
	}
	for _, header := range slices.Concat(e.Header, e.Trailer) {
		var s *secret
		switch {
		case header.Is("Cookie") || header.Is("Set-Cookie"):
		case isAuthorization(header):
			c, _ := parseAuthorization(header.Value)
			s = f.addIfSecret(c)
		default:
			s = f.addIfSecret(candidate{name: header.Name, value: header.Value, hint: f.hints.get(header.Name)})
			f.scanText(header.Value)
			f.addHeaderKeys(header)
		}
		if s != nil {
			s.isPresented = true
		}
	}
}

// classifyCookie treats every cookie as a secret, except short preferences such as lang=en.
func (f *finder) classifyCookie(name, value string) (c candidate, isSecret bool) {
	c = candidate{name: name, value: unescapeAll(strings.Trim(value, `"`))}
	if f.hints.get(name) >= valueclass.SessionHint {
		c.hint = valueclass.TokenHint
	}
	return c, !isBlank(c.value) && (c.hint == valueclass.TokenHint || len(c.value) > len("en-US"))
}

// scanText finds the secrets of any text, however it is escaped.
func (f *finder) scanText(text string) {
	if len(text) < minPatternLength {
		return
	}
	const maxOuterNames = 64
	var outerNames []string // seen in an outer layer, where delimiters in their values were still escaped
	for _, layer := range unescapeLayers(text) {
		outerCount := len(outerNames)
		for c := range scanPairs(layer.text, f.hints, !f.current.fromClient) {
			if !slices.Contains(outerNames[:outerCount], c.name) {
				f.addIfSecret(c)
				if len(outerNames) < maxOuterNames && !slices.Contains(outerNames, c.name) {
					outerNames = append(outerNames, c.name)
				}
			}
		}
		for c := range scanShapes(layer.text) {
			if !isBlank(c.value) && (c.hint != valueclass.SessionHint || isOpaque(c.value)) {
				f.addSecret(c, ByShape, isSearchable(c.value))
			}
			// The claims of an issued JWT remain in an export, so the secrets among them must be known.
			if c.name == jwtName && !f.current.fromClient && getSecretPart(c.value) != c.value {
				f.scanText(decodeBase64(strings.Split(c.value, ".")[1]))
			}
		}
	}
}

func (f *finder) scanBody(e entity) {
	if len(e.Body) == 0 || e.isMedia() {
		return
	}
	if start, end, ok := findCommandPassword(e, e.Body); ok {
		f.addIfSecret(candidate{name: "password", value: string(e.Body[start:end]), hint: valueclass.PasswordHint})
	}
	var document *codecs.Document
	switch key, isStatic := e.getResourceKey(); {
	case !isStatic:
		document, _ = f.ctx.Decode(e.Entity)
	case f.scannedResources[key]:
		return
	default:
		f.scannedResources[key] = true
	}
	if document == nil {
		if plain, err := e.Inflated(); err == nil {
			f.scanBytes(plain.Body)
		}
		return
	}
	for field := range iterateFields(document.Root, f.hints) {
		if field.Attr == "type" && strings.EqualFold(field.value, "password") && field.Node.Attr("name") != "" {
			f.passwordInputs[field.Node.Attr("name")] = true
		}
		c := f.classifyField(field, e.From, document.Codec)
		f.addIfSecret(c)
		if c.hint >= valueclass.TokenHint {
			f.hasSecretField[e.body] = true
		}
		if c.hint == valueclass.PasswordHint && !f.current.fromClient && isServedPassword(field) {
			f.addSecret(c, ByName, false)
		}
		f.scanText(field.value)
		if data := decodeEmbeddedArchive(field.value); data != nil {
			f.scanBytes(data)
		}
		if f.current.fromClient && field.isContent() {
			f.addInput(input{candidate: c, isString: isString(field.Node), isArgument: field.isArgument})
		} else if !f.current.fromClient {
			f.addRecordID(field)
		}
	}
}

// scanBytes scans undecoded content or, if it is an archive, its members.
func (f *finder) scanBytes(data []byte) {
	// The rewriter reports an archive that cannot be opened.
	_, _ = rewriteArchive(data, func(member []byte) []byte {
		f.scanText(string(member))
		return member
	})
}

var schemaWords = valueclass.NewSet("string required invalid missing")

// isServedPassword reports whether a server's field contains a password, and not its label or schema.
func isServedPassword(f field) bool {
	isCapitalized := f.value != strings.ToUpper(f.value) && f.value != strings.ToLower(f.value)
	isLabel := isCapitalized && !strings.ContainsFunc(f.value, unicode.IsDigit) || strings.ContainsAny(f.value, " \n")
	isOwnName := f.name == f.Node.Name || f.Node.Name == "item" || f.Node.Name == "value"
	return f.Attr == "" && isOwnName && len(f.value) >= minPatternLength && !isBlank(f.value) && !isLabel &&
		valueclass.GetHint(f.value) == valueclass.NoHint && !schemaWords[f.value] && !isLocator(f.value)
}

func (f *finder) getFieldHint(name string, fromClient bool) valueclass.Hint {
	if fromClient && f.passwordInputs[name] {
		return valueclass.PasswordHint
	}
	return f.hints.get(name)
}

func (f *finder) classifyField(field field, from session.Side, codec string) candidate {
	c := candidate{name: field.name, value: field.value, hint: f.getFieldHint(field.name, from == session.Client && field.Attr == "")}
	isLexicalToken := field.Node.Name == "token" && codec == "gwt-rpc" && field.Node.Attr("class") == ""
	// In structured data, a "key" or "code" is usually an identifier.
	isIssuedKey := from == session.Server && len(field.value) >= 20 && uuid.Validate(field.value) != nil
	if isLexicalToken || c.hint == valueclass.KeyHint && codec != "form" && !isIssuedKey {
		c.hint = valueclass.NoHint
	}
	return c
}
