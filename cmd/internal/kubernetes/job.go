// Package kubernetes writes the manifest that runs a load test on a cluster: an Indexed Job with one pod
// per shard, and a Redis through which they coordinate.
package kubernetes

import (
	"cmp"
	_ "embed"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"text/template"

	"github.com/reprise/reprise/internal/printable"
	"github.com/reprise/reprise/internal/shellquote"
	"github.com/reprise/reprise/replay/load"
)

// maxSecretSize is the size limit of a Kubernetes Secret.
const maxSecretSize = 1 << 20

// A Job is a load test on a cluster.
type Job struct {
	Name   string // of the test; the object names are derived from it
	Image  string // built from the project's Dockerfile
	Shards int
	// Args follow "reprise replay". An argument, or one of its [Words], that names one of Files is
	// replaced by the file's path in the pod.
	Args []string
	// Files lists every file that the test reads. The pods get them from Claim if it is set, else from a
	// Secret, or from the image if they are too large for a Secret.
	Files []string
	Claim string
	// Embed puts that Secret into the manifest, with the recording's passwords and cookies.
	Embed bool
	// Redis is the URL of an existing server. If it is empty, the manifest includes one.
	Redis string
}

type file struct{ Key, Local, Path, Data string }

//go:embed job.yaml.tmpl
var source string

var (
	invalidNameCharacters = regexp.MustCompile(`[^a-z0-9]+`)
	wordPattern           = regexp.MustCompile(`[^=,]+`)
)

// Write writes the manifest. Its opening comment specifies how to apply it.
func (j Job) Write(w io.Writer) error {
	if j.Shards < 1 || j.Shards > load.MaxShards {
		return fmt.Errorf("invalid --shards %d: expected 1 to %d", j.Shards, load.MaxShards)
	}
	name := invalidNameCharacters.ReplaceAllString(strings.ToLower(j.Name), "-")
	j.Name = "reprise-" + cmp.Or(strings.Trim(name[:min(len(name), 40)], "-"), "load")
	j.Args = slices.Clone(j.Args)
	files, root, size, err := j.mapFiles()
	if err != nil {
		return err
	}
	inSecret := j.Claim == "" && size <= maxSecretSize
	if j.Embed && !inSecret {
		return fmt.Errorf("--embed needs files of at most 1 MiB and no --claim; the files have %s", printable.Size(size))
	}
	for i := 0; j.Embed && i < len(files); i++ {
		data, err := os.ReadFile(files[i].Local)
		if err != nil {
			return err
		}
		files[i].Data = base64.StdEncoding.EncodeToString(data)
	}
	return template.Must(template.New("").Funcs(template.FuncMap{"quote": quoteYAML, "literal": quoteLiteral, "shell": shellquote.POSIX}).Parse(source)).Execute(w, struct {
		Job
		MappedFiles           []file
		Root                  string
		InSecret, SecretRedis bool
	}{j, files, root, inSecret, strings.Contains(j.Redis, "@")})
}

// mapFiles returns each file's path below their common directory, so that relative references remain
// valid, and updates Args to match.
func (j *Job) mapFiles() (files []file, root string, size int64, err error) {
	var paths []string
	for _, local := range j.Files {
		path, err := filepath.Abs(local)
		if err != nil {
			return nil, "", 0, err
		}
		paths, root = append(paths, path), cmp.Or(root, filepath.Dir(path))
		for relativePath, _ := filepath.Rel(root, path); !filepath.IsLocal(relativePath); relativePath, _ = filepath.Rel(root, path) {
			if root == filepath.Dir(root) {
				return nil, "", 0, fmt.Errorf("%s is on another drive than %s", local, j.Files[0])
			}
			root = filepath.Dir(root)
		}
	}
	podPaths := map[string]string{}
	for i, local := range j.Files {
		relativePath, _ := filepath.Rel(root, paths[i]) // root contains it
		relativePath = filepath.ToSlash(relativePath)
		if podPaths[local] = "./" + relativePath; slices.Index(paths, paths[i]) < i {
			continue
		}
		info, err := os.Stat(local)
		if err != nil {
			return nil, "", 0, err
		}
		size, files = size+info.Size(), append(files, file{Key: fmt.Sprint("file-", len(files)+1), Local: local, Path: relativePath})
	}
	for i, arg := range j.Args {
		j.Args[i] = cmp.Or(podPaths[arg], wordPattern.ReplaceAllStringFunc(arg, func(w string) string { return cmp.Or(podPaths[w], w) }))
	}
	return files, root, size, nil
}

// SplitArgument returns the parts of an argument that may name files, as in --client-cert=HOST=FILE,FILE.
func SplitArgument(arg string) []string { return wordPattern.FindAllString(arg, -1) }

// quoteYAML returns a YAML string.
func quoteYAML(text string) string {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // encoding a string cannot fail
	return printable.JSON(strings.TrimSpace(out.String()))
}

// quoteLiteral is quoteYAML for fields in which Kubernetes expands $(NAME).
func quoteLiteral(text string) string { return quoteYAML(strings.ReplaceAll(text, "$", "$$")) }
