package mock

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/reprise/reprise/internal/shellquote"
	"github.com/reprise/reprise/internal/yamlconf"
	"github.com/reprise/reprise/mock/internal/openapi"
	"github.com/reprise/reprise/mock/internal/playback"
	"github.com/reprise/reprise/mock/internal/serve"
	"github.com/reprise/reprise/mock/rule"
	"github.com/reprise/reprise/mock/wiremock"
	"github.com/reprise/reprise/session"
	"github.com/reprise/reprise/storage"
)

// maxFileSize is the maximum size of a response body file, in bytes.
const maxFileSize = 256 << 20

// pollInterval is the interval at which the source files and the Redis log are checked for
// changes.
const pollInterval = 200 * time.Millisecond

// A ruleSource is the file or directory from which the rules are loaded.
type ruleSource struct {
	file, directory string // at most one is set

	sync.Mutex
	loaded      *rule.File
	referenced  []string // the files that its rules reference
	fingerprint string   // of all these files, when they were last read
	loadError   error    // the error of the last load
}

// openSource determines the kind of Options.Source, and reads its rules.
func (s *Server) openSource() (*rule.File, error) {
	o, src := &s.options, &s.source
	info, err := os.Stat(o.Source)
	_, recorded := os.Stat(storage.Path(o.Source))
	switch ext := strings.ToLower(filepath.Ext(o.Source)); {
	case o.Source == "":
		return &rule.File{}, nil
	case ext == ".yaml" || ext == ".yml" || ext == ".json":
		src.file, o.Dir = o.Source, cmp.Or(o.Dir, filepath.Dir(o.Source))
	case err == nil && info.IsDir() && recorded != nil:
		if src.directory = filepath.Clean(o.Source); filepath.Base(src.directory) == wiremock.MappingsDirectory {
			src.directory = filepath.Dir(src.directory)
		}
		_, mappingsErr := os.Stat(filepath.Join(src.directory, wiremock.MappingsDirectory))
		if _, filesErr := os.Stat(filepath.Join(src.directory, wiremock.FilesDirectory)); mappingsErr != nil && filesErr != nil {
			return nil, fmt.Errorf("%s has no mappings directory: expected a WireMock directory, a YAML file or a recording", o.Source)
		}
		o.Dir = cmp.Or(o.Dir, src.directory)
	default:
		return &rule.File{Recording: o.Source}, nil
	}
	src.fingerprint = s.computeFingerprint()
	return s.readRules()
}

func (s *Server) readRules() (*rule.File, error) {
	src := &s.source
	if src.directory != "" {
		rules, err := wiremock.Load(src.directory, s.options.WireMock, func(err error) { s.logf("skipped %v", err) })
		return &rule.File{Rules: rules}, err
	}
	if text, err := yamlconf.ReadFile(src.file, yamlconf.MaxSize); err == nil && openapi.IsDocument(text) {
		// The key may also occur within the body of a rule or a stub.
		if document, err := yamlconf.Parse(src.file, text); err != nil || cmp.Or(document.Root.Get("openapi"), document.Root.Get("swagger")) != nil {
			rules, err := openapi.Convert(text)
			return &rule.File{Rules: rules}, rule.Pos{File: src.file}.Wrap(err)
		}
	}
	if strings.EqualFold(filepath.Ext(src.file), ".json") {
		stubs, err := wiremock.LoadFile(src.file, s.options.WireMock)
		slices.Reverse(stubs)
		// A single native rule has the same top-level keys as a stub.
		isSupported := !slices.ContainsFunc(stubs, func(r rule.Rule) bool { return r.Unsupported != "" })
		if _, nativeErr := rule.Load(src.file); err == nil && (isSupported || nativeErr != nil) {
			return &rule.File{Rules: stubs}, nil
		}
	}
	f, err := rule.Load(src.file)
	if err != nil {
		return nil, err
	}
	if f.Recording != "" && !filepath.IsAbs(f.Recording) {
		f.Recording = filepath.Join(filepath.Dir(src.file), f.Recording)
	}
	return f, nil
}

