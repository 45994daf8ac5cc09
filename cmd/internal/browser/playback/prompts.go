package playback

import (
	"fmt"
	"slices"
	"sync"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/fetch"
	"github.com/chromedp/cdproto/page"

	"github.com/reprise/reprise/cmd/internal/browser/devtools"
	"github.com/reprise/reprise/session"
)

// prompts responds to dialogs, authentication challenges and file choosers. They open
// while the input that caused them is still being dispatched, so the response is taken
// from the actions that have not been reached yet.
type prompts struct {
	actions []*session.Action
	origins *originRules

	mu          sync.Mutex
	index       int // of the running action
	handled     map[*session.Action]bool
	challenged  map[fetch.RequestID]int
	fileChooser *fileChooser
	unexpected  error
}

type fileChooser struct {
	session *devtools.Session
	node    cdp.BackendNodeID
}

func (p *prompts) startAction(index int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.index = index; p.actions[index].Kind != session.ActionUpload {
		p.fileChooser = nil
	}
}

func (p *prompts) isHandled(a *session.Action) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.handled[a]
}

// takeError returns, once, the error for a dialog that the recording does not have.
func (p *prompts) takeError() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	err := p.unexpected
	p.unexpected = nil
	return err
}

func (p *prompts) takeFileChooser() *fileChooser {
	p.mu.Lock()
	defer p.mu.Unlock()
	chooser := p.fileChooser
	p.fileChooser = nil
	return chooser
}

func (p *prompts) handleFileChooser(s *devtools.Session, e page.EventFileChooserOpened) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.fileChooser = &fileChooser{s, e.BackendNodeID}
}

func (p *prompts) handleDialog(s *devtools.Session, e page.EventJavascriptDialogOpening) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, a := range p.actions[p.index:] {
		isDialog := a.Kind == session.ActionAccept || a.Kind == session.ActionDismiss
		if isDialog && !p.handled[a] {
			p.handled[a] = true
			devtools.Send(s, page.HandleJavaScriptDialog, page.HandleJavaScriptDialogParams{Accept: a.Kind == session.ActionAccept, PromptText: a.Value})
			return
		}
		if i > 0 && !isDialog && isTrigger(a) {
			break
		}
	}
	isUnload := e.Type == "beforeunload"
	if !isUnload {
		p.unexpected = &actionError{CodeUnexpectedDialog, fmt.Sprintf("the page opened a dialog that is not in the recording: %q", e.Message)}
	}
	devtools.Send(s, page.HandleJavaScriptDialog, page.HandleJavaScriptDialogParams{Accept: isUnload})
}

// handleAuthentication sends each recorded credential at most once per request, so a
// rejected login is not repeated.
func (p *prompts) handleAuthentication(s *devtools.Session, e fetch.EventAuthRequired) {
	p.mu.Lock()
	defer p.mu.Unlock()
	_, origin := p.origins.mapURL(e.Request.URL)
	credentials := slices.DeleteFunc(slices.Clone(p.actions), func(a *session.Action) bool {
		return a.Kind != session.ActionAuthenticate || p.origins.mapOrigin(a.URL) != origin
	})
	response := &fetch.AuthChallengeResponse{Response: "CancelAuth"}
	if attempt := p.challenged[e.RequestID]; attempt < len(credentials) {
		response = &fetch.AuthChallengeResponse{Response: "ProvideCredentials", Username: credentials[attempt].User, Password: credentials[attempt].Value}
	}
	p.challenged[e.RequestID]++
	devtools.Send(s, fetch.ContinueWithAuth, fetch.ContinueWithAuthParams{RequestID: e.RequestID, AuthChallengeResponse: response})
}
