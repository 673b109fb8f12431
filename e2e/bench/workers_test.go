package bench_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/vulnstream/vulnstream/e2e/internal/hubtest"
	"github.com/vulnstream/vulnstream/pipeline"
	"github.com/vulnstream/vulnstream/pipeline/lease"
	. "github.com/vulnstream/vulnstream/pipeline/pipelinetest"
	"github.com/vulnstream/vulnstream/stages/consensus"
	"github.com/vulnstream/vulnstream/stages/factwrite"
	"github.com/vulnstream/vulnstream/stages/normalize"
)

const (
	linkDelay      = 20 * time.Millisecond
	backlogRecords = 16_000
)

// BenchmarkWorkers measures what further processes add to a stage that is bound by waiting: its
// database link is delayed each way, and its batches are small enough that CPU is not the bound.
// Each backlog is drained once, whatever -benchtime says.
func BenchmarkWorkers(b *testing.B) {
	feed, plain := hubtest.Feed(b, backlogRecords, 1), hubtest.Shared(b)
	facts, digest := float64(plain.Ingest(feed).Facts.Total), plain.Do("digest")
	for _, workers := range []int{1, 2, 4} {
		b.Run(fmt.Sprint(workers), func(b *testing.B) {
			hub := hubtest.Shared(b)
			queueClaims(b, hub, feed)
			// An event of vuln.claims holds many records, and one of vuln.facts one fact.
			b.ReportMetric(facts/drainSlowly(b, hub, factwrite.Name, workers, 4).Seconds(), "fact-write-facts/s")
			b.ReportMetric(facts/drainSlowly(b, hub, consensus.Name, workers, 500).Seconds(), "consensus-facts/s")
			if got := hub.Do("digest"); got != digest {
				b.Fatalf("the digest is %s, and a plain load's %s", got, digest)
			}
		})
	}
}

// queueClaims takes a feed as far as vuln.claims, and leaves a relay running. The later stages'
// checkpoints are put past the end, so that they hold up no load and do nothing until they are rewound.
func queueClaims(b *testing.B, hub *hubtest.Hub, feed string) {
	hub.Do("status")
	Exec(b, hub.DB, `UPDATE checkpoints SET epoch = s.epoch, seq = 1e15 FROM streams s WHERE name = stream AND stage = ANY ($1)`,
		[]string{factwrite.Name, consensus.Name})
	hub.Start("run", "relay")
	intake := hub.Start("run", "connector", normalize.Name, "--watch", "osv="+feed)
	Eventually(b, "the feed is read", func() bool {
		return Value[bool](b, hub.DB, `SELECT EXISTS (SELECT FROM generations WHERE finished_at IS NOT NULL)`)
	})
	Must(b, pipeline.Await(Context(b), hub.DB, normalize.Name))
	intake.Stop()
}

// drainSlowly times the stage's whole input, from when the first of its workers takes up its share.
func drainSlowly(b *testing.B, hub *hubtest.Hub, stage string, workers, batchEvents int) time.Duration {
	url := slowLink(b, hub.DB, linkDelay)
	for range workers {
		defer hub.Start("run", stage, "--postgres-url", url, "--lease-ttl", "10s", "--batch-events", fmt.Sprint(batchEvents)).Stop()
	}
	partitions := Value[int](b, hub.DB, `SELECT partitions FROM settings`)
	shared := func() bool {
		live, err := lease.Live(b.Context(), hub.DB)
		Must(b, err)
		return workers == len(slices.DeleteFunc(live, func(w lease.Presence) bool { return w.Job != stage || len(w.Partitions) != partitions/workers }))
	}
	Eventually(b, "the workers have joined", shared)
	Must(b, pgx.BeginFunc(b.Context(), hub.DB, func(tx pgx.Tx) error { return pipeline.Rewind(b.Context(), tx, stage, 0) }))
	Eventually(b, "a worker has begun", func() bool {
		return Value[bool](b, hub.DB, `SELECT EXISTS (SELECT FROM leases WHERE job = $1 AND worker IS NOT NULL)`, stage)
	})
	start := time.Now()
	Must(b, pipeline.Await(Context(b), hub.DB, stage))
	return time.Since(start)
}
