package playback

import (
	_ "embed"
	"encoding/base64"
	"html/template"
	"io"
	"sync"
)

//go:embed report.html
var reportSource string

var loadReportTemplate = sync.OnceValue(func() *template.Template {
	encodeJPEG := func(image []byte) template.URL {
		return template.URL("data:image/jpeg;base64," + base64.StdEncoding.EncodeToString(image))
	}
	return template.Must(template.New("").Funcs(template.FuncMap{"encodeJPEG": encodeJPEG}).Parse(reportSource))
})

// WriteHTML writes one page with the result of each action, and the two screenshots of the first failure.
func (r *Result) WriteHTML(w io.Writer) error { return loadReportTemplate().Execute(w, r) }
