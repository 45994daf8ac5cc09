//go:build unix

package cmd_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"embed"
	"encoding/base64"
	"io"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"text/template"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/page"

	"github.com/reprise/reprise/internal/nettest"
	"github.com/reprise/reprise/session"
	"github.com/reprise/reprise/storage"
)

//go:embed testdata/browser
var browserPageFiles embed.FS

var browserPages = template.Must(template.ParseFS(browserPageFiles, "testdata/browser/*.html"))

const deskPassword = "tulip harbour"

// An orderDesk is an application whose login page encrypts the password with a per-session RSA key.
type orderDesk struct {
	origin   string
	mu       sync.Mutex
	keys     map[string]*rsa.PrivateKey // by session cookie
	signedIn map[string]bool
	orders   []deskOrder
}

type deskOrder struct {
	ID        int
	Item      string
	ShipCount int
}

func startOrderDesk(t *testing.T, password string, firstID int) *orderDesk {
	d := &orderDesk{keys: map[string]*rsa.PrivateKey{}, signedIn: map[string]bool{}, orders: []deskOrder{{ID: firstID, Item: "Stapler"}}}
	d.origin = nettest.ServeHTTP(t, nil, func(w http.ResponseWriter, r *http.Request) {
		d.mu.Lock()
		defer d.mu.Unlock()
		_, id, _ := strings.Cut(r.Header.Get("Cookie"), "=")
		switch {
		case r.URL.Path == "/":
			id = rand.Text()
			d.keys[id], _ = rsa.GenerateKey(rand.Reader, 1024)
			der, _ := x509.MarshalPKIXPublicKey(&d.keys[id].PublicKey)
			http.SetCookie(w, &http.Cookie{Name: "session", Value: id})
			browserPages.ExecuteTemplate(w, "login.html", base64.StdEncoding.EncodeToString(der))
		case r.URL.Path == "/login" && d.keys[id] != nil:
			encrypted, _ := base64.StdEncoding.DecodeString(r.FormValue("blob"))
			plain, _ := rsa.DecryptOAEP(sha256.New(), nil, d.keys[id], encrypted, nil)
			if d.signedIn[id] = string(plain) == password; !d.signedIn[id] {
				http.Error(w, "login rejected", http.StatusForbidden)
			}
		case !d.signedIn[id] || !strings.HasPrefix(r.URL.Path, "/orders"):
			http.NotFound(w, r)
		case r.Method == http.MethodGet:
			browserPages.ExecuteTemplate(w, "orders.html", d.orders)
		case r.URL.Path == "/orders":
			d.orders = append(d.orders, deskOrder{ID: firstID + len(d.orders), Item: r.FormValue("item")})
			http.Redirect(w, r, "/orders", http.StatusSeeOther)
		default:
			orderID, _ := strconv.Atoi(strings.Split(r.URL.Path, "/")[2])
			d.orders[orderID-firstID].ShipCount++
			http.Redirect(w, r, "/orders?shipped", http.StatusSeeOther)
		}
	})
	return d
}

// expectShipped checks that exactly these items were added, and each was shipped once.
func (d *orderDesk) expectShipped(t *testing.T, items ...string) {
	t.Helper()
	d.mu.Lock()
	defer d.mu.Unlock()
	if !slices.EqualFunc(d.orders[1:], items, func(o deskOrder, item string) bool { return o.Item == item && o.ShipCount == 1 }) || d.orders[0].ShipCount > 0 {
		t.Errorf("orders = %+v, expected %q to be shipped once each", d.orders, items)
	}
}

func expectActionTitles(t *testing.T, name string, expected ...string) *session.Session {
	t.Helper()
	s, err := storage.Load(name)
	if err != nil {
		t.Fatal(err)
	}
	var titles []string
	for _, a := range s.Actions {
		titles = append(titles, a.Title())
	}
	if !slices.Equal(titles, expected) {
		t.Fatalf("actions = %q\nexpected %q", titles, expected)
	}
	return s
}

