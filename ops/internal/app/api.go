package app

import (
	"context"

	"github.com/vulnstream/vulnstream/ops/internal/api"
	"github.com/vulnstream/vulnstream/ops/internal/bucket"
	"github.com/vulnstream/vulnstream/ops/internal/seed"
	"github.com/vulnstream/vulnstream/pipeline"
	"github.com/vulnstream/vulnstream/projections/corpus"
	"github.com/vulnstream/vulnstream/projections/query"
	"github.com/vulnstream/vulnstream/schema/signing"
	"github.com/vulnstream/vulnstream/stages/scans"
)

// spareConnections serve the checks of tokens, and the requests that wait.
const spareConnections = 4

// serveAPI answers requests until ctx ends, on connections of its own.
func (h *Hub) serveAPI(ctx context.Context, r pipeline.Runner, listener *api.Listener, trust []signing.PublicKey) error {
	pool, err := apiPool(ctx, h.Pool, listener.RequestsAtATime)
	if err != nil {
		return err
	}
	defer pool.Close()
	intake := seed.Intake{Stage: h.Connector(r), Sources: h.SeedSources(), Trust: trust, Folder: h.Config.Data}
	r.Pool = pool
	server := &api.Server{Pool: pool, Submissions: h.submissions(r), Seeds: intake, Log: h.Log.Named(api.Role)}
	server.Pulse = func(ctx context.Context) (query.Pulse, error) { return h.pulse(ctx, pool) }
	server.Monitor = h.Monitor
	server.Corpora = corpus.Folder(h.Config.Corpora())
	server.Status = func(ctx context.Context) (query.Status, error) { return h.status(ctx, pool, server.Scans.Pool) }
	server.Bucket = bucket.New(ctx, pool, h.Config.Data, server.Log)
	if h.Scans != nil {
		server.Scans = scans.Desk{Runner: h.scansRunner(false), Hub: h.client}
		if server.Scans.Pool, err = apiPool(ctx, h.Scans, listener.RequestsAtATime); err != nil {
			return err
		}
		defer server.Scans.Pool.Close()
	}
	return server.Serve(ctx, listener)
}
