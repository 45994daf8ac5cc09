package cmd

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/reprise/reprise/certs"
	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/codecs/plugin"
	"github.com/reprise/reprise/internal/yamlconf"
)

// pluginFlags start the plug-ins that the user names in a flag or in their plugins.yaml. No other
// input can name a plug-in.
type pluginFlags struct {
	commands []string
	timeout  time.Duration
	stderr   func() io.Writer
	running  []*plugin.Plugin
}

func (f *pluginFlags) register(c *cobra.Command) {
	c.Flags().StringArrayVar(&f.commands, "plugin", nil, "run this `'COMMAND'` as a plug-in (repeatable); see docs/plugins.md")
	c.Flags().DurationVar(&f.timeout, "plugin-timeout", 0, "the timeout of one plug-in call (default 10s)")
	f.stderr = c.ErrOrStderr
}

// bind starts the plug-ins, unless they are running, and adds their rules.
func (f *pluginFlags) bind(b *codecs.Binder) error {
	if f.running == nil {
		if err := f.start(); err != nil {
			f.close()
			return err
		}
	}
	for _, p := range f.running {
		p.Bind(b)
	}
	return nil
}

func (f *pluginFlags) start() error {
	path, options, err := loadConfiguredPlugins()
	if err != nil {
		return err
	}
	configured := len(options)
	for _, command := range f.commands {
		words, err := splitCommand(command)
		if err != nil {
			return fmt.Errorf("--plugin %q: %w", command, err)
		}
		options = append(options, plugin.Options{Command: words})
	}
	for i, o := range options {
		if f.timeout != 0 {
			o.Timeout = f.timeout
		}
		if f.stderr != nil {
			o.Stderr = f.stderr()
		}
		p, err := plugin.Start(o)
		if err != nil && i < configured {
			return fmt.Errorf("%s: %w", path, err)
		} else if err != nil {
			return err
		}
		f.running = append(f.running, p)
	}
	return nil
}

// listMockHandlers returns the running plug-ins that respond to a mock's requests.
func (f *pluginFlags) listMockHandlers() []*plugin.Plugin {
	return slices.DeleteFunc(slices.Clone(f.running), func(p *plugin.Plugin) bool { return !p.HandlesRequests() })
}

func (f *pluginFlags) close() {
	for _, p := range f.running {
		p.Close()
	}
	f.running = nil
}

// splitCommand splits at spaces outside double quotes. A backslash is not an escape, because
// Windows paths contain it.
func splitCommand(command string) ([]string, error) {
	r := csv.NewReader(strings.NewReader(command))
	r.Comma = ' '
	words, err := r.Read()
	if err != nil {
		return nil, errors.New(`expected a program and its arguments, with "double quotes" around any that has a space`)
	}
	return slices.DeleteFunc(words, func(word string) bool { return word == "" }), nil
}

// loadConfiguredPlugins reads plugins.yaml. The plug-ins run in its directory, so that a relative
// path never resolves to a file that came with someone else's recording.
func loadConfiguredPlugins() (path string, options []plugin.Options, err error) {
	home, err := certs.GetConfigDirectory()
	if err != nil {
		return "", nil, nil // without a home directory there is no plugins.yaml
	}
	path = filepath.Join(home, "plugins.yaml")
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return path, nil, nil
	} else if err != nil {
		return path, nil, err
	}
	var file struct {
		Plugins []struct {
			Command   string        `yaml:"command"`
			Timeout   time.Duration `yaml:"timeout"`
			Processes int           `yaml:"processes"`
		} `yaml:"plugins"`
	}
	if err := yamlconf.Unmarshal(path, text, &file); err != nil {
		return path, nil, err
	}
	for i, p := range file.Plugins {
		words, err := splitCommand(p.Command)
		if err != nil {
			return path, nil, fmt.Errorf("%s: the command of plug-in %d: %w", path, i+1, err)
		}
		options = append(options, plugin.Options{Command: words, Dir: home, Timeout: p.Timeout, Processes: p.Processes})
	}
	return path, options, nil
}