func TestBrowserReplayComputesAnEncryptedPassword(t *testing.T) {
	useEmptyDirectory(t)
	desk := startOrderDesk(t, deskPassword, 1)
	recordActions(t, "order", desk.origin, "", func(u *tester) {
		u.fill("[name=user]", "ada")
		u.fill("[name=psw]", deskPassword)
		u.pressKey("Enter", "\r", 0)
		u.fill("[name=item]", "Toner")
		u.click("button")
		u.click("tr:nth-child(2) button")
		u.waitFor("location.search")
	})
	s := expectActionTitles(t, "order", "Open /", "Fill User", "Fill Passphrase", "Press Enter in Passphrase", "Fill Item", "Click Add", "Click Ship", "Accept the dialog", "Result")
	if password, last := s.Actions[2], s.Actions[7]; !password.Secret || password.Value != deskPassword || !slices.Equal(last.ConsoleErrors, []string{"Stock service unavailable"}) || s.Actions[8].Screenshot.Size == 0 {
		t.Errorf("actions = %+v, %+v, screenshot size = %d", password, last, s.Actions[8].Screenshot.Size)
	}
	expectRun(t, 0, "show order", "Click Ship")

	// The recorded row still exists, and must not be shipped again.
	expectRun(t, 0, "calibrate order", "of 2 equal rows", "PASSED", "the client computes them", "request/body/blob")
	desk.expectShipped(t, "Toner", "Toner")
	expectUsageError(t, "calibrate order", "order.yaml already exists")
	scenario, _ := os.ReadFile("order.yaml")
	if strings.Contains(string(scenario), deskPassword) || !strings.Contains(string(scenario), "group: Click Ship") {
		t.Errorf("order.yaml:\n%s", scenario)
	}
	os.WriteFile("items.csv", []byte("name\nPaper\n"), 0o600)
	os.WriteFile("order.yaml", []byte(strings.Replace(string(scenario), "value: Toner", `value: "{{ items.name }}"`, 1)+"\ndata: {items: items.csv}\n"), 0o600)
	moved := startOrderDesk(t, deskPassword, 700)
	expectRun(t, 0, "replay order.yaml --browser --junit junit.xml --target "+moved.origin, "PASSED")
	moved.expectShipped(t, "Paper")

	ambiguous := strings.Replace(string(scenario), "action: 7, do: click", "do: click", 1)
	const failingRule = "exchange: 1, rules: [{expect: 'false', otherwise: continue}]}"
	os.WriteFile("order.yaml", []byte(strings.Replace(ambiguous, "exchange: 1}", failingRule, 1)), 0o600)
	expectRun(t, 1, "replay order.yaml --browser --json --target "+moved.origin, `"code":"rule_failed"`, `"code":"element_ambiguous"`)
	if moved.orders[2].ShipCount != 0 || moved.orders[0].ShipCount != 0 {
		t.Errorf("an ambiguous locator was clicked: %+v", moved.orders)
	}

	rejecting := startOrderDesk(t, "another password", 1)
	// For the screenshots. t.TempDir is too long for the path of Chromium's socket.
	temporary, _ := os.MkdirTemp("", "")
	defer os.RemoveAll(temporary)
	t.Setenv("TMPDIR", temporary)
	expectRun(t, 1, "replay order --browser --report report.html --target "+rejecting.origin, "403", "Press Enter in Passphrase", "live.jpg")
	if report, _ := os.ReadFile("report.html"); strings.Count(string(report), "data:image/jpeg") != 2 || strings.Contains(string(report), deskPassword) {
		t.Errorf("report.html:\n%.3000s", report)
	}
	desk.expectShipped(t, "Toner", "Toner")
}