func (s *Server) loadInitial(f *rule.File) error {
	s.source.loaded = &rule.File{Sockets: f.Sockets}
	for _, name := range s.options.More {
		t, err := s.loadPlayer(name)
		if err != nil {
			return err
		}
		s.extraPlayers = append(s.extraPlayers, t)
	}
	if s.options.Recording != nil {
		t, err := s.newPlayer(s.options.Recording)
		if err != nil {
			return err
		}
		s.setMainPlayer(t)
	}
	if err := s.rules.joinLog(); err != nil {
		return err
	}
	if err := s.applyFile(f); err != nil || len(s.options.Rules) == 0 {
		return err
	}
	_, err := s.rules.putRules(s.options.Rules, true)
	return err
}

func (s *Server) loadPlayer(name string) (*playback.Player, error) {
	recording, err := storage.Load(name)
	if err != nil {
		return nil, err
	}
	return s.newPlayer(recording)
}

func (s *Server) newPlayer(recording *session.Session) (*playback.Player, error) {
	o := &s.options
	for _, x := range recording.Exchanges {
		names := []string{x.Request.Body.Codec}
		for i := range x.Messages {
			names = append(names, x.Messages[i].Body.Codec)
		}
		for _, name := range names {
			if name != "" && o.Binder.Decoder(name) == nil {
				return nil, fmt.Errorf("exchange %d was decoded by %s, which is not loaded; pass --plugin, or run 'reprise codecs apply %s' to decode without it", x.ID, name, shellquote.Path(recording.Name))
			}
		}
	}
	return playback.New(recording, playback.Options{Binder: o.Binder, Latency: o.Latency, Loose: o.Loose, Ignore: o.Ignore, IsAllowedOrigin: s.isAllowedOrigin, OnMessageMiss: s.reportMessageMiss}), nil
}

// applyFile installs a file's rules and recording, or changes nothing on an error.
func (s *Server) applyFile(f *rule.File) (err error) {
	src := &s.source
	if !maps.Equal(f.Sockets, src.loaded.Sockets) {
		return fmt.Errorf("%s: the sockets changed; restart the mock to apply that", src.file)
	}
	var recording *playback.Player
	changed := f.Recording != src.loaded.Recording && s.options.Recording == nil
	if changed && f.Recording != "" {
		if recording, err = s.loadPlayer(f.Recording); err != nil {
			return err
		}
	}
	var referenced []string
	for _, r := range f.Rules {
		referenced = append(referenced, r.Response.File)
		for _, c := range r.Callback {
			referenced = append(referenced, c.File)
		}
	}
	slices.Sort(referenced)
	if referenced = slices.DeleteFunc(slices.Compact(referenced), func(name string) bool { return name == "" }); !slices.Equal(referenced, src.referenced) {
		src.referenced = referenced
		src.fingerprint = strings.SplitAfter(src.fingerprint, "\x00")[0] + s.fingerprintReferencedFiles()
	}
	if src.file != "" || src.directory != "" {
		if err := s.rules.commitEdit(&ruleEdit{Load: true, Put: f.Rules, Trusted: true}); err != nil {
			return err
		}
	}
	if src.loaded = &(rule.File{Recording: f.Recording, Sockets: f.Sockets}); changed {
		s.setMainPlayer(recording)
	}
	return nil
}

// computeFingerprint returns a string that changes when a source file or a referenced file
// changes.
func (s *Server) computeFingerprint() string {
	var fingerprint strings.Builder
	if src := &s.source; src.directory == "" {
		fingerprint.WriteString(fingerprintFile(src.file))
	} else {
		_ = filepath.WalkDir(filepath.Join(src.directory, wiremock.MappingsDirectory), func(path string, _ fs.DirEntry, _ error) error {
			fingerprint.WriteString(fingerprintFile(path))
			return nil
		})
	}
	return fingerprint.String() + "\x00" + s.fingerprintReferencedFiles()
}

func (s *Server) fingerprintReferencedFiles() string {
	var fingerprint strings.Builder
	for _, name := range s.source.referenced {
		fingerprint.WriteString(fingerprintFile(filepath.Join(s.options.Dir, name)))
	}
	return fingerprint.String()
}

