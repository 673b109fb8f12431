package metrics

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/sourcegraph/conc"

	"github.com/vulnstream/vulnstream/pipeline/outbox"
	"github.com/vulnstream/vulnstream/pipeline/postgres"
	"github.com/vulnstream/vulnstream/pipeline/relay"
	"github.com/vulnstream/vulnstream/projections/query"
	"github.com/vulnstream/vulnstream/streams"
	"github.com/vulnstream/vulnstream/streams/topology"
)

const (
	// readTime ends a scrape well within Prometheus's default of ten seconds.
	readTime = 5 * time.Second
	// maxSubscribers bounds the series whose names clients choose. Those furthest behind are kept.
	maxSubscribers = 100
)

// state is the hub as its servers told it.
type state struct {
	query.Pulse
	tables []postgres.TableUsage
	// unrelayedFor is by stream, and nil unless NATS answered.
	unrelayedFor map[string]time.Duration
}

func (w *started) readState(ctx context.Context) (s state, err error) {
	if s.Pulse, err = query.ReadPulse(ctx, w.Pool); err != nil {
		return s, err
	}
	if s.tables, err = postgres.Usage(ctx, w.Pool); err != nil {
		return s, err
	}
	asking, cancel := context.WithTimeout(ctx, askTime)
	defer cancel()
	if reached := w.Unrelayed(asking, s.Streams) == nil; !reached {
		return s, nil
	}
	s.unrelayedFor = map[string]time.Duration{}
	for _, stream := range s.Streams {
		if *stream.Unrelayed > 0 {
			if s.unrelayedFor[stream.Stream], err = outbox.AgeAfter(ctx, w.Pool, stream.Stream, stream.Head.Seq-*stream.Unrelayed); err != nil {
				return s, err
			}
		}
	}
	return s, nil
}

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(prefix+name, help, labels, nil)
}

var (
	serverUp = describe("server_up", "Whether this process could read the server. What it could not read is absent.", "server")

	stageLagEvents  = describe("stage_lag_events", "Events that the stage's slowest partition has yet to apply.", "stage", "stream")
	stageLagSeconds = describe("stage_lag_seconds", "Age of the oldest of those events.", "stage", "stream")
	stageWorkers    = describe("stage_workers", "Live workers of the stage.", "stage")

	streamHead      = describe("stream_head", "Position of the stream's last event.", "stream")
	relayLagEvents  = describe("relay_lag_events", "Committed events that JetStream lacks.", "stream")
	relayLagSeconds = describe("relay_lag_seconds", "Age of the oldest of those events.", "stream")
	relayWorkers    = describe("relay_workers", "Live workers of the stream's relay.", "stream")

	subscribers          = describe("subscribers", "Registered consumers.")
	subscriberLagEvents  = describe("subscriber_lag_events", "Events that a registered consumer has yet to confirm.", "subscriber", "stream")
	subscriberLagSeconds = describe("subscriber_lag_seconds", "Age of the oldest of those events.", "subscriber", "stream")

	sourceHealth   = describe("source_health", "1 for the source's present health.", "source", "health")
	sourceAge      = describe("source_age_seconds", "Time since a pass last completed. Absent until one has.", "source")
	sourceFailing  = describe("source_failing", "Whether the source has failed or been overdue since a pass last completed.", "source")
	sourceWithheld = describe("source_removals_withheld", "Whether its last pass kept records that it did not find.", "source")
	sourceRefusals = describe("source_refusals", "Documents and statements that could not be used.", "source")

	intakePaused = describe("intake_paused", "Whether the capacity gate is closed.")
	headroom     = describe("capacity_headroom_bytes", "What intake may still take of a budget.", "kind", "name")
	limit        = describe("capacity_limit_bytes", "The size of a budget.", "kind", "name")

	tableBytes    = describe("table_bytes", "Size of a table with its indexes.", "table")
	tableRows     = describe("table_rows", "PostgreSQL's estimate of a table's rows.", "table")
	tableDeadRows = describe("table_dead_rows", "PostgreSQL's estimate of the rows that await vacuum.", "table")

	corpusAge       = describe("corpus_age_seconds", "Time since the newest corpus's snapshot. Absent until there is one.")
	corpusLagEvents = describe("corpus_lag_events", "Changes of linksets that the newest corpus, if any, lacks.")
	isRebuilding    = describe("rebuilding", "Whether a rebuild is running.")
	rebuildNeeded   = describe("rebuild_needed", "Whether a derived table has been emptied or dropped.")
)

// hubCollector reports the whole hub. Every process reports the same series, so
// they are combined with max, never with sum.
type hubCollector struct{ *Monitor }

// Describe names nothing, which makes the collector an unchecked one.
func (hubCollector) Describe(chan<- *prometheus.Desc) {}

