package bench_test

import (
	"testing"
	"time"
)

// again times the whole command that ingests the unchanged feed once more.
func (l loaded) again(b *testing.B) {
	hub := l.hub(b)
	start := time.Now()
	n := hub.Ingest(l.feed).Records
	took := time.Since(start)
	if n.Unchanged == 0 || n.New+n.Changed > 0 {
		b.Fatalf("the same feed gave %+v", n)
	}
	b.ReportMetric(took.Seconds(), "s")
	b.ReportMetric(100*took.Seconds()/l.took.Seconds(), "%-of-load")
}
