package scenario

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/lang"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/internal/shellquote"
	"github.com/reprise/reprise/session"
)

// A Lock identifies the recording that a scenario was written for. Steps refer to
// exchanges by number, so without it a new recording would move their edits to other
// requests. It also lets [Update] work after the old recording has been replaced.
type Lock struct {
	Pos Pos
	// LastExchange is the highest exchange number in the recording.
	LastExchange int `yaml:"lastExchange"`
	// Requests has a line with the number and name of each replayable exchange and message.
	Requests string `yaml:"requests"`
	// Actions has a line with the number and name of each browser action.
	Actions string `yaml:"actions"`
	// Generated contains hashes of the generated entries, which distinguish them from manual edits.
	Generated string `yaml:"generated"`
}

// A requestIdentity is one line of Lock.Requests.
type requestIdentity struct {
	id   StepID
	name string
	// If several requests have this name, path selects a field that distinguishes them, and
	// valueHash is the hash of its value.
	path, valueHash string

	step *Step // nil if the identity was read from a lock
}

// String returns "7" for an exchange, and "7.2" for a message.
func (id StepID) String() string {
	if id.Message == 0 {
		return strconv.Itoa(id.Exchange)
	}
	return fmt.Sprintf("%d.%d", id.Exchange, id.Message)
}

func (st *Step) getID() StepID { return StepID{st.Exchange, cmp.Or(st.Send, st.Receive)} }

func (r *requestIdentity) String() string {
	if r.path == "" {
		return fmt.Sprintf("%s %s", r.id, r.name)
	}
	return fmt.Sprintf("%s %s | %s=%s", r.id, r.name, r.path, r.valueHash)
}

var identityLine = regexp.MustCompile(`^(\d{1,9})(?:\.(\d{1,9}))? ?(.*?)(?: \| ((?:request|message)/.*)=([0-9a-f]{3}))?$`)

func (l *Lock) parseRequests() ([]*requestIdentity, error) { return l.parseIdentities(l.Requests) }

func formatIdentities(identities []*requestIdentity) string {
	var lines strings.Builder
	for _, r := range identities {
		lines.WriteString(strings.TrimSpace(r.String()) + "\n")
	}
	return lines.String()
}

func (l *Lock) parseIdentities(lines string) (identities []*requestIdentity, _ error) {
	for line := range strings.Lines(lines) {
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		m := identityLine.FindStringSubmatch(line)
		if m == nil {
			return nil, l.Pos.Errorf("invalid line %q in the lock: expected a number and a name; restore the lock section, or delete it", line)
		}
		r := &requestIdentity{name: m[3], path: m[4], valueHash: m[5]}
		r.id.Exchange, _ = strconv.Atoi(m[1]) // at most nine digits
		r.id.Message, _ = strconv.Atoi(m[2])  // 0 if absent
		identities = append(identities, r)
	}
	return identities, nil
}

const redactedMask = "[redacted]"

// formatIdentityName returns the name of a recorded exchange or message as one line, in
// which a placeholder has the same form as a scrubbed secret.
func formatIdentityName(x *session.Exchange, m *session.Message) string {
	name := getName(x, m)
	if m != nil && m.From == session.Client {
		name = "send " + name
	} else if m != nil {
		name = "receive " + name
	}
	return formatLine(name)
}

func formatLine(name string) string {
	name = redact.Placeholder.ReplaceAllString(name, redactedMask)
	return strings.Join(strings.FieldsFunc(name, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " ")
}

// matchNames reports whether two names are equal, where a masked secret matches any text.
func matchNames(a, b string) bool {
	matchesMasked := func(masked, name string) bool {
		if !strings.Contains(masked, redactedMask) {
			return false
		}
		matched, _ := regexp.MatchString("^"+strings.ReplaceAll(regexp.QuoteMeta(masked), regexp.QuoteMeta(redactedMask), ".*")+"$", name)
		return matched
	}
	return a == b || matchesMasked(a, b) || matchesMasked(b, a)
}

// hashValue returns 12 bits of a hash: enough to distinguish a few requests, and too few
// to confirm a guess of the value.
func hashValue(value string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(value)))[:3] }