func fingerprintFile(path string) string {
	info, err := os.Stat(path)
	if err != nil {
		return "missing;"
	}
	return fmt.Sprint(path, info.Size(), info.ModTime().UnixNano(), ";")
}

func (s *Server) watchSource() {
	src, seen := &s.source, ""
	for pause := pollInterval; serve.Sleep(s.ctx, pause); {
		s.rules.pollLog()
		if src.file == "" && src.directory == "" {
			continue
		}
		start := time.Now()
		src.Lock()
		fingerprint := s.computeFingerprint()
		// The files must be unchanged for one interval, because an editor may still be writing them.
		due := fingerprint != src.fingerprint && fingerprint == seen
		src.Unlock()
		// A large directory is polled less often, to limit polling to 1% of the time.
		if seen, pause = fingerprint, min(max(pollInterval, 100*time.Since(start)), 2*time.Second); !due {
			continue
		}
		if err := s.Reload(); err != nil {
			s.logf("reload failed, the previous rules remain: %v", err)
		} else {
			s.logf("reloaded %s", s.options.Source)
		}
	}
}

// Reload reads the source files immediately; the mock also does so when they change. On an error,
// the previous rules remain.
func (s *Server) Reload() error {
	src := &s.source
	src.Lock()
	defer src.Unlock()
	if src.file == "" && src.directory == "" {
		return nil
	}
	src.fingerprint = s.computeFingerprint()
	f, err := s.readRules()
	if err == nil {
		err = s.applyFile(f)
	}
	if src.loadError = err; errors.Is(err, errShared) {
		src.fingerprint = "" // forces a retry
	}
	return err
}

// LoadError returns the error of the last attempt to load the source files, or nil.
func (s *Server) LoadError() error {
	s.source.Lock()
	defer s.source.Unlock()
	return s.source.loadError
}

// Save writes the current rules to a YAML file, preserving its comments. An empty path means the
// mock's source file.
func (s *Server) Save(path string) error {
	ownEntry := s.source.file
	if path = cmp.Or(path, ownEntry); path == "" || strings.EqualFold(filepath.Ext(path), ".json") {
		return errors.New("saving rules requires the path of a YAML file")
	}
	if path == ownEntry {
		// An external edit that has not been loaded yet would be overwritten.
		s.source.Lock()
		stale := s.computeFingerprint() != s.source.fingerprint
		s.source.Unlock()
		if stale {
			if err := s.Reload(); err != nil {
				return err
			}
		}
		if err := s.LoadError(); err != nil {
			return err
		}
	}
	var rules []rule.Rule
	var ids []string
	for _, c := range s.rules.listRules() {
		r := c.Rule
		if r.ID = c.declaredID; r.ID == "" || c.isGeneratedID {
			r.ID, ids = "", append(ids, c.ID)
		}
		rules = append(rules, r)
	}
	if err := rule.Save(path, rules); err != nil || path != ownEntry {
		return err
	}
	// The file now contains the added rules, under the IDs derived from it.
	s.source.Lock()
	defer s.source.Unlock()
	s.source.fingerprint = s.computeFingerprint()
	f, err := s.readRules()
	if err != nil {
		return err
	}
	return s.rules.commitEdit(&ruleEdit{Remove: ids, Load: true, Put: f.Rules, Trusted: true})
}

// readFile reads a file under Options.Dir. Neither .. nor a symbolic link can escape it.
func (s *Server) readFile(name string) ([]byte, error) {
	if s.options.Dir == "" {
		return nil, fmt.Errorf("file %s: this mock has no file directory", name)
	}
	local := filepath.FromSlash(strings.ReplaceAll(name, `\`, "/"))
	if !filepath.IsLocal(local) {
		return nil, fmt.Errorf("file %s must be inside the mock's directory", name)
	}
	f, err := os.OpenInRoot(s.options.Dir, local)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("file %s not found in %s: %w", name, s.options.Dir, fs.ErrNotExist)
	} else if err != nil {
		return nil, fmt.Errorf("file %s must be inside the mock's directory: %w", name, err)
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() || info.Size() > maxFileSize {
		return nil, fmt.Errorf("%s is not a regular file of at most %d MiB", name, maxFileSize>>20)
	}
	return io.ReadAll(f)
}
