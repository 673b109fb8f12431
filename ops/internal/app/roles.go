package app

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sourcegraph/conc/pool"

	"github.com/vulnstream/vulnstream/ops/internal/api"
	"github.com/vulnstream/vulnstream/pipeline"
	"github.com/vulnstream/vulnstream/pipeline/relay"
	"github.com/vulnstream/vulnstream/projections/corpus"
	"github.com/vulnstream/vulnstream/projections/settings"
	"github.com/vulnstream/vulnstream/schema/signing"
	"github.com/vulnstream/vulnstream/stages/connector"
	"github.com/vulnstream/vulnstream/stages/consensus"
	"github.com/vulnstream/vulnstream/stages/factwrite"
	"github.com/vulnstream/vulnstream/stages/normalize"
	"github.com/vulnstream/vulnstream/stages/publication"
	"github.com/vulnstream/vulnstream/stages/scans"
	"github.com/vulnstream/vulnstream/streams/hubclient"
	"github.com/vulnstream/vulnstream/streams/topology"
)

const relayRole = "relay"

// Deriving returns the stages that make facts and linksets, in the order of flow.
func Deriving() []string { return []string{normalize.Name, factwrite.Name, consensus.Name} }

// Stages returns every stage that consumes a stream, in the order of flow.
func Stages() []string { return append(Deriving(), publication.Name) }

// Roles returns all that a process can be asked to run.
func Roles() []string {
	return slices.Concat([]string{connector.Name}, Stages(), []string{relayRole, api.Role, scans.Name})
}

// Jobs returns the leases of all that follows the streams: the stages and the relays.
func Jobs() []string {
	jobs := Stages()
	for _, stream := range topology.All() {
		jobs = append(jobs, relay.Job(stream))
	}
	return jobs
}

// CheckNames returns an error for the first name that is not among the known ones.
func CheckNames(kind string, names, known []string) error {
	for _, name := range names {
		if !slices.Contains(known, name) {
			return fmt.Errorf("there is no %s named %q; choose from: %s", kind, name, strings.Join(known, ", "))
		}
	}
	return nil
}

// Normalize returns the normalize stage's logic.
func (h *Hub) Normalize() normalize.Handler {
	return normalize.Handler{DB: h.Pool, Partitions: h.Partitions, Formats: h.Formats}
}

// FactWrite returns the fact-write stage's logic.
func (h *Hub) FactWrite() factwrite.Handler {
	return factwrite.Handler{DB: h.Pool, Partitions: h.Partitions, Formats: h.Formats}
}

// Consensus returns the consensus stage's logic.
func (h *Hub) Consensus() consensus.Handler {
	return consensus.Handler{DB: h.Pool, Partitions: h.Partitions}
}

// Connector returns the connector stage.
func (h *Hub) Connector(r pipeline.Runner) connector.Stage {
	return connector.Stage{Runner: r, Partitions: h.Partitions, Downstream: Deriving(), Gate: h.gate}
}

func (h *Hub) stages(publishEvery time.Duration) []pipeline.Stage {
	return []pipeline.Stage{
		h.Normalize().Stage(), h.FactWrite().Stage(), h.Consensus().Stage(),
		publication.Handler{
			Pool: h.Pool, Partitions: h.Partitions, Folder: corpus.Folder(h.Config.Corpora()), Key: h.SigningKey,
			Budget: int64(h.Config.CorpusBudgetMiB) << 20, Interval: publishEvery,
		}.Stage(),
	}
}

// Service says what a process does until it is stopped.
type Service struct {
	Roles []string
	// PublishEvery is the least time between publications that nobody asked for; zero means never.
	PublishEvery time.Duration
	// Retention, if set, is what the relay and scans roles prune by.
	Retention *Retention
	// Feeds are what the connector role keeps current.
	Feeds []connector.Feed
	// Watch lists what the connector role reads, every WatchEvery.
	Watch      []Load
	WatchEvery time.Duration
	// API, if set, is where requests are answered.
	API *api.Listener
	// Trust adds to the keys whose seeds the API takes.
	Trust []signing.PublicKey
	// Hub, if it has a URL, is the API that the scans role asks. Otherwise that is this process's own.
	Hub hubclient.Client
}

