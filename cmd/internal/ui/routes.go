package ui

import (
	"context"
	"embed"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"reflect"
)

//go:embed web/*.html web/*.css web/*.svg web/*.js web/*/*.js
var page embed.FS

// maxCallSize limits the JSON of one call. An import is streamed and has no limit.
const maxCallSize = 32 << 20

// A route is a call that the page makes: POST /api/NAME, with JSON both ways.
type route struct {
	name    string
	in, out reflect.Type
	serve   func(http.ResponseWriter, *http.Request) error
}

type (
	noContent struct{}
	text      struct {
		Text string `json:"text"`
	}
	sessionRef struct {
		Session string `json:"session"`
	}
	exchangeRef struct {
		sessionRef
		ID int `json:"id"`
	}
)

func (s *Server) buildRoutes() []route {
	return []route{
		newRoute("overview", s.getOverview), newRoute("remove", s.removeSession), newRoute("remove/preview", s.previewRemoval), newRoute("recover", s.recoverSession),
		newRoute("export/preview", s.previewExport), newRoute("demo", s.recordDemo), newRoute("compare", s.compare),
		newRoute("record/start", s.startRecording), newRoute("record/pause", s.pauseRecording), newRoute("record/stop", s.stopRecording),
		newRoute("rules", s.readTrafficRules), newRoute("rules/apply", s.applyTrafficRules), newRoute("rules/disable", s.disableTrafficRules),
		newRoute("rules/held", s.listHeld), newRoute("rules/release", s.releaseHeld), newRoute("rules/abort", s.abortHeld),
		newRoute("record/browser", s.openBrowser), newRoute("record/trust", s.setCATrust), newRoute("mark", s.addMark),
		newRoute("rows", s.listRows), newRoute("exchange", s.getExchange), newRoute("messages", s.listMessages), newRoute("message", s.getMessage),
		newRoute("actions", s.listActions), newRoute("actions/screenshot", s.getScreenshot),
		newRoute("curl", s.formatCurl), newRoute("request", s.getRequestForms), newRoute("request/send", s.sendRequest), newRoute("request/keep", s.keepRequest),
		newRoute("scenario", s.getScenarioView), newRoute("scenario/save", s.saveScenario), newRoute("scenario/switch", s.switchVariable),
		newRoute("scenario/uses", s.findUses), newRoute("scenario/correlate", s.addCorrelation), newRoute("scenario/set", s.setValue),
		newRoute("scenario/undo", s.undoEdit), newRoute("scenario/rule", s.addRule), newRoute("table/add", s.addTable), newRoute("table/save", s.saveTable),
		newRoute("replay", s.getReplayView), newRoute("replay/start", s.startReplay), newRoute("replay/control", s.controlReplay),
		newRoute("replay/step", s.getReplayStep), newRoute("replay/answer", s.answerQuestion),
		newRoute("task", s.getTaskView), newRoute("task/start", s.startTask), newRoute("task/stop", s.stopTask),
		newRoute("load", s.getLoadView), newRoute("load/start", s.startLoad), newRoute("load/control", s.controlLoad),
		newRoute("mock", s.watchMock), newRoute("mock/start", s.startMock), newRoute("mock/stop", s.stopMock), newRoute("mock/reset", s.resetMock),
		newRoute("mock/draft", s.draftRule), newRoute("mock/convert", s.convertRule), newRoute("mock/save", s.saveRule), newRoute("mock/remove", s.removeRule),
		newRoute("mock/move", s.moveRule), newRoute("mock/create", s.createMock), newRoute("mock/delete", s.deleteMock),
		newRoute("mock/socket", s.saveSocket), newRoute("mock/try", s.tryRequest),
	}
}

// listTransferRoutes returns the routes that upload or download a file. Their arguments are in the query.
func (s *Server) listTransferRoutes() []route {
	return []route{
		{name: "import", serve: s.importSession}, {name: "export", serve: s.downloadExport}, {name: "body", serve: s.downloadBody},
		{name: "task/report", serve: s.downloadTaskReport},
		{name: "certificate", serve: s.downloadCertificate}, {name: "load/report", serve: s.downloadLoadReport}, {name: "replay/report", serve: s.downloadReplayReport},
	}
}

func newRoute[In, Out any](name string, f func(context.Context, In) (Out, error)) route {
	return route{name, reflect.TypeFor[In](), reflect.TypeFor[Out](), func(w http.ResponseWriter, r *http.Request) error {
		in, err := readJSON[In](w, r)
		if err != nil {
			return err
		}
		out, err := f(r.Context(), in)
		if err == nil {
			writeJSON(w, http.StatusOK, out)
		}
		return err
	}}
}

func (s *Server) newHandler() http.Handler {
	api := http.NewServeMux()
	for _, route := range append(s.buildRoutes(), s.listTransferRoutes()...) {
		api.HandleFunc("POST /api/"+route.name, func(w http.ResponseWriter, r *http.Request) {
			if err := route.serve(w, r); err != nil {
				writeError(w, http.StatusUnprocessableEntity, s.directory.formatError(err))
			}
		})
	}
	mux := http.NewServeMux()
	mux.Handle("POST /api/", s.requireToken(api))
	mux.HandleFunc("POST /enter", s.redeemTicket)
	files, _ := fs.Sub(page, "web") // the directory is embedded
	mux.HandleFunc("GET /", func(w http.ResponseWriter, r *http.Request) {
		if path.Ext(r.URL.Path) == ".js" {
			w.Header().Set("Content-Type", "text/javascript") // the Windows registry may map .js to another type
		}
		http.FileServerFS(files).ServeHTTP(w, r)
	})
	return mux
}

func readJSON[T any](w http.ResponseWriter, r *http.Request) (value T, _ error) {
	decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxCallSize))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&value); err != nil {
		return value, fmt.Errorf("invalid request body: %w", err)
	}
	return value, nil
}

func writeJSON[T any](w http.ResponseWriter, status int, value T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // fails only if the page has disconnected
}

func writeError(w http.ResponseWriter, status int, message string) {
	writeJSON(w, status, text{message})
}

// setDownloadHeaders prevents the browser from rendering the response.
func setDownloadHeaders(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Disposition", "attachment")
}

// abortOnError resets the connection if a download fails, so that a truncated file is not saved as complete.
func abortOnError(err error) error {
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	return nil
}
