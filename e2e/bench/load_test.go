package bench_test

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/vulnstream/vulnstream/e2e/internal/hubtest"
	"github.com/vulnstream/vulnstream/pipeline"
	"github.com/vulnstream/vulnstream/pipeline/lease"
	. "github.com/vulnstream/vulnstream/pipeline/pipelinetest"
	"github.com/vulnstream/vulnstream/pipeline/relay"
	"github.com/vulnstream/vulnstream/streams/topology"
)

// largeFacts is the size above which a load prunes as it goes, and so leaves no events to make a floor of.
const largeFacts = 3_000_000

// cost is what a load, or another command, took.
type cost struct {
	took    time.Duration
	peakMiB int
	printed []byte
}

// load takes the files to lag 0, from an empty folder.
func (l loaded) load(b *testing.B) cost {
	if l.Facts > largeFacts {
		return l.loadPruning(b)
	}
	return untilSummary(b, l.hub(b).Command("ingest", "osv", l.feed))
}

// untilSummary times a command until it prints its result, as ingest does at lag 0. It then only stops its servers.
func untilSummary(b *testing.B, cmd *exec.Cmd) cost {
	var log bytes.Buffer
	cmd.Stderr = &log
	summary, err := cmd.StdoutPipe()
	Must(b, err)
	start := time.Now()
	Must(b, cmd.Start())
	printed := bufio.NewReader(summary)
	_, err = printed.Peek(1)
	took := time.Since(start)
	result, unread := io.ReadAll(printed)
	if err := errors.Join(err, unread, cmd.Wait()); err != nil {
		b.Fatalf("%v: %s", err, &log)
	}
	return cost{took: took, peakMiB: hubtest.PeakMiB(cmd), printed: result}
}

// loadPruning has a running hub read the files, since only that prunes.
func (l loaded) loadPruning(b *testing.B) cost {
	start := time.Now()
	up := l.hub(b).Serve("up", "--nats-listen=127.0.0.1:0", "--publish-every=0", "--keep-events=0", "--watch=osv="+l.feed, "--watch-every=24h").Process
	db, release := openPrivate(b, l.data)
	defer release()
	for tick := time.Tick(250 * time.Millisecond); ; <-tick {
		if up.Ended() {
			b.Fatal("the hub ended during the load")
		}
		if Value[bool](b, db, `SELECT EXISTS (SELECT FROM generations WHERE state <> 'running')`) {
			lags, err := pipeline.Lags(b.Context(), db)
			if Must(b, err); !slices.ContainsFunc(lags, func(lag pipeline.Lag) bool { return lag.Events > 0 }) {
				break
			}
		}
	}
	l.awaitRelays(b, db)
	took := time.Since(start)
	up.Stop()
	return cost{took: took, peakMiB: up.PeakMiB()}
}

// awaitRelays returns once JetStream holds every event. No stage's lag shows that of the last streams.
func (l loaded) awaitRelays(b *testing.B, db *pgxpool.Pool) {
	bus, stop := startBus(b, l.data)
	defer stop()
	for _, s := range topology.All() {
		Must(b, relay.Await(b.Context(), pipeline.Runner{Worker: lease.Worker{Pool: db}, Bus: bus}, s))
	}
}

// report checks that the hub holds the workload, and says what that took.
func (l loaded) report(b *testing.B, first cost) {
	db := privateDatabase(b, l.data)
	if facts := Value[int](b, db, `SELECT count(*) FROM facts`); facts != l.Facts {
		b.Fatalf("the hub has %d facts, and the workload %d", facts, l.Facts)
	}
	b.ReportMetric(Value[float64](b, db, `SELECT count(*) FROM linksets`), "linksets")
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(first.took.Seconds(), "s")
	b.ReportMetric(float64(l.Facts)/first.took.Seconds(), "facts/s")
	b.ReportMetric(float64(first.peakMiB), "peak-MiB")
}
