package watched

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/vulnstream/vulnstream/pipeline/postgres"
	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/scan"
	"github.com/vulnstream/vulnstream/streams"
)

// FeedCheckpoint returns how far the stage has read a tenant's stream, which is zero if it never has.
func FeedCheckpoint(ctx context.Context, db postgres.DB, stream string) (at streams.Position, err error) {
	err = db.QueryRow(ctx, `SELECT coalesce(min(epoch), ''), coalesce(min(seq), 0) FROM checkpoints WHERE stage = $1 AND stream = $2`, Stage, stream).
		Scan(&at.Epoch, &at.Seq)
	return at, err
}

// Settled reports whether the stage has read a tenant's feed up to head, and owes none of its images a whole evaluation.
func Settled(ctx context.Context, db postgres.DB, t scan.Tenant, head streams.Position) (settled bool, err error) {
	if at, err := FeedCheckpoint(ctx, db, t.Stream()); err != nil || at != head {
		return false, err
	}
	err = db.QueryRow(ctx, `SELECT count(*) = 0 AND NOT `+expired+` FROM watched WHERE tenant = $1 AND (due_at IS NOT NULL OR provisional)`, t).Scan(&settled)
	return settled, err
}

// Announced is a finding that the feed has opened and not resolved.
type Announced struct {
	Target scan.Target
	Finding
}

// AnnouncedAfter returns a tenant's, after a target's name and a key and in that order, since no change
// of a finding moves either. A deleted scan's are among them until the stage resolves them: if the scan
// comes back first, no event will ever tell of them again.
func AnnouncedAfter(ctx context.Context, db postgres.DB, t scan.Tenant, target string, key canonical.Digest, limit int) ([]Announced, error) {
	bodies := Bodies{}
	return postgres.Select(ctx, db, func(row pgx.CollectableRow) (a Announced, err error) {
		a.Finding, err = bodies.scan(row, &a.Target.Image, &a.Target.Project)
		return a, err
	}, `
		SELECT `+findingColumns+`, image, coalesce(nullif(target, image), '')
		FROM (SELECT id, image, target FROM watched WHERE tenant = $1 AND target >= $2 ORDER BY target) w,
		     LATERAL (SELECT * FROM findings WHERE watched = w.id AND standing = 'open' AND (target > $2 OR key > $3) ORDER BY key LIMIT $4) f
		ORDER BY target, key LIMIT $4`, t, target, key[:], limit)
}