// Serve runs the service until ctx ends or a worker must resign.
func (h *Hub) Serve(ctx context.Context, s Service) error {
	r, err := h.Runner(ctx, false)
	if err != nil {
		return err
	}
	if h.HasScans() && (s.API != nil || slices.Contains(s.Roles, scans.Name)) {
		if err := h.OpenScans(ctx); err != nil {
			return err
		}
		if err := h.announceWebhooks(ctx, s); err != nil {
			return err
		}
		if _, err := h.Client(ctx); err != nil {
			return err
		}
	}
	if err := h.work(h.monitored(ctx, r, s), r, s); ctx.Err() == nil {
		return err
	}
	return nil
}

func (h *Hub) work(ctx context.Context, r pipeline.Runner, s Service) error {
	if err := h.persist(ctx, "PostgreSQL", func() error { return settings.CheckFormatVersions(ctx, h.Pool, h.Formats) }); err != nil {
		return err
	}
	if slices.Contains(s.Roles, publication.Name) && h.Config.SigningKey != "" { // so that a missing secret shows at the start
		if _, err := h.SigningKey(); err != nil {
			return err
		}
	}
	workers := pool.New().WithContext(ctx).WithCancelOnError().WithFirstError()
	for _, stage := range h.stages(s.PublishEvery) {
		if slices.Contains(s.Roles, stage.Name) {
			workers.Go(h.rideOut(func(ctx context.Context) error { return r.Run(ctx, stage) }))
		}
	}
	if slices.Contains(s.Roles, relayRole) {
		for turn, stream := range topology.All() {
			r := r
			r.Turn = turn
			workers.Go(func(ctx context.Context) error { return relay.Run(ctx, r, stream) })
		}
		if s.Retention != nil {
			workers.Go(func(ctx context.Context) error { return keepPruned(ctx, r, *s.Retention) })
		}
	}
	if slices.Contains(s.Roles, normalize.Name) && !r.Standby {
		workers.Go(h.rideOut(func(ctx context.Context) error { return h.raiseFormats(ctx, r) }))
	}
	if slices.Contains(s.Roles, consensus.Name) && !r.Standby {
		workers.Go(func(ctx context.Context) error { return h.finishRebuilds(ctx, r.Patrol()) })
	}
	if slices.Contains(s.Roles, connector.Name) {
		for _, feed := range s.Feeds {
			workers.Go(func(ctx context.Context) error { return h.Connector(r).Keep(ctx, feed) })
		}
		for _, load := range s.Watch {
			workers.Go(func(ctx context.Context) error { return h.watch(ctx, r, load, s.WatchEvery) })
		}
	}
	if slices.Contains(s.Roles, scans.Name) && h.Scans != nil {
		workers.Go(h.rideOut(func(ctx context.Context) error {
			return h.watchScans(ctx, r.Standby, cmp.Or(s.Hub, h.client), s.Retention)
		}))
	}
	if !r.Standby {
		workers.Go(h.gate.Watch)
	}
	if s.API != nil {
		workers.Go(func(ctx context.Context) error { return h.serveAPI(ctx, r, s.API, s.Trust) })
	}
	workers.Go(func(ctx context.Context) error { <-ctx.Done(); return nil })
	return workers.Wait()
}

// outdated returns the kinds of source whose records were derived by an older normalizer than this program's.
func (h *Hub) outdated(ctx context.Context) (kinds []string, err error) {
	recorded, err := settings.FormatVersions(ctx, h.Pool, h.Formats)
	for kind, version := range recorded {
		if version < h.Formats.Version(kind) {
			kinds = append(kinds, kind)
		}
	}
	return kinds, err
}

func (h *Hub) raiseFormats(ctx context.Context, r pipeline.Runner) error {
	kinds, err := h.outdated(ctx)
	for _, kind := range kinds {
		h.Log.Info("the normalizer is newer than the stored facts, so they are derived again", "source", kind)
		if err := h.Connector(r).RaiseFormat(ctx, kind, h.Formats.Version(kind)); err != nil {
			return err
		}
	}
	return err
}
