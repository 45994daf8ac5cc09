// Package graphtest provides the checks shared by the tests of the object graph codecs.
package graphtest

import (
	"errors"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/codecs/codectest"
	"github.com/reprise/reprise/session"
)

// A Suite is a codec with named sample bodies.
type Suite struct {
	codectest.Subject
	Samples map[string][]byte
}

// Load returns the contents of the files NAME.bin in dir, keyed by NAME.
func Load(t testing.TB, dir string) map[string][]byte {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(dir, "*.bin"))
	samples := map[string][]byte{}
	for _, path := range paths {
		body, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		samples[strings.TrimSuffix(filepath.Base(path), ".bin")] = body
	}
	if len(samples) == 0 {
		t.Fatalf("no samples in %s", dir)
	}
	return samples
}

// ListBodies returns the samples in the order of their names.
func (s Suite) ListBodies() (bodies [][]byte) {
	for _, name := range slices.Sorted(maps.Keys(s.Samples)) {
		bodies = append(bodies, s.Samples[name])
	}
	return bodies
}

// ExpectFragments checks that the XML of each named sample contains all its fragments.
func (s Suite) ExpectFragments(t *testing.T, fragments map[string][]string) {
	for name, expectedFragments := range fragments {
		t.Run(name, func(t *testing.T) {
			xml := s.formatFlatXML(t, name)
			for _, fragment := range expectedFragments {
				if !strings.Contains(xml, fragment) {
					t.Errorf("no %s in\n%.6000s", fragment, xml)
				}
			}
		})
	}
}

// formatFlatXML returns a sample's XML without indentation.
func (s Suite) formatFlatXML(t *testing.T, name string) string {
	var flat strings.Builder
	for line := range strings.Lines(s.XML(t, s.Samples[name])) {
		flat.WriteString(strings.TrimSpace(line))
	}
	return flat.String()
}

// An Edit replaces the first Old in a sample's XML with New. Expected is a substring of the
// result.
type Edit struct{ Sample, Old, New, Expected string }

func (s Suite) applyEdit(t *testing.T, edit Edit) string {
	t.Helper()
	xml := s.formatFlatXML(t, edit.Sample)
	if !strings.Contains(xml, edit.Old) {
		t.Fatalf("no %s in\n%.6000s", edit.Old, xml)
	}
	return strings.Replace(xml, edit.Old, edit.New, 1)
}

// ExpectEditedBytes checks the bytes to which each edit encodes.
func (s Suite) ExpectEditedBytes(t *testing.T, edits []Edit) {
	for _, edit := range edits {
		body := s.Encode(t, s.applyEdit(t, edit))
		if s.RoundTrip(t, body); !strings.Contains(string(body), edit.Expected) {
			t.Errorf("%.80s encodes to %.600q, expected it to contain %.600q", edit.New, body, edit.Expected)
		}
	}
}

// ExpectEditErrors checks the error that each edit causes.
func (s Suite) ExpectEditErrors(t *testing.T, edits []Edit) {
	for _, edit := range edits {
		root, err := codecs.ParseXML([]byte(s.applyEdit(t, edit)))
		if err == nil {
			_, err = s.Binder.NewContext().Encode(&codecs.Entity{}, root)
		}
		if err == nil || !strings.Contains(err.Error(), edit.Expected) {
			t.Errorf("%s returned the error %v, expected %s", edit.New, err, edit.Expected)
		}
	}
}

// ExpectAccepted passes each edited body to a reference implementation, which receives the file
// paths as additional arguments and prints one line for each.
func (s Suite) ExpectAccepted(t *testing.T, reference *exec.Cmd, edits []Edit) {
	dir := t.TempDir()
	for i, edit := range edits {
		path := filepath.Join(dir, strconv.Itoa(i)+"-"+edit.Sample)
		if err := os.WriteFile(path, s.Encode(t, s.applyEdit(t, edit)), 0o600); err != nil {
			t.Fatal(err)
		}
		reference.Args = append(reference.Args, path)
	}
	lines := strings.Split(Run(t, reference), "\n")
	for i, edit := range edits {
		if !strings.Contains(lines[i], edit.Expected) {
			t.Errorf("%.80s is read as\n%.600s\nwithout\n%.600s", edit.New, lines[i], edit.Expected)
		}
	}
}

// Run returns the output of a program that must succeed.
func Run(t *testing.T, program *exec.Cmd) string {
	t.Helper()
	var stderr strings.Builder
	program.Stderr = &stderr
	out, err := program.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", program.Path, err, &stderr)
	}
	return string(out)
}

