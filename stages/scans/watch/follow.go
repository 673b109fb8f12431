package watch

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/sourcegraph/conc/pool"

	"github.com/vulnstream/vulnstream/pipeline/outbox"
	"github.com/vulnstream/vulnstream/projections/watched"
	"github.com/vulnstream/vulnstream/schema/scan"
	"github.com/vulnstream/vulnstream/stages/scans"
	"github.com/vulnstream/vulnstream/streams"
	"github.com/vulnstream/vulnstream/streams/subscriber"
)

// follow applies one of the hub's streams until ctx ends.
func (w *worker) follow(ctx context.Context, stream streams.Stream) error {
	at, err := watched.Checkpoint(ctx, w.Pool, stream.Name, w.held.Partitions)
	if err != nil {
		return err
	}
	s := subscriber.Subscription{Hub: w.Hub, Stream: stream, NATS: w.NATS, FromHead: true, Log: w.Log}
	return fmt.Errorf("follow %s: %w", stream.Name, s.Run(ctx, subscriber.Checkpoint{Position: at, Whole: at.Epoch != ""}, follower{w, stream}))
}

// follower is the subscriber.Handler of one stream.
type follower struct {
	*worker
	stream streams.Stream
}

// Reset has every image compared with the hub. No finding is dropped, so a rebuild announces nothing.
func (f follower) Reset(ctx context.Context, to subscriber.Checkpoint) error {
	return f.step(ctx, func() error { return f.advance(ctx, to, &news{everything: true}) })
}

func (f follower) Apply(ctx context.Context, batch subscriber.Batch) error {
	n := newsOf(batch.Events)
	n.everything = n.everything || batch.Skipped > 0 // what it could not read may have been anything
	return f.step(ctx, func() error {
		if err := f.touch(ctx, n); err != nil {
			return err
		}
		return f.advance(ctx, batch.Checkpoint, n)
	})
}

// advance moves the checkpoints, and schedules the whole evaluations that the news calls for.
func (f follower) advance(ctx context.Context, to subscriber.Checkpoint, n *news) error {
	var scheduled int64
	err := f.commit(ctx, func(ctx context.Context, tx pgx.Tx, _ *outbox.Batch) (err error) {
		if n.everything {
			scheduled, err = watched.Every.Schedule(ctx, tx, f.held.Partitions, scan.Cause{Kind: scan.ByRecheck})
		} else if len(n.osvRecords) > 0 {
			scheduled, err = watched.WithVEXOn(n.osvRecords).Schedule(ctx, tx, f.held.Partitions, n.cause(nil))
		}
		if err != nil {
			return err
		}
		return watched.SaveCheckpoints(ctx, tx, f.stream.Name, f.held.Partitions, to.Position)
	})
	if scheduled > 0 {
		scans.Ring(f.Worker)
	}
	return err
}

// chunkPlaces is about how many components go in one match and one transaction.
// Chunks have no image in common, so chunksAtATime of them overlap their waits for the hub and the database.
const (
	chunkPlaces   = 1000
	chunksAtATime = 3
)

// touch evaluates the components on which the news may bear.
func (w *worker) touch(ctx context.Context, n *news) error {
	touched := map[int64][]int64{}
	add := func(p watched.Place) { touched[p.Image] = append(touched[p.Image], p.Component) }
	if len(n.products) > 0 {
		if err := watched.EachOnProducts(ctx, w.Pool, w.held.Partitions, slices.Collect(maps.Keys(n.products)), add); err != nil {
			return err
		}
	}
	if len(n.names) > 0 {
		if err := watched.EachWithNames(ctx, w.Pool, w.held.Partitions, slices.Collect(maps.Keys(n.names)), add); err != nil {
			return err
		}
	}
	for image, components := range touched {
		slices.Sort(components)
		touched[image] = slices.Compact(components)
	}
	chunks := pool.New().WithContext(ctx).WithCancelOnError().WithFirstError().WithMaxGoroutines(chunksAtATime)
	for images := slices.Sorted(maps.Keys(touched)); len(images) > 0; {
		count := 0
		for places := 0; count < len(images) && places < chunkPlaces; count++ {
			places += len(touched[images[count]])
		}
		chunk := images[:count]
		chunks.Go(func(ctx context.Context) error { return w.evaluateTouched(ctx, chunk, touched, n) })
		images = images[count:]
	}
	return chunks.Wait()
}

func (w *worker) evaluateTouched(ctx context.Context, ids []int64, touched map[int64][]int64, n *news) error {
	images, err := watched.Images(ctx, w.Pool, ids)
	if err != nil {
		return err
	}
	var places []watched.Place
	var jobs []*job
	byID := make(map[int64]*job, len(images))
	for _, image := range images {
		if image.Policy == nil {
			continue // its first evaluation is still to come, and will see the news
		}
		j := &job{Image: image, causeOf: n.cause}
		jobs, byID[image.ID] = append(jobs, j), j
		for _, component := range touched[image.ID] {
			if component == watched.WholeImage {
				j.Enclosed, j.spreads = true, true
			} else {
				places = append(places, watched.Place{Image: image.ID, Component: component})
			}
		}
	}
	components, err := watched.ComponentsAt(ctx, w.Pool, places)
	if err != nil {
		return err
	}
	for _, c := range components {
		byID[c.Image].components = append(byID[c.Image].components, c)
	}
	stored, err := watched.FindingsAt(ctx, w.Pool, places)
	if err != nil {
		return err
	}
	for _, f := range stored {
		byID[f.Image].stored = append(byID[f.Image].stored, f)
	}
	return w.evaluate(ctx, jobs)
}

// recheckProducts bounds one step of rechecking.
const recheckProducts = 1000

// recheck evaluates again what was evaluated while the hub had work in flight. A match reads facts,
// which are ahead of the consensus, and consensus says nothing of a change that is undone before it is reached.
func (w *worker) recheck(ctx context.Context) error {
	products, mark, err := watched.Rechecks(ctx, w.Pool, w.held.Partitions, recheckProducts)
	if err != nil {
		return err
	}
	n := &news{products: map[watched.Product]bool{}, recheck: true}
	for _, p := range products {
		n.products[p] = true
	}
	if err := w.touch(ctx, n); err != nil {
		return err
	}
	defer scans.Ring(w.Worker)
	return w.commit(ctx, func(ctx context.Context, tx pgx.Tx, _ *outbox.Batch) error {
		if _, err := watched.Provisional.Schedule(ctx, tx, w.held.Partitions, n.cause(nil)); err != nil {
			return err
		}
		return watched.DropRechecks(ctx, tx, w.held.Partitions, mark)
	})
}
