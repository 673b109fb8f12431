package bench_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	. "github.com/vulnstream/vulnstream/pipeline/pipelinetest"
	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/event"
)

// timed runs a command as the load is run, and reports its time and memory.
func timed[T any](b *testing.B, l loaded, command string) (result T, took time.Duration) {
	out := untilSummary(b, l.hub(b).Command(command, "--json"))
	result, err := canonical.Decode[T](out.printed)
	Must(b, err)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(out.took.Seconds(), "s")
	b.ReportMetric(float64(out.peakMiB), "peak-MiB")
	return result, out.took
}

// publish writes every section.
func (l loaded) publish(b *testing.B) {
	folder := filepath.Join(l.data, "corpus")
	Must(b, os.RemoveAll(folder)) // or sections would be reused
	published, took := timed[event.Corpus](b, l, "publish")
	if stored := Value[int](b, privateDatabase(b, l.data), `SELECT count(*) FROM facts`); published.Facts != stored {
		b.Fatalf("the corpus has %d facts, and the hub %d", published.Facts, stored)
	}
	b.ReportMetric(float64(published.Facts)/took.Seconds(), "facts/s")
	b.ReportMetric(float64(folderSize(b, folder)), "corpus-B")
}

// rebuild must be the last part, since it leaves every stream in a new epoch.
func (l loaded) rebuild(b *testing.B) {
	digests, took := timed[struct {
		Before canonical.Digest `json:"before"`
		After  canonical.Digest `json:"after"`
	}](b, l, "rebuild")
	if digests.Before.IsZero() || digests.Before != digests.After {
		b.Fatalf("the digest was %s, and is %s", digests.Before, digests.After)
	}
	b.ReportMetric(took.Seconds()/l.took.Seconds(), "x-load")
}
