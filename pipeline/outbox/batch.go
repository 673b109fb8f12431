// Package outbox stores events in the transaction that causes them. It is the
// durable copy of every stream: gapless, and in commit order.
package outbox

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/jackc/pgx/v5"

	"github.com/vulnstream/vulnstream/pipeline/packed"
	"github.com/vulnstream/vulnstream/streams"
)

// rowBytes is the uncompressed size at which a run of events becomes a row.
const rowBytes = 1 << 20

// bufferBytes holds the longest run.
const bufferBytes = 2 * rowBytes

var buffers = sync.Pool{New: func() any { return new([bufferBytes]byte) }}

// Batch collects the events of one transaction. The zero value is ready to use.
type Batch struct {
	runs map[string][]run
	err  error
}

type run struct {
	events int
	frames []byte
	packed bool
}

// Append adds copies of events to the end of a stream. An event that JetStream would
// refuse, and that would so block its stream for ever, makes Flush fail.
func (b *Batch) Append(s streams.Stream, events ...streams.Event) {
	for _, e := range events {
		b.add(s, e)
	}
}

func (b *Batch) add(s streams.Stream, e streams.Event) {
	if err := s.Admits(e); err != nil {
		b.err = err
		return
	}
	if b.runs == nil {
		b.runs = map[string][]run{}
	}
	runs := b.runs[s.Name]
	if len(runs) == 0 || runs[len(runs)-1].packed {
		var next run
		if !s.Local { // one transaction may write a little to thousands of those
			next.frames = buffers.Get().(*[bufferBytes]byte)[:0]
		}
		runs = append(runs, next)
		b.runs[s.Name] = runs
	}
	last := &runs[len(runs)-1]
	last.events++
	last.frames = appendFrame(last.frames, e)
	if len(last.frames) >= rowBytes {
		last.pack()
	}
}

// Take moves another batch's events to the end of their streams. So a stage can
// encode and compress its events before its transaction opens.
func (b *Batch) Take(other *Batch) {
	if b.runs == nil {
		b.runs = map[string][]run{}
	}
	for name, runs := range other.runs {
		b.runs[name] = append(b.runs[name], runs...)
	}
	b.err, *other = cmp.Or(b.err, other.err), Batch{}
}

func (r *run) pack() {
	if !r.packed {
		buffer := r.frames
		if r.frames, r.packed = packed.Pack(buffer), true; cap(buffer) == bufferBytes {
			buffers.Put((*[bufferBytes]byte)(buffer[:bufferBytes]))
		}
	}
}

// Flush writes the batch, and returns the names of the streams that will grow
// when tx commits.
func (b *Batch) Flush(ctx context.Context, tx pgx.Tx) ([]string, error) {
	if b.err != nil || len(b.runs) == 0 {
		return nil, b.err
	}
	// Counters are locked in the order of insertion, so every writer uses the same.
	names := slices.Sorted(maps.Keys(b.runs))
	var inserts pgx.Batch
	for _, name := range names {
		for _, r := range b.runs[name] {
			r.pack()
			inserts.Queue(`INSERT INTO outbox (stream, events, payload) VALUES ($1, $2, $3)`, name, r.events, r.frames)
		}
	}
	if err := tx.SendBatch(ctx, &inserts).Close(); err != nil {
		return nil, fmt.Errorf("append to the outbox: %w", err)
	}
	return names, nil
}