// readField returns the first match of a path in e, or "".
func readField(ctx *codecs.Context, e *codecs.Entity, path string) (value string) {
	if p, err := lang.ParsePath(path); err == nil {
		value, _ = p.First(lang.NewSubject(ctx, e))
	}
	return value
}

// listIdentities returns the identities of exchanges and their messages in recorded order.
func listIdentities(exchanges []*session.Exchange, scrubber *redact.Scrubber) (identities []*requestIdentity) {
	for _, st := range buildRecordedSteps(exchanges, nil) {
		identities = append(identities, &requestIdentity{id: st.getID(), name: scrubber.Scrub(formatIdentityName(st.RecordedExchange, st.RecordedMessage)), step: st})
	}
	return identities
}

// buildLock returns the lock of a bound scenario, without Generated.
func (s *Scenario) buildLock() *Lock {
	exchanges, _ := selectApplicationTraffic(s.Session.Exchanges, s.Include)
	for st := range s.All() {
		if st.Exchange != 0 {
			exchanges = append(exchanges, st.RecordedExchange)
		}
	}
	slices.SortFunc(exchanges, func(a, b *session.Exchange) int { return cmp.Compare(a.ID, b.ID) })
	identities := listIdentities(slices.Compact(exchanges), s.scrubber)
	groups := map[requestIdentity][]*requestIdentity{}
	for _, r := range identities {
		key := requestIdentity{name: r.name}
		if r.id.Message != 0 {
			key.id.Exchange = r.id.Exchange
		}
		groups[key] = append(groups[key], r)
	}
	ctx := s.binder.NewContext()
	defer ctx.Close()
	for _, group := range groups {
		if len(group) > 1 && !group[0].step.IsReceive() {
			s.assignDiscriminator(ctx, group)
		}
	}
	return &Lock{
		LastExchange: getLastExchangeID(s.Session), Requests: formatIdentities(identities),
		Actions: formatIdentities(listActionIdentities(s.Session, s.scrubber)),
	}
}

func getLastExchangeID(rec *session.Session) int {
	if len(rec.Exchanges) == 0 {
		return 0
	}
	return rec.Exchanges[len(rec.Exchanges)-1].ID
}

