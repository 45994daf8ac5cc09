package engine

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/icholy/digest"

	"github.com/reprise/reprise/codecs"
	"github.com/reprise/reprise/internal/streams"
	"github.com/reprise/reprise/internal/wire"
	"github.com/reprise/reprise/replay/internal/compile"
)

// credentialState is one user's state of password authentication.
type credentialState struct {
	digestSessions map[*compile.Origin]*digestSession
	hasLoggedIn    bool // the server has accepted a request with the user's password
}

// A digestSession is the latest Digest challenge (RFC 7616) of one origin.
type digestSession struct {
	challenge        *digest.Challenge
	nonceCount       int
	firstChallengeAt time.Time // requests that started earlier had no credentials
}

// applyDigest replaces the Authorization header of the rendered request with a response to the
// origin's latest challenge. Without a challenge it removes the header, so that the server sends one.
func (u *User) applyDigest(step *compile.Step, buffers *requestBuffers) error {
	var headerBlock wire.HeaderBlock
	headerLength, err := headerBlock.ParseRequest(buffers.wire)
	if err != nil {
		return err
	}
	header, body := headerBlock.Header.Without("Authorization"), buffers.wire[headerLength:]
	if session := u.digestSessions[step.Origin]; session != nil {
		username, usernameErr := u.plan.Digest.Username.Append(nil, &u.env)
		password, passwordErr := u.plan.Digest.Password.Append(nil, &u.env)
		if err := errors.Join(usernameErr, passwordErr); err != nil {
			return err
		}
		session.nonceCount++
		options := digest.Options{
			Method: headerBlock.Method, URI: headerBlock.Target, Count: session.nonceCount, Username: string(username), Password: string(password),
			GetBody: func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil },
		}
		if large := step.Template.Large(); large != nil {
			options.GetBody = large.Open
		}
		credentials, err := digest.Digest(session.challenge, options)
		if err != nil {
			return fmt.Errorf("cannot compute the Digest response: %w", err)
		}
		header = headerBlock.Header.With("Authorization", credentials.String())
	}
	buffers.wire = append(wire.AppendHeader(wire.AppendRequestLine(nil, headerBlock.Method, headerBlock.Target, headerBlock.Proto), header), body...)
	return nil
}

// storeDigestChallenge stores the challenge of a 401 response. It reports whether the server
// rejected the request for lack of a current nonce, as opposed to rejecting the password.
func (u *User) storeDigestChallenge(step *compile.Step, live *codecs.Entity, requestStart time.Time) (needsNewNonce bool) {
	header := http.Header{}
	for _, value := range live.Header.Values("WWW-Authenticate") {
		header.Add("WWW-Authenticate", strings.Clone(value))
	}
	challenge, err := digest.FindChallenge(header)
	if err != nil {
		return false
	}
	if u.digestSessions == nil {
		u.digestSessions = map[*compile.Origin]*digestSession{}
	}
	session := u.digestSessions[step.Origin]
	if session == nil {
		session = &digestSession{firstChallengeAt: time.Now()}
		u.digestSessions[step.Origin] = session
	}
	session.challenge, session.nonceCount = challenge, 0
	return step.UsesDigest && (challenge.Stale || !requestStart.After(session.firstChallengeAt))
}

// describeAuthRemedy returns what to do about a challenge that recorded credentials cannot satisfy, or "".
func (u *User) describeAuthRemedy(live *codecs.Entity) string {
	if live.Status != http.StatusUnauthorized {
		return ""
	}
	for _, challenge := range live.Header.Values("WWW-Authenticate") {
		scheme, _, _ := strings.Cut(challenge, " ")
		switch {
		case strings.EqualFold(scheme, "Digest") && u.plan.Digest != nil:
			return "the server rejected the Digest username or password"
		case strings.EqualFold(scheme, "Digest"):
			return `the server requires Digest authentication, whose password is not in the recording; add to a scenario: digest: {username: NAME, password: '{{ env("PASSWORD") }}'}`
		case wire.HasToken("NTLM, Negotiate", scheme):
			return "the server requires " + scheme + " authentication, which is not supported"
		}
	}
	return ""
}

// trackLogin stops the user if the server rejects a password that it has never accepted, since
// repeating it in every iteration would lock the account.
func (u *User) trackLogin(step *compile.Step, result *Result) {
	if result.Failure == nil {
		u.hasLoggedIn = u.hasLoggedIn || result.Outcome == Passed && !streams.IsAccessDenied(result.Status)
		return
	}
	isRejected := result.Status == http.StatusUnauthorized
	if step.Credentials == compile.BodyCredentials {
		// A login form reports a wrong password with a page or with a redirect to itself.
		isFormError := result.Failure.Code == CodeStatusMismatch && result.Status < http.StatusBadRequest
		isRejected = isFormError || streams.IsAccessDenied(result.Status)
	}
	if isRejected && !u.hasLoggedIn {
		u.iteration.Stop = true
		result.Failure.appendHint("this virtual user stops, so that the rejected login is not repeated")
	}
}