func TestBrowserReplayRepeatsEveryKindOfAction(t *testing.T) {
	useEmptyDirectory(t)
	var thirdPartyCount atomic.Int32
	thirdParty := nettest.ServeHTTP(t, nil, func(w http.ResponseWriter, _ *http.Request) {
		thirdPartyCount.Add(1)
		w.Header().Set("Content-Type", "text/javascript")
		io.WriteString(w, "window.library = 'loaded'")
	})
	states := make(chan string, 2)
	origin := nettest.ServeHTTP(t, nil, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/":
			// Another site, so that the frame runs in another process.
			toLocalhost := strings.NewReplacer("127.0.0.1", "localhost").Replace
			browserPages.ExecuteTemplate(w, "controls.html", map[string]string{"ThirdParty": toLocalhost(thirdParty), "Frame": "http://" + toLocalhost(r.Host)})
		case "/frame":
			browserPages.ExecuteTemplate(w, "frame.html", nil)
		case "/state":
			state, _ := io.ReadAll(r.Body)
			states <- string(state)
		}
	})
	recordActions(t, "controls", origin, "", func(u *tester) {
		u.fill("#host", "SPRING")
		nettest.WaitUntil(t, "the pointer to reach the frame", func() bool {
			u.pointAt(formatQuery("#frame"), 0)
			return string(u.waitFor("String(window.isFrameHovered)")) == `"true"`
		})
		u.click("#frame")
		u.waitFor(`(document.querySelector("select").value = "l") && document.querySelector("select").dispatchEvent(new Event("change"))`)
		u.click("#gift")
		u.waitFor(`((input, transfer) => (transfer.items.add(new File(["ink"], "list.txt")), input.files = transfer.files, input.dispatchEvent(new Event("change"))))` +
			`(document.querySelector("[type=file]"), new DataTransfer())`)
		u.fill("#notes", "Fragile")
		u.sendButton(u.pointAt(formatQuery("#source"), 0), "mousePressed", 1)
		u.pointAt(formatQuery("#notes"), 1)
		u.pointAt(formatQuery("#bin"), 1)
		u.sendButton(u.pointAt(formatQuery("#bin"), 1), "mouseReleased", 1)
		u.click("#popup")
		nettest.WaitUntil(t, "the popup", func() bool { return u.client.GetTab(1) != nil })
		u.tab = u.client.GetTab(1)
		u.click("button")
		u.tab = u.client.GetTab(0)
		u.click("#prompt")
		at := u.pointAt(formatQuery("#twice"), 0)
		at.Timestamp = input.TimeSinceEpoch(time.Now().Unix()) // both clicks have one time, however slow the machine is
		for count := range int64(2) {
			u.sendButton(at, "mousePressed", count+1)
			u.sendButton(at, "mouseReleased", count+1)
		}
		u.click("#next")
		u.waitFor("location.hash")
		history := sendCommand(u, page.GetNavigationHistory, struct{}{})
		sendCommand(u, page.NavigateToHistoryEntry, page.NavigateToHistoryEntryParams{EntryID: history.Entries[history.CurrentIndex-1].ID})
		u.waitFor("!location.hash")
		u.pointAt(formatQuery("#menu"), 0)
		u.click("#archive")
		u.pressKey("k", "", 2)
		u.click("#save")
		u.waitFor("document.body.innerText.includes('Saved')")
	})
	expectActionTitles(t, "controls", "Open /", "Fill Coupon", "Click Confirm", "Select Size", "Check Gift wrap", "Choose a file", "Fill Notes",
		"Drag Parcel to Outbox", "Click Help", "Switch to the new tab", "Click Confirm", "Click Rename", "Accept the dialog", "Double-click Double",
		"Click Next", "Go back", "Click Archive", "Press Control+k in Archive", "Click Save", "Result")
	const expected = `{"archived":true,"coupon":"SPRING","dropped":true,"file":"list.txt:ink","frame":true,"gift":true,"history":"#next#start",` +
		`"library":"loaded","notes":"Fragile","popup":true,"prompt":"Parcel two","shortcut":true,"size":"l","twice":true}`
	if recorded := <-states; recorded != expected {
		t.Fatalf("recorded state = %s", recorded)
	}
	expectRun(t, 0, "replay controls --browser", "served from the recording")
	if len(states) != 1 {
		t.Fatal("the replay did not save the state")
	}
	if live := <-states; live != expected || thirdPartyCount.Load() != 1 {
		t.Errorf("live state = %s, requests to the third party = %d", live, thirdPartyCount.Load())
	}
}
