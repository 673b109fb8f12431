// Package bench_test measures the real binary on real advisories.
package bench_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/vulnstream/vulnstream/e2e/internal/hubtest"
	. "github.com/vulnstream/vulnstream/pipeline/pipelinetest"
	"github.com/vulnstream/vulnstream/pipeline/postgres/private"
	"github.com/vulnstream/vulnstream/schema/corpustest"
)

func TestMain(m *testing.M) { os.Exit(hubtest.Run(m)) }

func fiveZips(b *testing.B) []string {
	args := []string{"ingest", "osv"}
	for _, ecosystem := range []string{"Go", "Maven", "PyPI", "RubyGems", "npm"} {
		args = append(args, corpustest.Path(b, "osv", ecosystem, "all.zip"))
	}
	return args
}

// BenchmarkFirstLoad times the whole command on an empty folder: it creates the
// cluster, starts both servers, projects every record and stops them again.
// projected-s ends at the summary, when facts and linksets are current.
func BenchmarkFirstLoad(b *testing.B) {
	args := fiveZips(b)
	var hub *hubtest.Hub
	var peaks []int
	var projected time.Duration
	for b.Loop() {
		hub = hubtest.Embedded(b, b.TempDir())
		first := untilSummary(b, hub.Command(args...))
		projected, peaks = projected+first.took, append(peaks, first.peakMiB)
	}
	b.ReportMetric(projected.Seconds()/float64(len(peaks)), "projected-s")
	b.ReportMetric(float64(slices.Max(peaks)), "peak-MiB")

	cluster, err := private.Open(b.Context(), filepath.Join(hub.Data, "postgres"), nil)
	Must(b, err)
	b.Cleanup(func() { Must(b, cluster.Close()) })
	db := Connect(b, cluster.URL("vulnstream"))
	facts := Value[float64](b, db, `SELECT count(*) FROM facts`)
	b.ReportMetric(facts, "facts")
	b.ReportMetric(Value[float64](b, db, `SELECT pg_total_relation_size('facts') + pg_total_relation_size('linksets')`)/facts, "B/fact")
	b.ReportMetric(Value[float64](b, db, `SELECT pg_total_relation_size('documents')`)/(1<<20), "originals-MiB")
	b.ReportMetric(Value[float64](b, db, `SELECT pg_database_size(current_database())`)/(1<<20), "database-MiB")
}

// BenchmarkLoaded times whole commands on a hub that holds the five zips, with no hub running.
func BenchmarkLoaded(b *testing.B) {
	args := fiveZips(b)
	hub := hubtest.Embedded(b, b.TempDir())
	hub.Do(args...)
	for _, command := range [][]string{
		args, {"match", "pkg:npm/lodash@4.17.20"}, {"digest", "--history"}, {"verify"}, {"publish"}, {"replay"}, {"rebuild"},
	} {
		b.Run(command[0], func(b *testing.B) {
			for b.Loop() {
				Must(b, hub.Command(command...).Run())
			}
		})
	}
}
