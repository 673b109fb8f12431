package publication

import (
	"context"
	"time"

	"github.com/vulnstream/vulnstream/pipeline"
	"github.com/vulnstream/vulnstream/projections/catalogue"
	"github.com/vulnstream/vulnstream/streams"
)

// inspectEvery is how often an idle stage checks its files, its key and the age of its corpus.
const inspectEvery = 2 * time.Second

// lookout spares an idle handler most of its calls. Between inspections it only asks whether anyone is waiting.
type lookout struct {
	Handler
	inspected time.Time
}

// Prepare implements pipeline.Handler.
func (l *lookout) Prepare(ctx context.Context, batch []streams.Event) (pipeline.Apply, error) {
	every := inspectEvery
	if l.Interval > 0 {
		every = min(every, l.Interval)
	}
	if len(batch) == 0 && time.Since(l.inspected) < every {
		if pending, err := catalogue.Pending(ctx, l.Pool); err != nil || !pending {
			return nil, err
		}
	}
	apply, err := l.Handler.Prepare(ctx, batch)
	// What has just happened may make a corpus due at the next look.
	if l.inspected = (time.Time{}); err == nil && apply == nil && len(batch) == 0 {
		l.inspected = time.Now()
	}
	return apply, err
}
