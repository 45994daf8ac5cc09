package testenv

import (
	"flag"
	"os"
	"testing"

	"pgregory.net/rapid"
)

// CheckProperty tests a property on the same cases in every run, unless RAPID_SEED selects others (0 for a random seed).
func CheckProperty(t *testing.T, property func(*rapid.T)) {
	t.Helper()
	if seed := flag.Lookup("rapid.seed").Value; os.Getenv("RAPID_SEED") == "" && seed.String() == "0" {
		_ = seed.Set("1") // a valid value, so Set cannot fail
	}
	rapid.Check(t, property)
}
