package pagescript

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/reprise/reprise/internal/testenv"
)

func TestScriptsAreTypedAndLinted(t *testing.T) {
	directory := filepath.Join(testenv.RequireNodeModules(t, "ui"), ".bin")
	for _, command := range [][]string{{"tsc", "--project", "."}, {"biome", "check", "--error-on-warnings", "."}} {
		if output, err := exec.CommandContext(t.Context(), filepath.Join(directory, command[0]), command[1:]...).CombinedOutput(); err != nil {
			t.Errorf("%s: %v\n%s", command[0], err, output)
		}
	}
}
