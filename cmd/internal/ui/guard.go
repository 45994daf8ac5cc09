package ui

import (
	"crypto/subtle"
	"net/http"

	"github.com/reprise/reprise/internal/netio"
)

// contentPolicy allows only the page's own files. With Trusted Types and no policy, the
// browser refuses to parse any string as markup.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self' data:; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// guardOrigin rejects DNS rebinding and cross-origin requests, such as those of the application
// under test.
func guardOrigin(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", contentPolicy)
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Referrer-Policy", "no-referrer")
		h.Set("Cross-Origin-Opener-Policy", "same-origin")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("Cache-Control", "no-store")
		switch origin := r.Header.Get("Origin"); {
		case !netio.IsLoopback(r.Host):
			writeError(w, http.StatusForbidden, "the workbench accepts only a Host of localhost or a loopback address")
		case origin != "" && origin != "http://"+r.Host:
			writeError(w, http.StatusForbidden, "the workbench accepts only requests from its own origin")
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// hasBearerToken reports whether a request has the secret. It is never sent in a cookie, which a
// browser would also send to every other port of this host.
func hasBearerToken(r *http.Request, secret string) bool {
	return subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+secret)) == 1
}

func (s *Server) requireToken(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if hasBearerToken(r, s.token) {
			next.ServeHTTP(w, r)
		} else {
			writeError(w, http.StatusUnauthorized, "open the address that 'reprise ui' printed")
		}
	})
}

// redeemTicket exchanges the single-use ticket for the token.
func (s *Server) redeemTicket(w http.ResponseWriter, r *http.Request) {
	if ticket := s.ticket.Load(); ticket != nil && hasBearerToken(r, *ticket) && s.ticket.CompareAndSwap(ticket, nil) {
		writeJSON(w, http.StatusOK, text{s.token})
	} else {
		writeError(w, http.StatusUnauthorized, "this address has been used; open the one that 'reprise ui' printed")
	}
}
