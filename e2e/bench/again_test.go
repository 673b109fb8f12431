package bench_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	. "github.com/vulnstream/vulnstream/pipeline/pipelinetest"
)

// again times the whole command that ingests the feed once more: as it was, and then
// with a file added, so that every record must be read to be found unchanged.
func (l loaded) again(b *testing.B) {
	hub, added := l.hub(b), filepath.Join(b.TempDir(), "added.json")
	Must(b, os.WriteFile(added, urgentRecord(-1, "1.0.0"), 0o644))
	b.ReportMetric(0, "ns/op")
	for news, unit := range []string{"unchanged", "one-more"} {
		start := time.Now()
		n := hub.Ingest([]string{l.feed, added}[:1+news]...).Records
		took := time.Since(start)
		if n.Unchanged != l.Records || n.New+n.Changed != news {
			b.Fatalf("the same feed gave %+v", n)
		}
		b.ReportMetric(took.Seconds(), unit+"-s")
		b.ReportMetric(100*took.Seconds()/l.took.Seconds(), unit+"-%-of-load")
	}
}
