package webhook

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/vulnstream/vulnstream/pipeline/outbox"
	"github.com/vulnstream/vulnstream/pipeline/postgres"
	"github.com/vulnstream/vulnstream/projections/webhooks"
	"github.com/vulnstream/vulnstream/schema/text"
)

const (
	// saveEvery bounds what a crash has sent again, and how long a worker that has lost its lease goes on sending.
	saveEvery = time.Second
	// saveTime is how long a commit may outlast its delivery, so that an orderly stop repeats only the request in flight.
	saveTime = 2 * time.Second
)

// deliver sends one page of a webhook's events, up to the first that fails.
func (w *worker) deliver(ctx context.Context, id string) error {
	var p page
	if err := w.withDatabase(ctx, func() error {
		return postgres.Snapshot(ctx, w.Pool, func(tx pgx.Tx) (err error) { p, err = readPage(ctx, tx, id); return err })
	}); err != nil {
		return err
	}
	if p.gap {
		w.Log.Warn("events have left a tenant's feed before a webhook was sent them", "webhook", id, "from", p.Cursor.Position)
	}
	progress, saved := webhooks.Progress{Gap: p.gap}, time.Now()
	for _, next := range p.steps {
		if time.Since(saved) >= saveEvery {
			if err := w.save(ctx, p.Hook, progress, nil); err != nil {
				return err
			}
			progress, saved = webhooks.Progress{}, time.Now()
		}
		if next.body != nil {
			if failure := w.sender.send(ctx, p.Hook, next.message); failure != nil {
				if ctx.Err() != nil { // no fault of the target's
					failure = nil
				}
				return w.save(ctx, p.Hook, progress, failure)
			}
			progress.Delivered = true
		}
		p.Cursor = next.to
	}
	return w.save(ctx, p.Hook, progress, nil)
}

// save commits the cursor under the fence, with any failure of the event after it.
func (w *worker) save(delivery context.Context, h webhooks.Hook, progress webhooks.Progress, failure error) error {
	ctx, cancel := context.WithCancel(context.WithoutCancel(delivery))
	defer cancel()
	defer context.AfterFunc(delivery, func() { time.AfterFunc(saveTime, cancel) })()
	return w.withDatabase(ctx, func() error {
		return w.Commit(ctx, w.held, func(ctx context.Context, tx pgx.Tx, _ *outbox.Batch) error {
			if err := h.Save(ctx, tx, progress); err != nil || failure == nil {
				return err
			}
			return w.backOff(ctx, tx, h, failure)
		})
	})
}

func (w *worker) backOff(ctx context.Context, tx pgx.Tx, h webhooks.Hook, failure error) error {
	failures, over, err := h.Fail(ctx, tx, w.sender.reason(failure))
	switch {
	case err != nil:
		return err
	case failures >= w.Retries.Tries && over >= w.Retries.Over:
		w.Log.Warn("a webhook that keeps failing is disabled", "webhook", h.ID, "tries", failures, "error", text.Line(failure.Error()))
		return h.Disable(ctx, tx)
	case failures == 1:
		w.Log.Info("a webhook has failed, and will be tried again", "webhook", h.ID, "error", text.Line(failure.Error()))
	}
	return h.Postpone(ctx, tx, w.Retries.pause(failures))
}
