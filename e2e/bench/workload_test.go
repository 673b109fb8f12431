package bench_test

import (
	"flag"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/vulnstream/vulnstream/e2e/bench/workload"
	"github.com/vulnstream/vulnstream/e2e/internal/hubtest"
	. "github.com/vulnstream/vulnstream/pipeline/pipelinetest"
	"github.com/vulnstream/vulnstream/pipeline/postgres/private"
	"github.com/vulnstream/vulnstream/schema/corpustest"
)

var (
	workloadFacts = flag.Int("facts", 1_000_000, "the size of the generated workload")
	workloadSeed  = flag.Uint64("seed", 1, "the seed of the generated workload")
	keptFolder    = flag.String("keep", "", "leave the workload's files and its hub in this folder, which must be new")
)

// loaded is a hub that holds the generated workload. No process has it open.
type loaded struct {
	// feed is the folder of the workload's files, and data the hub's.
	feed, data string
	workload.Shape
	// took is how long the load was from the files to lag 0.
	took time.Duration
}

// hub returns the means to run commands on it, however long they take.
func (l loaded) hub(b *testing.B) *hubtest.Hub {
	forgetPeak(b)
	hub := hubtest.Embedded(b, l.data)
	hub.Patience = 24 * time.Hour
	return hub
}

// forgetPeak resets this process's peak memory, which Linux counts towards that of any command that it starts.
func forgetPeak(b *testing.B) {
	if debug.FreeOSMemory(); runtime.GOOS == "linux" {
		Must(b, os.WriteFile("/proc/self/clear_refs", []byte("5"), 0))
	}
}

// openPrivate connects to the PostgreSQL in a data folder, which runs until it is released.
func openPrivate(b *testing.B, data string) (db *pgxpool.Pool, release func()) {
	cluster, err := private.Open(b.Context(), filepath.Join(data, "postgres"), nil)
	Must(b, err)
	db = Connect(b, cluster.URL("vulnstream"))
	return db, func() { db.Close(); Must(b, cluster.Close()) }
}

// privateDatabase is openPrivate until the benchmark ends.
func privateDatabase(b *testing.B, data string) *pgxpool.Pool {
	db, release := openPrivate(b, data)
	b.Cleanup(release)
	return db
}

// BenchmarkWorkload generates a workload, loads it, and measures the hub that results.
// The load is made once, whatever -benchtime and -bench say of its parts.
func BenchmarkWorkload(b *testing.B) {
	sources := []string{corpustest.Path(b, "osv"), corpustest.Path(b, "osv-publishers", "almalinux")}
	folder := *keptFolder
	if folder == "" {
		folder = b.TempDir()
	}
	l := loaded{feed: filepath.Join(folder, "feed"), data: filepath.Join(folder, "hub")}
	Must(b, os.MkdirAll(folder, 0o755))
	Must(b, os.Mkdir(l.feed, 0o755))
	var err error
	l.Shape, err = workload.Write(b.Context(), l.feed, sources, *workloadSeed, *workloadFacts)
	Must(b, err)
	b.Logf("%+v", l.Shape)

	forgetPeak(b) // it takes a while now, and the load is timed
	first := l.load(b)
	l.took = first.took

	b.Run("load", func(b *testing.B) { l.report(b, first) })
	b.Run("size", l.size)
	b.Run("floor", l.floor) // before anything else is observed
	b.Run("again", l.again)
	for _, source := range []string{"kev", "epss"} { // every answer looks these up
		l.hub(b).Do("ingest", source, corpustest.Path(b, source))
	}
	b.Run("lookups", l.lookups)
	b.Run("match", l.match)
	b.Run("idle", l.idle)
	b.Run("publish", l.publish)
	b.Run("latency", l.latency) // it adds to the hub
	b.Run("rebuild", l.rebuild) // last
}
