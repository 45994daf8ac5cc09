package engine

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/lang"
	"github.com/reprise/reprise/internal/printable"
	"github.com/reprise/reprise/internal/streams"
	"github.com/reprise/reprise/internal/valueclass"
	"github.com/reprise/reprise/replay/internal/compile"
	"github.com/reprise/reprise/session"
)

// redactText masks the recording's secrets, this user's secrets, and token-like substrings.
func (u *User) redactText(text string) string {
	if text == "" {
		return ""
	}
	return compile.MaskTokens(u.plan.Scrubber.With(u.listSecrets()...).Scrub(text))
}

// listSecrets returns the secret variables and the cookies of this user.
func (u *User) listSecrets() (secrets []string) {
	for slot := range lang.Slot(u.plan.Scope.Len()) {
		if value, isSet := u.env.Get(slot); isSet && isSecret(u.plan.Scope.Name(slot), string(value)) {
			secrets = append(secrets, string(value))
		}
	}
	for i := range u.cookies.jars {
		for _, value := range u.cookies.jars[i].All() {
			if len(value) >= 8 {
				secrets = append(secrets, string(value))
			}
		}
	}
	return secrets
}

// redactLine is redactText for text that is printed as one line.
func (u *User) redactLine(text string) string { return printable.Line(u.redactText(text)) }

func isSecret(name, value string) bool {
	return valueclass.IsSecretName(name) || valueclass.IsRandom(value) || len(value) > compile.MaxDisplayedLength && !strings.Contains(value, " ")
}

// summarizeMessage returns the redacted beginning of a decoded entity.
func (u *User) summarizeMessage(entity *codecs.Entity) string {
	return u.redactLine(streams.Summarize(entity, 160))
}

// describeVariable returns the display form of a variable that is set.
func (u *User) describeVariable(slot lang.Slot) Value {
	raw, _ := u.env.Get(slot)
	value := Value{Name: u.plan.Scope.Name(slot), Text: string(raw), Source: u.describeSource(slot)}
	if len(raw) > compile.MaxDisplayedLength || isSecret(value.Name, value.Text) {
		value.Text, value.IsHidden = fmt.Sprintf("(%d characters)", len(raw)), true
	} else if !valueclass.IsNumber(value.Text) || len(raw) >= 4 {
		value.Text = printable.Line(u.plan.Scrubber.Scrub(value.Text))
	}
	return value
}

// explainVariable adds a variable to the result of the current step.
func (u *User) explainVariable(slot lang.Slot) {
	if u.hooks.Explain {
		u.explainedValues = append(u.explainedValues, u.describeVariable(slot))
	}
}

// describeSource returns the path and step from which a variable is extracted, or "".
func (u *User) describeSource(slot lang.Slot) string {
	step := u.plan.DefinedBy[slot]
	if step == nil {
		return ""
	}
	for _, extractions := range [...][]compile.Extraction{step.Extractions, step.Probes} {
		for i := range extractions {
			if e := &extractions[i]; e.Slot == slot && len(e.Paths) > 0 {
				return printable.Line(compile.MaskTokens(fmt.Sprintf("%s of step %d, %s", e.Paths[0], u.getReportedIndex(step)+1, step.Name)))
			}
		}
	}
	return ""
}

// maxSampleSize limits the body in a sample.
const maxSampleSize = 8 << 10

// FormatSample returns an entity of a Failure as redacted text, or "" for nil. It must be called
// from a hook, while the user still has the secrets that the entity contains.
func (u *User) FormatSample(entity *codecs.Entity) string {
	if entity == nil {
		return ""
	}
	if u.child != nil {
		return u.child.FormatSample(entity) // the secrets are those of its file
	}
	var out strings.Builder
	if entity.Type == "" {
		if entity.From == session.Client {
			fmt.Fprintln(&out, entity.Method, u.redactLine(entity.Target))
		} else {
			fmt.Fprintln(&out, entity.Status)
		}
		for _, field := range entity.Header {
			value := "[redacted]"
			if !valueclass.IsSecretName(field.Name) && !field.Is("Cookie") && !field.Is("Set-Cookie") {
				value = u.redactLine(field.Value)
			}
			fmt.Fprintf(&out, "%s: %s\n", printable.Line(field.Name), value)
		}
		out.WriteByte('\n')
	}
	if inflated, err := entity.Inflated(); err == nil {
		entity = inflated
	}
	size := printable.Size(int64(len(entity.Body)))
	if !utf8.Valid(entity.Body) {
		return out.String() + "(" + size + " of binary data)" // a secret in it could have any encoding
	}
	// More is redacted than shown, so that the truncation does not leave part of a secret.
	body := u.redactText(strings.ReplaceAll(string(entity.Body[:min(len(entity.Body), 4*maxSampleSize)]), "\r\n", "\n"))
	if len(body) > maxSampleSize || len(entity.Body) > 4*maxSampleSize {
		body = strings.ToValidUTF8(body[:min(len(body), maxSampleSize)], "") + "\n… (" + size + " in total)"
	}
	return strings.TrimSpace(out.String() + printable.Text(body))
}
