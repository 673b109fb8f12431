package watched

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/scan"
)

// Selection picks images of some partitions by a condition on the table.
type Selection struct {
	condition string
	argument  []string
}

// The selections that take no argument.
var (
	Every       = Selection{condition: `true`}
	Provisional = Selection{condition: `provisional`}
)

// OfTenant picks a tenant's images.
func OfTenant(t scan.Tenant) Selection { return Selection{`tenant = ANY ($3)`, []string{string(t)}} }

// UnderOldPolicy picks a tenant's images that were last evaluated under another policy.
func UnderOldPolicy(t scan.Tenant) Selection {
	return Selection{`tenant = ANY ($3) AND policy <> (SELECT revision FROM policies p WHERE p.tenant = w.tenant)`, []string{string(t)}}
}

// WithExceptions picks a tenant's images in which an exception holds.
func WithExceptions(t scan.Tenant) Selection {
	return Selection{`tenant = ANY ($3) AND EXISTS (SELECT FROM findings WHERE watched = w.id AND standing = 'excepted')`, []string{string(t)}}
}

// WithVEXOn picks the images of the tenants whose VEX speaks of one of the names.
func WithVEXOn(names []string) Selection {
	return Selection{`tenant IN (SELECT tenant FROM policies WHERE names && $3)`, names}
}

// Schedule makes a whole evaluation of the images due, and counts them. One that is due already keeps its place and its cause.
func (s Selection) Schedule(ctx context.Context, tx pgx.Tx, partitions []int, cause scan.Cause) (int64, error) {
	tag, err := tx.Exec(ctx, `
		UPDATE watched w SET due_at = now(), cause = coalesce(cause, $2)
		WHERE partition = ANY ($1) AND (due_at IS NULL OR due_at > now()) AND cardinality(coalesce($3, '{}'::text[])) >= 0 AND `+s.condition,
		partitions, canonical.Encode(cause), s.argument)
	return tag.RowsAffected(), err
}

// Schedule is Selection.Schedule for one image.
func (i *Image) Schedule(ctx context.Context, tx pgx.Tx, cause scan.Cause) error {
	_, err := tx.Exec(ctx, `UPDATE watched SET due_at = least(due_at, now()), cause = coalesce(cause, $2) WHERE id = $1`, i.ID, canonical.Encode(cause))
	return err
}

// Evaluated notes a whole evaluation.
func (i *Image) Evaluated(ctx context.Context, tx pgx.Tx, policy int64, enclosed, provisional bool, uncovered int) error {
	_, err := tx.Exec(ctx, `
		UPDATE watched SET policy = $2, enclosed = $3, provisional = $4, uncovered = $5, problem = '', due_at = NULL, cause = NULL WHERE id = $1`,
		i.ID, policy, enclosed, provisional, uncovered)
	return err
}

// Failed notes why an image cannot be evaluated, and has it tried again whole in some minutes.
func (i *Image) Failed(ctx context.Context, tx pgx.Tx, problem string, cause scan.Cause) error {
	_, err := tx.Exec(ctx, `UPDATE watched SET problem = $2, due_at = now() + '5 minutes', cause = coalesce(cause, $3) WHERE id = $1`,
		i.ID, problem, canonical.Encode(cause))
	return err
}
