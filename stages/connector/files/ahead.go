package files

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/sourcegraph/conc/panics"
	"golang.org/x/sync/semaphore"

	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/stages/connector"
	"github.com/vulnstream/vulnstream/stages/connector/archive"
)

// How far the reading may get ahead of the pass.
const (
	aheadBytes  = 64 << 20
	aheadCopies = 1 << 15
)

// preparedBytes is the largest document that is compressed early. A larger could keep the pass waiting.
const preparedBytes = 1 << 20

// reading is one reading of the paths, under way.
type reading struct {
	items chan *item
	room  *semaphore.Weighted
	// awaited is set once a pass is there to take the items.
	awaited atomic.Bool

	// These are set before items is closed. cut is why the reading ended early.
	cut     error
	digest  canonical.Digest
	skipped int
}

type item struct {
	copy    connector.Copy
	failure error
}

func (i *item) weight() int64 { return int64(min(len(i.copy.Document), aheadBytes)) }

// Start begins to read at once, so that files are unpacked and compressed while a new hub's database
// is made. The result serves one pass. The caller must end ctx when it is done with it.
func (c Connector) Start(ctx context.Context) connector.Connector {
	return started{c, c.start(ctx)}
}

type started struct {
	Connector
	reading *reading
}

// Sync implements connector.Connector.
func (s started) Sync(ctx context.Context, to connector.Sink) error {
	return s.sync(ctx, to, func() *reading { return s.reading })
}

func (c Connector) start(ctx context.Context) *reading {
	r := &reading{items: make(chan *item, aheadCopies), room: semaphore.NewWeighted(aheadBytes)}
	walker := archive.Walker{
		Wants: c.Format.Reads, Progress: c.Progress,
		Skipped: func(string) { r.skipped++ }, Digested: func(d canonical.Digest) { r.digest = d },
	}
	go func() {
		defer close(r.items)
		fault := panics.Try(func() {
			c.read(ctx, walker, func(found connector.Copy, failure error) bool {
				next := &item{found, failure}
				if !r.awaited.Load() && len(found.Document) <= preparedBytes {
					next.copy.Prepare()
				}
				if r.room.Acquire(ctx, next.weight()) != nil {
					return false
				}
				select {
				case r.items <- next:
					return true
				case <-ctx.Done():
					return false
				}
			})
		})
		r.cut = errors.Join(context.Cause(ctx), fault.AsError())
	}()
	return r
}

// fill puts all that is read into the part.
func (r *reading) fill(ctx context.Context, part connector.Part) error {
	r.awaited.Store(true)
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case next, more := <-r.items:
			if !more {
				return r.cut
			}
			if next.failure != nil {
				part.Fail(next.failure)
			} else if err := part.Put(next.copy); err != nil {
				return err
			}
			r.room.Release(next.weight())
		}
	}
}