func (c hubCollector) Collect(out chan<- prometheus.Metric) {
	g := gauges(out)
	w := c.watched.Load()
	if w == nil {
		switch *c.awaited.Load() {
		case "NATS":
			g.flag(serverUp, false, "nats")
		case ScansServer:
			g.flag(serverUp, false, "scans-postgres")
		default:
			g.flag(serverUp, false, "postgres")
		}
		return
	}
	var beside conc.WaitGroup // so that one database's silence does not hide the other
	defer beside.Wait()
	if w.Scans != nil {
		beside.Go(func() { g.findings(w) })
	}
	if w.Pool == nil {
		_, err := w.heads.get(w.running)
		g.flag(serverUp, err == nil, "hub")
		return
	}
	s, err := w.state.get(w.running)
	if g.flag(serverUp, err == nil, "postgres"); err != nil {
		return
	}
	g.flag(serverUp, s.unrelayedFor != nil, "nats")
	g.flow(s)
	g.subscribers(s.Consumers)
	g.sources(s)
	g.storage(s)
	g.corpus(s)
	g.flag(isRebuilding, s.Rebuilding)
	g.flag(rebuildNeeded, s.Lost)
}

type gauges chan<- prometheus.Metric

func (g gauges) set(desc *prometheus.Desc, value float64, labels ...string) {
	metric, err := prometheus.NewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	if err != nil {
		metric = prometheus.NewInvalidMetric(desc, err)
	}
	g <- metric
}

func (g gauges) flag(desc *prometheus.Desc, on bool, labels ...string) {
	var value float64
	if on {
		value = 1
	}
	g.set(desc, value, labels...)
}

func (g gauges) flow(s state) {
	workers := map[string]float64{}
	for _, worker := range s.Workers {
		workers[worker.Job]++
	}
	stages := map[string]bool{}
	for _, stage := range s.Stages {
		stages[stage.Stage] = true
		g.set(stageLagEvents, float64(stage.LagEvents), stage.Stage, stage.Stream)
		g.set(stageLagSeconds, stage.LagSeconds, stage.Stage, stage.Stream)
	}
	for stage := range stages {
		g.set(stageWorkers, workers[stage], stage)
	}
	for _, stream := range s.Streams {
		g.set(streamHead, float64(stream.Head.Seq), stream.Stream)
		g.set(relayWorkers, workers[relay.Job(streams.Stream{Name: stream.Stream})], stream.Stream)
		if s.unrelayedFor != nil {
			g.set(relayLagEvents, float64(*stream.Unrelayed), stream.Stream)
			g.set(relayLagSeconds, s.unrelayedFor[stream.Stream].Seconds(), stream.Stream)
		}
	}
}

func (g gauges) subscribers(all []streams.Consumer) {
	g.set(subscribers, float64(len(all)))
	all = slices.SortedStableFunc(slices.Values(all), func(a, b streams.Consumer) int { return cmp.Compare(b.LagSeconds, a.LagSeconds) })
	for _, c := range all[:min(len(all), maxSubscribers)] {
		g.set(subscriberLagEvents, float64(c.LagEvents), c.Name, c.Stream)
		g.set(subscriberLagSeconds, c.LagSeconds, c.Name, c.Stream)
	}
}

func (g gauges) sources(s state) {
	for _, source := range s.Sources {
		for _, health := range []query.Health{query.Healthy, query.Ingesting, query.Stalled, query.NeverCompleted} {
			g.flag(sourceHealth, source.Health == health, source.Source, string(health))
		}
		if !source.LastCompleted.IsZero() {
			g.set(sourceAge, s.At.Sub(source.LastCompleted).Seconds(), source.Source)
		}
		g.flag(sourceFailing, source.LastError != "", source.Source)
		g.flag(sourceWithheld, source.Withheld != "", source.Source)
		if !s.Lost {
			g.set(sourceRefusals, float64(source.Refusals), source.Source)
		}
	}
}

func (g gauges) storage(s state) {
	g.flag(intakePaused, s.Capacity.Closed)
	for _, budget := range s.Capacity.Budgets {
		g.set(headroom, float64(budget.Headroom), string(budget.Kind), budget.Name)
		g.set(limit, float64(budget.Limit), string(budget.Kind), budget.Name)
	}
	for _, table := range s.tables {
		g.set(tableBytes, float64(table.Bytes), table.Name)
		g.set(tableRows, float64(table.Rows), table.Name)
		g.set(tableDeadRows, float64(table.DeadRows), table.Name)
	}
}

func (g gauges) corpus(s state) {
	var head streams.Position
	for _, stream := range s.Streams {
		if stream.Stream == topology.Consensus.Name {
			head = stream.Head
		}
	}
	missing := head.Seq
	if len(s.Publications) > 0 {
		newest := s.Publications[0]
		g.set(corpusAge, max(s.At.Sub(newest.Signed).Seconds(), 0))
		for _, p := range newest.Positions {
			if p.Stream == topology.Consensus.Name && p.Epoch == head.Epoch {
				missing -= min(p.Seq, missing)
			}
		}
	}
	g.set(corpusLagEvents, float64(missing))
}