// getStableValuePattern returns the pattern of a value that is likely to be equal in another recording
// of the same action, such as an operation name. An id or a time is not, so digits are excluded.
// Compiling it takes milliseconds.
var getStableValuePattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\pL_/][\pL\pM_ .:/-]{0,39}$`) })

// maxDiscriminatorFields is the number of fields of a request that are considered.
const maxDiscriminatorFields = 100

// assignDiscriminator gives requests of one name the field with the most distinct stable values.
func (s *Scenario) assignDiscriminator(ctx *codecs.Context, group []*requestIdentity) {
	values, isUnstable := map[string]map[string]bool{}, map[string]bool{}
	for _, r := range group {
		fieldCount := 0
		for path, ref := range walkValues(lang.NewSubject(ctx, r.step.Entity()).View()) {
			if !strings.Contains(path, "/body/") && !strings.HasPrefix(path, "request/query/") {
				continue
			}
			if fieldCount++; fieldCount > maxDiscriminatorFields {
				break
			}
			value := ref.Value()
			if isUnstable[path] || !getStableValuePattern().MatchString(value) || strings.Contains(value, redact.Prefix) || s.scrubber.IsSensitive(path, value) {
				isUnstable[path] = true
			} else if values[path] == nil {
				values[path] = map[string]bool{value: true}
			} else {
				values[path][value] = true
			}
		}
	}
	best, bestCount := "", 1
	for _, path := range slices.Sorted(maps.Keys(values)) {
		if !isUnstable[path] && len(values[path]) > bestCount && s.scrubber.Scrub(path) == path && !strings.ContainsFunc(path, unicode.IsControl) {
			best, bestCount = path, len(values[path])
		}
	}
	for _, r := range group {
		if best != "" {
			r.path, r.valueHash = best, hashValue(readField(ctx, r.step.Entity(), best))
		}
	}
}

// findRecorded returns the exchange and, if id names one, the message. ok is false if
// either is absent.
func findRecorded(rec *session.Session, id StepID) (x *session.Exchange, m *session.Message, ok bool) {
	if x = rec.Exchange(id.Exchange); x == nil || id.Message == 0 {
		return x, nil, x != nil
	}
	i, found := slices.BinarySearchFunc(x.Messages, id.Message, func(m session.Message, seq int) int { return cmp.Compare(m.Seq, seq) })
	if !found {
		return x, nil, false
	}
	return x, &x.Messages[i], true
}

// checkRecording returns an error if rec is not the recording that d was written for.
func (d *Definition) checkRecording(rec *session.Session, b *codecs.Binder) error {
	pos, difference, err := d.findDifference(rec, b)
	if difference == "" {
		return err
	}
	return pos.Errorf("%s has changed since this scenario was written: %s; to move the edits to the new recording, run: reprise update %s %s",
		d.Recording, difference, shellquote.Path(d.File), shellquote.Path(d.ResolvePath(d.Recording)))
}

// findDifference describes the first difference between rec and the recording that d was
// written for, or returns "".
func (d *Definition) findDifference(rec *session.Session, b *codecs.Binder) (pos Pos, difference string, _ error) {
	if d.Lock == nil {
		pos, difference = d.findShiftedName(rec)
		return pos, difference, nil
	}
	if d.Actions != nil {
		if difference, err := d.Lock.findChangedAction(rec); difference != "" || err != nil {
			return d.Lock.Pos, difference, err
		}
	}
	identities, err := d.Lock.parseRequests()
	ctx := b.NewContext()
	defer ctx.Close()
	for _, r := range identities {
		x, m, ok := findRecorded(rec, r.id)
		if !ok {
			return d.Lock.Pos, fmt.Sprintf("exchange %s (%s) no longer exists", r.id, r.name), nil
		}
		if name := formatIdentityName(x, m); !matchNames(r.name, name) {
			return d.Lock.Pos, fmt.Sprintf("exchange %s was %s and is now %s", r.id, r.name, redact.NewScrubber(rec, b).Scrub(name)), nil
		}
		if r.path == "" {
			continue
		}
		value := readField(ctx, (&Step{RecordedExchange: x, RecordedMessage: m}).Entity(), r.path)
		if hashValue(value) != r.valueHash && !strings.Contains(value, redact.Prefix) {
			return d.Lock.Pos, fmt.Sprintf("exchange %s (%s) has a different %s", r.id, r.name, r.path), nil
		}
	}
	if last := getLastExchangeID(rec); err == nil && last > d.Lock.LastExchange {
		difference = fmt.Sprintf("it ended with exchange %d and now ends with %d", d.Lock.LastExchange, last)
	}
	return d.Lock.Pos, difference, err
}

// findShiftedName protects a scenario that has no lock. It finds a step whose name is not
// that of its own exchange but that of another.
func (d *Definition) findShiftedName(rec *session.Session) (pos Pos, difference string) {
	ids := map[string]int{}
	for _, x := range slices.Backward(rec.Exchanges) {
		ids[getName(x, nil)] = x.ID
	}
	for st := range withMembers(slices.Concat(d.Steps, d.Changes)) {
		if st.Exchange == 0 || st.IsSend() || st.IsReceive() || ids[st.Name] == 0 || st.Name == "" {
			continue
		}
		if x := rec.Exchange(st.Exchange); x == nil || getName(x, nil) != st.Name {
			return st.Pos, fmt.Sprintf("%s was exchange %d and is now exchange %d", st.Name, st.Exchange, ids[st.Name])
		}
	}
	return Pos{}, ""
}
