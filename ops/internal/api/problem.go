package api

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/vulnstream/vulnstream/pipeline/capacity"
	"github.com/vulnstream/vulnstream/projections/migrations"
	"github.com/vulnstream/vulnstream/projections/query"
	"github.com/vulnstream/vulnstream/projections/tenants"
	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/match"
	"github.com/vulnstream/vulnstream/schema/text"
	"github.com/vulnstream/vulnstream/stages/scans"
	"github.com/vulnstream/vulnstream/streams/hubclient"
)

// How long a client is told to wait. Room takes longer to find than a turn.
const (
	retrySeconds       = "2"
	retryPausedSeconds = "30"
)

func badRequest(format string, args ...any) error {
	return hubclient.Problemf(http.StatusBadRequest, "", format, args...)
}

// problem returns what a client may know of an error. One of an unknown kind
// may quote SQL or an address, so it goes only to the log.
func (s *Server) problem(ctx context.Context, operation string, err error) *hubclient.Problem {
	if p, ok := errors.AsType[*hubclient.Problem](err); ok {
		return p
	}
	switch {
	case errors.Is(err, query.ErrNotFound), errors.Is(err, tenants.ErrNoScan):
		return hubclient.Problemf(http.StatusNotFound, "", "%s", text.Line(err.Error()))
	case errors.Is(err, match.ErrBadRequest), errors.Is(err, scans.ErrBadPolicy):
		return hubclient.Problemf(http.StatusBadRequest, "", "%s", text.Line(err.Error()))
	case errors.Is(err, migrations.ErrLost):
		return hubclient.Problemf(http.StatusServiceUnavailable, hubclient.Unavailable, "%s", migrations.ErrLost)
	case errors.Is(err, capacity.ErrPaused):
		return hubclient.Problemf(http.StatusServiceUnavailable, hubclient.IntakePaused, "%s", text.Line(err.Error()))
	case errors.Is(err, query.ErrRebuilding):
		return hubclient.Problemf(http.StatusServiceUnavailable, hubclient.Rebuilding, "%s", query.ErrRebuilding)
	case errors.Is(err, query.ErrBacklog):
		return hubclient.Problemf(http.StatusServiceUnavailable, hubclient.Pending, "%s; ask again", err)
	case !errors.Is(ctx.Err(), context.Canceled):
		s.Log.Error("a request failed", "operation", operation, "error", err)
	}
	if ctx.Err() != nil {
		return hubclient.Problemf(http.StatusServiceUnavailable, hubclient.Unavailable, "the request took longer than the hub allows")
	}
	return hubclient.Problemf(http.StatusServiceUnavailable, hubclient.Unavailable, "the hub cannot answer now; its log says why")
}

// headersOf returns the headers that go with a problem.
func headersOf(p *hubclient.Problem) http.Header {
	if p.Code == hubclient.IntakePaused {
		return http.Header{"Retry-After": {retryPausedSeconds}}
	}
	switch p.Status {
	case http.StatusServiceUnavailable:
		return http.Header{"Retry-After": {retrySeconds}}
	case http.StatusUnauthorized:
		return http.Header{"Www-Authenticate": {"Bearer"}}
	}
	return http.Header{}
}

func writeProblem(w http.ResponseWriter, p *hubclient.Problem) {
	maps.Copy(w.Header(), headersOf(p))
	w.Header().Set("Content-Type", p.ContentType(""))
	w.WriteHeader(p.Status)
	_, _ = w.Write(append(canonical.Encode(p), '\n')) // a client that has left needs no answer
}

// validationProblem words huma's own errors. 422 is kept for a submitted document.
func validationProblem(status int, message string, causes ...error) huma.StatusError {
	const listed = 5
	if status == http.StatusUnprocessableEntity {
		status = http.StatusBadRequest
	}
	var faults []string
	for _, cause := range causes[:min(len(causes), listed)] {
		if detail, ok := errors.AsType[*huma.ErrorDetail](cause); ok {
			faults = append(faults, detail.Location+": "+detail.Message)
		}
	}
	if faults != nil {
		message = strings.Join(faults, "; ")
	}
	return hubclient.Problemf(status, "", "%s", text.Line(message))
}

// withProblems makes the router's own refusals problems too.
func withProblems(mux *http.ServeMux) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		refuse, pattern := mux.Handler(r)
		if pattern != "" {
			mux.ServeHTTP(w, r)
			return
		}
		refusal := httptest.NewRecorder()
		refuse.ServeHTTP(refusal, r)
		if allowed := refusal.Header().Get("Allow"); allowed != "" {
			w.Header().Set("Allow", allowed)
			writeProblem(w, hubclient.Problemf(http.StatusMethodNotAllowed, "", "this path takes %s", allowed))
			return
		}
		writeProblem(w, hubclient.Problemf(http.StatusNotFound, "",
			"no operation has this path; %s/openapi.json lists them, and a / inside a key is written %%2F", hubclient.Prefix))
	})
}
