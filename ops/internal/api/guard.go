package api

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/vulnstream/vulnstream/pipeline/capacity"
	"github.com/vulnstream/vulnstream/projections/tokens"
	"github.com/vulnstream/vulnstream/streams/hubclient"
)

const (
	// maxWaiting bounds the requests that wait for events.
	maxWaiting = 256
	// maxDownloads bounds the files that are being sent.
	maxDownloads = 256
	// inHandPerTurn leaves room for slow clients, and still bounds the bodies in memory.
	inHandPerTurn = 4
)

type admissionKey struct{}

// admission is what guard knows of a request.
type admission struct {
	token tokens.Token
	// arrived is when all of it had been read.
	arrived time.Time
}

func admissionOf(ctx context.Context) admission {
	a, _ := ctx.Value(admissionKey{}).(admission)
	return a
}

// caller returns the request's token, which is zero for a local read that has none.
func caller(ctx context.Context) tokens.Token { return admissionOf(ctx).token }

// guard admits a request before any of its body is read.
func (s *Server) guard(c huma.Context, next func(huma.Context)) {
	arrived := time.Now()
	r, w := humago.Unwrap(c)
	op := c.Operation()
	e, _ := op.Metadata[endpointKey].(endpoint)
	// All bodies are JSON, whatever type curl gives them by default.
	r.Header.Set("Content-Type", jsonType)

	ctx, cancel := context.WithTimeout(r.Context(), s.listener.RequestTimeout)
	defer cancel()
	token, err := s.authorize(ctx, r, e)
	if err == nil {
		err = checkQuery(r.URL.RawQuery, op)
	}
	if err == nil && r.ContentLength > op.MaxBodyBytes {
		err = hubclient.Problemf(http.StatusRequestEntityTooLarge, "", "the body may have at most %d KiB", op.MaxBodyBytes>>10)
	}
	if err == nil && (e.Intake || e.Scope == tokens.Ingest && e.Writes) { // a consumer's registration is no intake, and lets pruning go on
		err = s.checkCapacity(ctx)
	}
	var queue queue = s.inHand
	switch {
	case e.Waits && e.Scope.OfTenant():
		queue = s.following.of(token.Tenant)
	case e.Waits:
		queue = s.waiting
	case e.Downloads:
		queue = s.downloading
	}
	if err == nil {
		err = queue.take(ctx, s.listener.RequestTimeout/2)
	}
	if err != nil {
		writeProblem(w, s.problem(ctx, e.ID, err))
		return
	}
	defer queue.give()
	next(huma.WithContext(c, context.WithValue(r.Context(), admissionKey{}, admission{token, arrived})))
}

func (s *Server) checkCapacity(ctx context.Context) error {
	gate, err := capacity.Read(ctx, s.Pool)
	return cmp.Or(err, gate.Err())
}

// work runs a job with a turn and a time limit. Sending a body and taking an
// answer are no part of it, so a slow client keeps nobody from the database.
func work[T any](ctx context.Context, s *Server, operation string, job func(context.Context) (T, error)) (result T, err error) {
	ctx, cancel := context.WithTimeout(ctx, s.listener.RequestTimeout)
	defer cancel()
	if err := s.working.take(ctx, s.listener.RequestTimeout/2); err != nil {
		return result, err
	}
	defer s.working.give()
	if result, err = job(ctx); err != nil {
		return result, s.problem(ctx, operation, err)
	}
	return result, nil
}

func (s *Server) authorize(ctx context.Context, r *http.Request, e endpoint) (tokens.Token, error) {
	secret, given := credentials(r)
	if !given {
		if e.open() && s.isLocal(r) {
			return tokens.Token{}, nil
		}
		return tokens.Token{}, hubclient.Problemf(http.StatusUnauthorized, "", "this needs a bearer token with the %s scope; see token create", e.Scope)
	}
	checker := s.tokens
	if tokens.IsTenants(secret) {
		if checker = s.tenantTokens; checker == nil {
			return tokens.Token{}, hubclient.Problemf(http.StatusUnauthorized, "", "this is a tenant's token, and the API was started without --scans-postgres-url")
		}
	}
	token, err := checker.Check(ctx, secret)
	switch {
	case errors.Is(err, tokens.ErrUnknown):
		return token, hubclient.Problemf(http.StatusUnauthorized, "", "%s", err)
	case err == nil && !token.Allows(e.Scope):
		return token, hubclient.Problemf(http.StatusForbidden, "", "the token lacks the %s scope", e.Scope)
	case err == nil && token.Tenant != "" && e.Writes && !e.Scope.OfTenant():
		return token, hubclient.Problemf(http.StatusForbidden, "", "a tenant's token can leave nothing in the hub's own database")
	}
	return token, err
}

// credentials returns a bearer token or, for clients that take only a URL, a basic password.
func credentials(r *http.Request) (secret string, given bool) {
	if _, password, ok := r.BasicAuth(); ok {
		return password, true
	}
	scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		secret = ""
	}
	return strings.TrimSpace(secret), scheme != ""
}

// isLocal reports whether a request comes from this machine. The name is checked
// since a web page can have its own resolve to loopback, and the headers since
// a proxy on this machine passes on anyone's request.
func (s *Server) isLocal(r *http.Request) bool {
	for _, name := range []string{"Forwarded", "Via", "X-Forwarded-For", "X-Forwarded-Host", "X-Real-Ip"} {
		if r.Header.Get(name) != "" {
			return false
		}
	}
	return s.listener.loopback && isLoopback(r.Host)
}

func isLoopback(hostPort string) bool {
	host := (&url.URL{Host: hostPort}).Hostname()
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && address.IsLoopback()
}

// queue bounds the requests that are in hand.
type queue interface {
	take(ctx context.Context, patience time.Duration) error
	give()
}

// turns lets as many requests go on at once as it has room for.
type turns chan struct{}

func (t turns) take(ctx context.Context, patience time.Duration) error {
	select {
	case t <- struct{}{}: // with no timer to set
		return nil
	default:
	}
	select {
	case t <- struct{}{}:
		return nil
	case <-time.After(patience):
	case <-ctx.Done():
	}
	return hubclient.Problemf(http.StatusServiceUnavailable, hubclient.Busy, "the hub has more requests than it can work on")
}

func (t turns) give() { <-t }
