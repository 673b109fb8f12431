package metrics

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/sourcegraph/conc"

	"github.com/vulnstream/vulnstream/projections/migrations"
	"github.com/vulnstream/vulnstream/projections/query"
	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/stages/scans"
	"github.com/vulnstream/vulnstream/streams"
	"github.com/vulnstream/vulnstream/streams/topology"
)

// fillTime allows for the one long query that shows a large hub to be ready.
const fillTime = time.Minute

// condition is one of a few fixed words, so that a probe tells a stranger nothing else.
type condition string

const (
	ok           condition = "ok"
	starting     condition = "starting"
	stopping     condition = "stopping"
	unavailable  condition = "unavailable"
	empty        condition = "empty"
	rebuilding   condition = "rebuilding"
	needsRebuild condition = "needs-rebuild"
)

type readiness struct {
	Ready    bool      `json:"ready"`
	Process  condition `json:"process"`
	Postgres condition `json:"postgres,omitempty"`
	NATS     condition `json:"nats,omitempty"`
	API      condition `json:"api,omitempty"`
	Hub      condition `json:"hub,omitempty"`
}

// AddProbes adds /healthz and /readyz.
func (m *Monitor) AddProbes(mux *http.ServeMux) {
	// A restart mends neither PostgreSQL nor NATS, so liveness asks neither.
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { answer(w, true, []byte(`{"alive":true}`)) })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, request *http.Request) {
		r := m.readiness(request.Context())
		answer(w, r.Ready, canonical.Encode(r))
	})
}

func answer(w http.ResponseWriter, good bool, body []byte) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	if !good {
		w.WriteHeader(http.StatusServiceUnavailable)
	}
	_, _ = w.Write(append(body, '\n')) // a client that has left needs no answer
}

func (m *Monitor) readiness(ctx context.Context) readiness {
	w := m.watched.Load()
	if w == nil {
		r := readiness{Process: starting}
		switch *m.awaited.Load() {
		case "PostgreSQL", ScansServer:
			r.Postgres = unavailable
		case "NATS":
			r.NATS = unavailable
		}
		return r
	}
	if w.running.Err() != nil {
		return readiness{Process: stopping}
	}
	ctx, cancel := context.WithTimeout(ctx, askTime)
	defer cancel()
	var checks conc.WaitGroup
	check := func(of *recent[condition], result *condition) {
		checks.Go(func() {
			var err error
			if *result, err = of.get(ctx); err != nil {
				*result = unavailable
			}
		})
	}
	r := readiness{Process: ok}
	check(w.postgres, &r.Postgres)
	if w.Pool == nil {
		r.Hub = ok
		if _, err := w.heads.get(ctx); err != nil {
			r.Hub = unavailable
		}
		checks.Wait()
		r.Ready = r.Postgres == ok && r.Hub == ok
		return r
	}
	check(w.nats, &r.NATS)
	if w.Answers {
		check(w.answerer, &r.API)
	}
	checks.Wait()
	// The API answers from the database alone, so the loss of NATS must not take it out of service.
	r.Ready = r.Postgres == ok && (r.NATS == ok || !w.Works) && (r.API == ok || !w.Answers)
	return r
}

// askPostgres asks the tenants' database only for the scans role. An API without it still has the hub's answers.
func (w *started) askPostgres(ctx context.Context) (_ condition, err error) {
	if w.Pool != nil {
		err = w.Pool.Ping(ctx)
	}
	if err == nil && w.Scans != nil && slices.Contains(w.Roles, scans.Name) {
		err = w.Scans.Ping(ctx)
	}
	return ok, err
}

// askNATS asks JetStream, which a server that takes connections may still lack.
func (w *started) askNATS(ctx context.Context) (condition, error) {
	if _, err := w.Bus.Extent(ctx, topology.Raw); err != nil && !errors.Is(err, streams.ErrNoStream) {
		return unavailable, err
	}
	return ok, nil
}

func (w *started) askAnswers(ctx context.Context) (condition, error) {
	if w.filled.Load() { // so that a connection which hangs is soon given up
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, askTime)
		defer cancel()
	}
	filled, err := query.Get(ctx, w.Pool, func(s query.Snapshot) (bool, error) {
		if w.filled.Load() {
			return true, nil
		}
		return s.Ready(ctx)
	})
	switch {
	case errors.Is(err, query.ErrRebuilding):
		return rebuilding, nil
	case errors.Is(err, migrations.ErrLost):
		return needsRebuild, nil
	case err != nil:
		return unavailable, err
	case !filled:
		return empty, nil
	}
	w.filled.Store(true)
	return ok, nil
}