// ExpectDecodeErrors checks the error that each body causes.
func (s Suite) ExpectDecodeErrors(t *testing.T, bodies map[string]string) {
	for body, expected := range bodies {
		_, err := s.Decode([]byte(body))
		if _, ok := errors.AsType[*codecs.SyntaxError](err); !ok || !strings.Contains(err.Error(), expected) {
			t.Errorf("%.80q returned the error %v, expected %s", body, err, expected)
		}
	}
}

// CheckMutations corrupts the samples at random, from a fixed seed. Each result must round-trip,
// or be rejected with an offset within it.
func (s Suite) CheckMutations(t *testing.T) {
	const attemptCount = 3000
	random, bodies, decoded := rand.New(rand.NewPCG(1, 2)), s.ListBodies(), 0
	for range attemptCount {
		body := slices.Clone(bodies[random.IntN(len(bodies))])
		sourceNode := bodies[random.IntN(len(bodies))]
		at, from := random.IntN(len(body)), random.IntN(len(sourceNode))
		switch random.IntN(4) {
		case 0:
			body[at] = byte(random.Uint32())
		case 1:
			body[at] = sourceNode[from]
		case 2:
			body = slices.Replace(body, at, min(len(body), at+random.IntN(4)), sourceNode[from:min(len(sourceNode), from+random.IntN(8))]...)
		default:
			body = body[:at]
		}
		_, err := s.Decode(body)
		if err == nil {
			decoded++
			s.RoundTrip(t, body)
		} else if syntax, ok := errors.AsType[*codecs.SyntaxError](err); !ok || syntax.Offset > len(body) {
			t.Fatalf("%.2000q returned the error %v", body, err)
		}
	}
	if decoded < attemptCount/20 {
		t.Fatalf("only %d of %d mutations decode, too few for a meaningful check", decoded, attemptCount)
	}
}

// CheckIndependentEdits lengthens each leaf that equals word, one leaf at a time. The new text
// must round-trip, and the other leaves must be unchanged.
func (s Suite) CheckIndependentEdits(t *testing.T, sample, word string) {
	root, occurrenceCount := s.RoundTrip(t, s.Samples[sample]), 0
	for n := range root.All() {
		if n.Text != word {
			continue
		}
		occurrenceCount++
		n.Text = strings.Repeat(codectest.DelimiterText, 40)
		if actual := s.RoundTrip(t, s.Encode(t, string(codecs.AppendXML(nil, root)))); actual.Value() != root.Value() {
			t.Errorf("editing occurrence %d of %q results in\n%.6000s", occurrenceCount, word, codecs.AppendXML(nil, actual))
		}
		n.Text = word
	}
	if occurrenceCount < 2 {
		t.Fatalf("%s has %q %d times, too few for a meaningful check", sample, word, occurrenceCount)
	}
}

// ExpectNames checks that the codec is selected for each named sample, by content or by
// contentType, and checks the resulting name.
func (s Suite) ExpectNames(t *testing.T, b *codecs.Binder, contentType string, names map[string]string) {
	for sample, expected := range names {
		e := &codecs.Entity{Target: "/remoting/Orders.service?v=1", Body: s.Samples[sample]}
		if contentType != "" {
			e.Header = session.Header{{Name: "Content-Type", Value: contentType}}
		}
		ctx := b.NewContext()
		d, err := ctx.Decode(e)
		if err != nil {
			t.Fatalf("%s: %v", sample, err)
		}
		if name := ctx.Name(e, d.Root); d.Codec != s.Codec || name != expected {
			t.Errorf("%s is decoded by %s and named %q, expected %q", sample, d.Codec, name, expected)
		}
	}
}

// repeatChild returns a sample in which the first child of the element called name is repeated.
func (s Suite) repeatChild(b *testing.B, sample, name string, times int) []byte {
	root := s.RoundTrip(b, s.Samples[sample])
	for n := range root.All() {
		if n.Name != name {
			continue
		}
		for i := range times {
			item := n.Children[0].Clone()
			for leaf := range item.All() {
				if leaf.Text != "" && len(leaf.Attrs) == 0 && leaf.Text[0] >= 'A' && leaf.Text != "true" && leaf.Text != "false" {
					leaf.Text += strconv.Itoa(i)
				}
			}
			n.Add(item)
		}
		break
	}
	return s.Encode(b, string(codecs.AppendXML(nil, root)))
}

// BenchSizes benchmarks a sample at three sizes, to show whether time is linear.
func (s Suite) BenchSizes(b *testing.B, sample, name string) {
	s.Bench(b, "small", s.Samples[sample])
	s.Bench(b, "medium", s.repeatChild(b, sample, name, 2_000))
	s.Bench(b, "large", s.repeatChild(b, sample, name, 20_000))
}
