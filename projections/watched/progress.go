package watched

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/vulnstream/vulnstream/pipeline/postgres"
	"github.com/vulnstream/vulnstream/schema/scan"
	"github.com/vulnstream/vulnstream/streams"
)

// Stage names the findings stage's checkpoints and leases.
const Stage = "findings"

// Cursor is how far the stage has read a tenant's feed.
type Cursor struct {
	Tenant scan.Tenant
	streams.Position
}

// Agenda is what waits for the worker of some partitions.
type Agenda struct {
	// Watching is set if they have any image, and Due if a whole evaluation is due.
	Watching, Due bool
	// Unsure is set if something was evaluated while the hub had work in flight.
	Unsure bool
	// Unread are the tenants whose feed has moved, and Expired those of whom an exception has ended.
	Unread  []Cursor
	Expired []scan.Tenant
}

// ReadAgenda takes one query, since an idle worker asks again and again.
func ReadAgenda(ctx context.Context, db postgres.DB, partitions []int, now time.Time) (a Agenda, err error) {
	var unread []scan.Tenant
	var epochs []string
	var seqs []uint64
	err = db.QueryRow(ctx, `
		SELECT EXISTS (SELECT FROM watched WHERE partition = ANY ($1)),
		       (SELECT due_at FROM watched WHERE due_at <= now() AND partition = ANY ($1) ORDER BY policy IS NOT NULL, due_at LIMIT 1) IS NOT NULL,
		       EXISTS (SELECT FROM watched WHERE provisional AND partition = ANY ($1)) OR EXISTS (SELECT FROM rechecks WHERE partition = ANY ($1)),
		       ARRAY(SELECT id FROM readers JOIN tenants ON id = tenant WHERE expiry_at <= $2 AND partition = ANY ($1)),
		       array_agg(t.id), array_agg(coalesce(c.epoch, '')), array_agg(coalesce(c.seq, 0))
		FROM tenants t JOIN streams s ON s.name = t.stream LEFT JOIN checkpoints c ON c.stage = $3 AND c.stream = t.stream
		WHERE t.partition = ANY ($1) AND (c.epoch, c.seq) IS DISTINCT FROM (s.epoch, s.head)`, postgres.PlanOnce, partitions, now, Stage,
	).Scan(&a.Watching, &a.Due, &a.Unsure, &a.Expired, &unread, &epochs, &seqs)
	for i, t := range unread {
		a.Unread = append(a.Unread, Cursor{t, streams.Position{Epoch: epochs[i], Seq: seqs[i]}})
	}
	return a, err
}

// Save stores the cursor, and counts the events up to it that were skipped and refused.
func (c Cursor) Save(ctx context.Context, tx pgx.Tx, skipped, refused int) error {
	if err := SaveCheckpoints(ctx, tx, c.Tenant.Stream(), []int{0}, c.Position); err != nil || skipped+refused == 0 {
		return err
	}
	_, err := tx.Exec(ctx, `
		INSERT INTO readers AS old (tenant, skipped, refused) VALUES ($1, $2, $3)
		ON CONFLICT (tenant) DO UPDATE SET skipped = old.skipped + $2, refused = old.refused + $3`, c.Tenant, skipped, refused)
	return err
}

// SetExpiry stores when a tenant's next exception ends. The zero time is never.
func SetExpiry(ctx context.Context, tx pgx.Tx, t scan.Tenant, at time.Time) error {
	_, err := tx.Exec(ctx, `
		INSERT INTO readers (tenant, expiry_at) VALUES ($1, $2) ON CONFLICT (tenant) DO UPDATE SET expiry_at = $2`,
		t, pgtype.Timestamptz{Time: at, Valid: !at.IsZero()})
	return err
}

// SaveCheckpoints stores how far some partitions have followed a stream.
func SaveCheckpoints(ctx context.Context, tx pgx.Tx, stream string, partitions []int, at streams.Position) error {
	_, err := tx.Exec(ctx, `
		INSERT INTO checkpoints (stage, stream, partition, epoch, seq) SELECT $1, $2, unnest($3::integer[]), $4, $5
		ON CONFLICT (stage, stream, partition) DO UPDATE SET epoch = $4, seq = $5`, Stage, stream, partitions, at.Epoch, at.Seq)
	return err
}

// Checkpoint returns how far all those of the partitions that have an image have followed one of the
// hub's streams. It is zero if any never has, or if they are in different epochs.
func Checkpoint(ctx context.Context, db postgres.DB, stream string, partitions []int) (at streams.Position, err error) {
	err = db.QueryRow(ctx, `
		SELECT coalesce(min(epoch), ''), coalesce(min(seq), 0) FROM (
		    SELECT epoch, seq, bool_and(epoch IS NOT NULL) OVER () AND min(epoch) OVER () = max(epoch) OVER () AS agreed
		    FROM unnest($3::integer[]) held (partition) LEFT JOIN (SELECT * FROM checkpoints WHERE stage = $1 AND stream = $2) c USING (partition)
		    WHERE EXISTS (SELECT FROM watched w WHERE w.partition = held.partition)) each
		WHERE agreed`, Stage, stream, partitions).Scan(&at.Epoch, &at.Seq)
	return at, err
}

// Any reports whether the partitions have an image.
func Any(ctx context.Context, db postgres.DB, partitions []int) (found bool, err error) {
	err = db.QueryRow(ctx, `SELECT EXISTS (SELECT FROM watched WHERE partition = ANY ($1))`, partitions).Scan(&found)
	return found, err
}

// Recheck is a product to evaluate again in one partition.
type Recheck struct {
	Partition int
	Product   Product
}

// AddRechecks stores those that are new.
func AddRechecks(ctx context.Context, tx pgx.Tx, all map[Recheck]bool) error {
	if len(all) == 0 {
		return nil
	}
	var partitions []int
	var products []Product
	for r := range all {
		partitions, products = append(partitions, r.Partition), append(products, r.Product)
	}
	_, err := tx.Exec(ctx, `
		INSERT INTO rechecks SELECT * FROM unnest($1::integer[], $2::bigint[]) ORDER BY 1, 2 -- so that writers cannot deadlock
		ON CONFLICT (partition, product) DO UPDATE SET added = DEFAULT`, partitions, products)
	return err
}

// Rechecks returns some of the products to evaluate again, and a mark for DropRechecks.
func Rechecks(ctx context.Context, db postgres.DB, partitions []int, limit int) (products []Product, mark int64, err error) {
	err = db.QueryRow(ctx, `
		SELECT array_agg(DISTINCT product), coalesce(max(added), 0)
		FROM (SELECT * FROM rechecks WHERE partition = ANY ($1) ORDER BY added LIMIT $2) oldest`, partitions, limit).Scan(&products, &mark)
	return products, mark, err
}

// DropRechecks deletes those that came with the mark, unless they have been added again since.
func DropRechecks(ctx context.Context, tx pgx.Tx, partitions []int, mark int64) error {
	_, err := tx.Exec(ctx, `DELETE FROM rechecks WHERE partition = ANY ($1) AND added <= $2`, partitions, mark)
	return err
}
