package watch

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/vulnstream/vulnstream/pipeline/outbox"
	"github.com/vulnstream/vulnstream/pipeline/postgres"
	"github.com/vulnstream/vulnstream/projections/tenants"
	"github.com/vulnstream/vulnstream/projections/watched"
	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/match"
	"github.com/vulnstream/vulnstream/schema/sbom"
	"github.com/vulnstream/vulnstream/schema/scan"
	"github.com/vulnstream/vulnstream/streams"
)

// feedPage is how many of a tenant's scans are indexed before the next tenant's.
const feedPage = 4

// readFeed applies a page of a tenant's feed, and then moves its cursor.
func (w *worker) readFeed(ctx context.Context, c watched.Cursor) error {
	var page streams.Page
	err := postgres.Snapshot(ctx, w.Pool, func(tx pgx.Tx) error {
		bounds, err := outbox.Bounds(ctx, tx, c.Tenant.Stream())
		if err == nil {
			page, err = outbox.ReadPage(ctx, tx, streams.State{Bounds: bounds},
				outbox.Request{After: c.Position, Subject: bounds.Stream + ".scanner.>", Events: feedPage, Bytes: streams.MaxLocalEventBytes})
		}
		return err
	})
	var skipped, refused int
	switch {
	case errors.Is(err, streams.ErrEpochChanged), errors.Is(err, streams.ErrBeyondHead), errors.Is(err, streams.ErrGap):
		w.Log.Info("a tenant's feed cannot be read on, so its scans are compared anew", "stream", page.Stream, "because", err)
		page.Next, err = page.Head, w.rebuild(ctx, c.Tenant)
	case err == nil && page.Head == 0: // a new tenant has no scan, unless its feed was lost
		err = w.rebuild(ctx, c.Tenant)
	case err == nil:
		for _, e := range page.Events {
			if e.Version != scan.VersionOf(e.Type) {
				skipped++
			} else if err = w.apply(ctx, c.Tenant, e); errors.Is(err, errRefused) {
				w.Log.Error("an event of a tenant's feed is refused", "stream", e.Stream, "at", e.Position, "error", err)
				refused, err = refused+1, nil
			} else if err != nil {
				break
			}
		}
	}
	if err != nil {
		return err
	}
	if skipped > 0 {
		w.Log.Warn("skipped events of an unknown type or version", "stream", page.Stream, "events", skipped)
	}
	c.Position = streams.Position{Epoch: page.Epoch, Seq: page.Next}
	return w.commit(ctx, func(ctx context.Context, tx pgx.Tx, _ *outbox.Batch) error { return c.Save(ctx, tx, skipped, refused) })
}

var errRefused = errors.New("it fails its checks")

func (w *worker) apply(ctx context.Context, tenant scan.Tenant, e streams.Envelope) error {
	c, err := canonical.Decode[scan.Completed](e.Data) // the other types have some of its fields
	switch {
	case err == nil && e.Type == scan.TypeCompleted:
		err = c.Verify(tenant)
	case err == nil && c.Tenant != tenant:
		err = scan.ErrForeignTenant
	}
	switch {
	case err != nil:
		return errors.Join(errRefused, err)
	case e.Type == scan.TypePolicyChanged:
		return w.step(ctx, func() error { return w.applyPolicy(ctx, tenant) })
	}
	return w.reconcile(ctx, watched.Name{Tenant: tenant, Target: c.Name()})
}

// rebuild brings one tenant in line with its tables, which stand for the events that cannot be read.
// Findings stay as they are until they are evaluated, so only real differences are announced.
func (w *worker) rebuild(ctx context.Context, tenant scan.Tenant) error {
	differing, err := watched.Differing(ctx, w.Pool, tenant)
	for i := 0; i < len(differing) && err == nil; i++ {
		err = w.reconcile(ctx, differing[i])
	}
	if err != nil {
		return err
	}
	return w.step(ctx, func() error {
		if err := w.applyPolicy(ctx, tenant); err != nil {
			return err
		}
		return w.schedule(ctx, watched.OfTenant(tenant), scan.Cause{Kind: scan.ByRecheck})
	})
}

// reconcile indexes a target's current scan, or drops a target that has none. An unchanged generation writes nothing.
func (w *worker) reconcile(ctx context.Context, name watched.Name) error {
	return w.step(ctx, func() error {
		image, err := watched.Find(ctx, w.Pool, name.Tenant, name.Target)
		if err != nil {
			return err
		}
		current, err := tenants.Load(ctx, w.Pool, name.Tenant, name.Target)
		if errors.Is(err, tenants.ErrNoScan) {
			return w.drop(ctx, image)
		} else if err != nil {
			return err
		}
		cause := scan.Cause{Kind: scan.BySubmission, ScanID: current.ScanID}
		if image != nil && image.Generation == current.Generation() {
			if image.Matcher == match.Version {
				return nil
			}
			cause = scan.Cause{Kind: scan.ByRecheck}
		}
		document, err := sbom.Read(current.SBOM)
		if err != nil { // its target goes on showing as pending
			w.Log.Error("a stored SBOM can no longer be read: have it submitted again", "scan", current.ScanID, "error", err)
			return nil
		}
		parts := match.Apart(document.Components)
		return w.commit(ctx, func(ctx context.Context, tx pgx.Tx, _ *outbox.Batch) error {
			return watched.Index(ctx, tx, &current.Completed, parts, cause)
		})
	})
}

// drop resolves the findings of an image, if there is one, and forgets it.
func (w *worker) drop(ctx context.Context, image *watched.Image) error {
	if image == nil {
		return nil
	}
	stored, err := image.Findings(ctx, w.Pool)
	if err != nil {
		return err
	}
	var out ledger
	j := &job{Image: image, stored: stored, causeOf: always(scan.Cause{Kind: scan.ByDeletion})}
	for i := range stored {
		out.end(j, &stored[i], scan.Outcome{Resolution: scan.ScanDeleted})
	}
	return w.record(ctx, &out, func(ctx context.Context, tx pgx.Tx) error { return image.Forget(ctx, tx) })
}

func (w *worker) schedule(ctx context.Context, images watched.Selection, cause scan.Cause) error {
	return w.commit(ctx, func(ctx context.Context, tx pgx.Tx, _ *outbox.Batch) error {
		_, err := images.Schedule(ctx, tx, w.held.Partitions, cause)
		return err
	})
}

// applyPolicy schedules what a tenant's present policy may change, and notes when it next will by itself.
func (w *worker) applyPolicy(ctx context.Context, tenant scan.Tenant) error {
	policies, err := tenants.Policies(ctx, w.Pool, tenant)
	if err != nil {
		return err
	}
	ignores, err := policies[tenant].Ignores()
	if err != nil {
		return err
	}
	next := scan.NextExpiry(ignores, w.Now())
	return w.commit(ctx, func(ctx context.Context, tx pgx.Tx, _ *outbox.Batch) error {
		if _, err := watched.UnderOldPolicy(tenant).Schedule(ctx, tx, w.held.Partitions, scan.Cause{Kind: scan.ByPolicy}); err != nil {
			return err
		}
		// An exception may have ended since an evaluation under this very policy, so these are always looked at.
		if _, err := watched.WithExceptions(tenant).Schedule(ctx, tx, w.held.Partitions, scan.Cause{Kind: scan.ByExpiry}); err != nil {
			return err
		}
		return watched.SetExpiry(ctx, tx, tenant, next)
	})
}
