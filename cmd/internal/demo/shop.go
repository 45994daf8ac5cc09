// Package demo is a small HTTPS shop, and a demonstration that records a purchase in it
// and replays that recording.
package demo

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"html/template"
	"net/http"
	"strconv"
	"sync"
)

// The credentials of the shop's only account.
const (
	User     = "ada"
	Password = "correct horse"
)

// A Shop is one instance of the application. Each instance has its own tokens and ids.
type Shop struct {
	http.ServeMux
	password  string
	firstID   int
	csrfToken string

	mu       sync.Mutex
	sessions map[string]string // cookie to API token
	orders   []*order
}

type order struct {
	ID             int    `json:"id"`
	Product        int    `json:"product_id"`
	Status         string `json:"status"`
	PayCode        string `json:"pay_code"`
	idempotencyKey string
}

var products = []string{"Teapot", "Blue mug", "Spoon"}

// NewShop returns a shop whose products and orders are numbered from firstID.
func NewShop(password string, firstID int) *Shop {
	s := &Shop{password: password, firstID: firstID, csrfToken: rand.Text(), sessions: map[string]string{}}
	s.HandleFunc("GET /{$}", s.serveHome)
	s.HandleFunc("POST /login", s.signIn)
	s.HandleFunc("POST /api/orders", s.wrapAPI(s.createOrder))
	s.HandleFunc("POST /api/orders/{id}/pay", s.wrapAPI(s.payOrder))
	return s
}

// CountPaidOrders returns the number of paid orders.
func (s *Shop) CountPaidOrders() (n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, o := range s.orders {
		if o.Status == "paid" {
			n++
		}
	}
	return n
}

var pages = template.Must(template.New("").Parse(`
{{define "login"}}<!doctype html><title>Sign in</title>
{{with .Error}}<p class="error">{{.}}</p>{{end}}
<form method="post" action="/login"><input type="hidden" name="csrf" value="{{.CSRF}}">
<input name="user"><input name="password" type="password"><button>Sign in</button></form>{{end}}
{{define "catalog"}}<!doctype html><title>Shop</title><meta name="api-token" content="{{.Token}}">
<ul id="catalog">{{range $id, $name := .Products}}<li data-product-id="{{$id}}"><b>{{$name}}</b></li>{{end}}</ul>{{end}}`))

func renderPage(w http.ResponseWriter, page string, data any) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	_ = pages.ExecuteTemplate(w, page, data) // fails only if the client has disconnected
}

func (s *Shop) getAPIToken(r *http.Request) string {
	cookie, err := r.Cookie("session")
	if err != nil {
		return ""
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.sessions[cookie.Value]
}

func (s *Shop) serveHome(w http.ResponseWriter, r *http.Request) {
	token := s.getAPIToken(r)
	if token == "" {
		renderPage(w, "login", map[string]string{"CSRF": s.csrfToken})
		return
	}
	catalog := map[int]string{}
	for i, name := range products {
		catalog[s.firstID+i] = name
	}
	renderPage(w, "catalog", struct {
		Token    string
		Products map[int]string
	}{token, catalog})
}

func (s *Shop) signIn(w http.ResponseWriter, r *http.Request) {
	if r.FormValue("csrf") != s.csrfToken || r.FormValue("user") != User || r.FormValue("password") != s.password {
		renderPage(w, "login", map[string]string{"CSRF": s.csrfToken, "Error": "Wrong name or password."})
		return
	}
	cookie := &http.Cookie{Name: "session", Value: rand.Text(), Secure: true, HttpOnly: true}
	s.mu.Lock()
	s.sessions[cookie.Value] = rand.Text()
	s.mu.Unlock()
	http.SetCookie(w, cookie)
	http.Redirect(w, r, "/", http.StatusSeeOther)
}

// wrapAPI authenticates a request, passes its order to call and writes the returned order or error.
func (s *Shop) wrapAPI(call func(*http.Request, order) (*order, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var input order
		if token := s.getAPIToken(r); token == "" || r.Header.Get("Authorization") != "Bearer "+token {
			http.Error(w, "sign in first", http.StatusUnauthorized)
			return
		}
		err := json.NewDecoder(r.Body).Decode(&input)
		s.mu.Lock()
		defer s.mu.Unlock()
		var result *order
		if err == nil {
			result, err = call(r, input)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(result) // fails only if the client has disconnected
	}
}

func (s *Shop) createOrder(r *http.Request, input order) (*order, error) {
	if input.Product < s.firstID || input.Product >= s.firstID+len(products) {
		return nil, fmt.Errorf("no product %d", input.Product)
	}
	key := r.Header.Get("Idempotency-Key")
	for _, o := range s.orders {
		if o.idempotencyKey == key {
			return o, nil
		}
	}
	o := &order{ID: s.firstID + len(s.orders), Product: input.Product, Status: "open", PayCode: rand.Text(), idempotencyKey: key}
	s.orders = append(s.orders, o)
	return o, nil
}

func (s *Shop) payOrder(r *http.Request, input order) (*order, error) {
	for _, o := range s.orders {
		if strconv.Itoa(o.ID) == r.PathValue("id") && o.PayCode == input.PayCode {
			o.Status = "paid"
			return o, nil
		}
	}
	return nil, fmt.Errorf("no order %s with that code", r.PathValue("id"))
}
