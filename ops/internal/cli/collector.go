package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// comfortableBytes is the memory that the process may use before it collects more eagerly.
const comfortableBytes = 416 << 20

// tuneCollector trades some memory for speed: batches make much short-lived
// garbage over a small live heap. GOGC and GOMEMLIMIT still have the last word.
func tuneCollector() {
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetGCPercent(300)
		keepHeadroom(struct{}{})
	}
}

// keepHeadroom runs after each collection, and keeps the limit above the live
// heap. Under a fixed limit a huge document would make the collector thrash.
func keepHeadroom(struct{}) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetMemoryLimit(max(comfortableBytes, int64(live[0].Value.Uint64())*9/8+48<<20))
	runtime.AddCleanup(new(*byte), keepHeadroom, struct{}{})
}
