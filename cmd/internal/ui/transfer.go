package ui

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"

	"github.com/reprise/reprise/cmd/internal/importexport"
	"github.com/reprise/reprise/internal/redact"
	"github.com/reprise/reprise/storage"
)

// importSession responds with the name of the new session.
func (s *Server) importSession(w http.ResponseWriter, r *http.Request) error {
	name, path, err := s.directory.findUnusedName(r.URL.Query().Get("session"))
	if err != nil {
		return err
	}
	if _, err = importexport.Import(r.Context(), r.Body, nil, path, s.options.Binder); err == nil {
		writeJSON(w, http.StatusOK, text{name})
	}
	return err
}

type exportCall struct {
	sessionRef
	Format          string   `json:"format"` // har, html, reprise or reprise.txt
	KeepSecrets     bool     `json:"keepSecrets"`
	KeepScreenshots bool     `json:"keepScreenshots"`
	Hide            []string `json:"hide"`
}

func (s *Server) openExport(in exportCall) (*importexport.Export, error) {
	path, err := s.directory.resolvePath(in.Session, storage.Ext)
	if err != nil {
		return nil, err
	}
	return importexport.Open(path, s.options.Binder, importexport.ExportOptions{KeepSecrets: in.KeepSecrets, KeepScreenshots: in.KeepScreenshots, Hide: in.Hide})
}

type exportPreview struct {
	Replacements    []importexport.ReplacementGroup `json:"replacements"`
	TypedValues     []redact.TypedValue             `json:"typedValues"`
	Exclusions      []redact.Exclusion              `json:"exclusions"`
	ScreenshotCount int                             `json:"screenshotCount"`
	OversizedCount  int                             `json:"oversizedCount"` // bodies that a HAR file omits
}

func (s *Server) previewExport(_ context.Context, in exportCall) (exportPreview, error) {
	in.KeepSecrets, in.KeepScreenshots = false, false
	export, err := s.openExport(in)
	if err != nil {
		return exportPreview{}, err
	}
	result := export.Redaction
	return exportPreview{importexport.GroupReplacements(result.Replacements), result.TypedValues, result.Exclusions, result.ExcludedScreenshots, export.CountOversizedBodies()}, nil
}

// downloadExport takes an exportCall in the body, since the values to hide do not belong in a URL.
func (s *Server) downloadExport(w http.ResponseWriter, r *http.Request) error {
	in, err := readJSON[exportCall](w, r)
	if err != nil {
		return err
	}
	export, err := s.openExport(in)
	if err != nil {
		return err
	}
	setDownloadHeaders(w)
	switch in.Format {
	case "har":
		return abortOnError(export.WriteHAR(w, s.options.Version))
	case "html":
		return abortOnError(export.WriteHTML(w))
	case "reprise.txt":
		return abortOnError(export.WriteText(w))
	case "reprise":
		return sendSession(w, export)
	}
	return fmt.Errorf("invalid format %q: expected har, html, reprise or reprise.txt", in.Format)
}

func sendSession(w io.Writer, export *importexport.Export) error {
	dir, err := os.MkdirTemp("", "reprise-export-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "export"+storage.Ext)
	if err := export.Save(path); err != nil {
		return err
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(w, file)
	return abortOnError(err)
}
