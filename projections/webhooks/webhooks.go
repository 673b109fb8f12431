// Package webhooks holds tenants' webhooks, and how far each has come on its tenant's feed.
// Whoever writes both locks the webhook's row before its checkpoint.
package webhooks

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/vulnstream/vulnstream/pipeline/postgres"
	"github.com/vulnstream/vulnstream/projections/column"
	"github.com/vulnstream/vulnstream/schema/scan"
)

// The refusals. Another tenant's webhook is as unknown as one that never was.
var (
	ErrUnknown = errors.New("you have no webhook with that id")
	ErrExists  = errors.New("you already have a webhook with that URL: for a new secret, delete it first")
	ErrTooMany = fmt.Errorf("a tenant may have %d webhooks: delete one", scan.MaxWebhooks)
)

// stage names the checkpoint of the webhook with that id.
func stage(id string) string { return "webhook/" + id }

// withCursors joins each webhook (w) to its tenant (t), its feed (s) and its cursor (at).
const withCursors = `
	FROM webhooks w JOIN tenants t ON t.id = w.tenant JOIN streams s ON s.name = t.stream
	LEFT JOIN checkpoints c ON c.stage = 'webhook/' || w.id COLLATE "default" AND c.stream = t.stream,
	LATERAL (SELECT coalesce(c.epoch, '') AS epoch, coalesce(c.seq, w.start_seq) AS seq) at `

// Add stores a webhook whose cursor is at the head of its feed. The tenant must have its row.
func Add(ctx context.Context, tx pgx.Tx, t scan.Tenant, id, url string, secret []byte) error {
	if _, err := tx.Exec(ctx, `SELECT FROM tenants WHERE id = $1 FOR NO KEY UPDATE`, t); err != nil {
		return err
	}
	var held, same int
	switch err := tx.QueryRow(ctx, `SELECT count(*), count(*) FILTER (WHERE url = $2) FROM webhooks WHERE tenant = $1`, t, url).Scan(&held, &same); {
	case err != nil:
		return err
	case same > 0:
		return ErrExists
	case held >= scan.MaxWebhooks:
		return ErrTooMany
	}
	_, err := tx.Exec(ctx, `
		WITH added AS (
		    INSERT INTO webhooks (id, tenant, url, secret, start_seq, passed_at)
		    SELECT $1, $2, $3, $4, head, (SELECT committed_at FROM outbox WHERE stream = name AND last_seq = head) FROM streams WHERE name = $5)
		INSERT INTO checkpoints (stage, stream, partition, epoch, seq) SELECT $6, name, 0, epoch, head FROM streams WHERE name = $5`,
		id, t, url, secret, t.Stream(), stage(id))
	return err
}

// Delete removes a webhook and its cursor.
func Delete(ctx context.Context, tx pgx.Tx, t scan.Tenant, id string) error {
	if err := change(ctx, tx, `DELETE FROM webhooks WHERE tenant = $1 AND id = $2`, t, id); err != nil {
		return err
	}
	return dropCursor(ctx, tx, id)
}

// Resume makes a webhook due now, with no failure to its name. A disabled one gets its cursor back, in no epoch, so that it is checked.
func Resume(ctx context.Context, tx pgx.Tx, t scan.Tenant, id string) error {
	if err := change(ctx, tx, `UPDATE webhooks SET `+noFailures+` WHERE tenant = $1 AND id = $2`, t, id); err != nil {
		return err
	}
	_, err := tx.Exec(ctx, `
		INSERT INTO checkpoints (stage, stream, partition, seq) SELECT $2, $3, 0, start_seq FROM webhooks WHERE id = $1
		ON CONFLICT DO NOTHING`, id, stage(id), t.Stream())
	return err
}

const noFailures = `failures = 0, failing_since = NULL, last_error = '', next_try_at = NULL, disabled_at = NULL`

// change runs a statement on one webhook's row, which must be there.
func change(ctx context.Context, tx pgx.Tx, sql string, args ...any) error {
	tag, err := tx.Exec(ctx, sql, args...)
	if err == nil && tag.RowsAffected() == 0 {
		return ErrUnknown
	}
	return err
}

func dropCursor(ctx context.Context, tx pgx.Tx, id string) error {
	_, err := tx.Exec(ctx, `DELETE FROM checkpoints WHERE stage = $1`, stage(id))
	return err
}

// List returns a tenant's webhooks, oldest first.
func List(ctx context.Context, db postgres.DB, t scan.Tenant) ([]scan.Webhook, error) {
	return postgres.Select(ctx, db, scanWebhook, described+`WHERE w.tenant = $1 ORDER BY created_at, w.id`, t)
}

// Get returns one of a tenant's webhooks.
func Get(ctx context.Context, db postgres.DB, t scan.Tenant, id string) (scan.Webhook, error) {
	w, err := scanRow(db.QueryRow(ctx, described+`WHERE w.tenant = $1 AND w.id = $2`, t, id))
	return w, unknown(err)
}

func unknown(err error) error {
	if errors.Is(err, pgx.ErrNoRows) {
		return ErrUnknown
	}
	return err
}

const described = `
	SELECT w.id, url, created_at, greatest(head - at.seq, 0), coalesce(
	    (SELECT extract(epoch FROM clock_timestamp() - committed_at)::float8
	     FROM outbox WHERE stream = s.name AND last_seq > at.seq ORDER BY last_seq LIMIT 1), 0),
	    delivered_at, failures, failing_since, last_error, next_try_at, disabled_at, gaps, gap_at` + withCursors

func scanWebhook(row pgx.CollectableRow) (scan.Webhook, error) { return scanRow(row) }

func scanRow(row pgx.Row) (w scan.Webhook, err error) {
	err = row.Scan(&w.ID, &w.URL, (*column.Time)(&w.Created), &w.LagEvents, &w.LagSeconds, (*column.Time)(&w.Delivered), &w.Failures,
		(*column.Time)(&w.FailingSince), &w.LastError, (*column.Time)(&w.NextTry), (*column.Time)(&w.Disabled), &w.Gaps, (*column.Time)(&w.LastGap))
	switch {
	case !w.Disabled.IsZero():
		w.State = scan.WebhookDisabled
	case w.Failures > 0:
		w.State = scan.WebhookRetrying
	default:
		w.State = scan.WebhookActive
	}
	return w, err
}

// Any reports whether any tenant has a webhook.
func Any(ctx context.Context, db postgres.DB) (found bool, err error) {
	err = db.QueryRow(ctx, `SELECT EXISTS (SELECT FROM webhooks)`, postgres.PlanOnce).Scan(&found)
	return found, err
}

// SavePrefixes stores what the operator allows, in place of what was.
func SavePrefixes(ctx context.Context, db postgres.DB, allowed []string) error {
	_, err := db.Exec(ctx, `
		INSERT INTO webhook_prefixes (allowed) VALUES (coalesce($1, '{}'::text[]))
		ON CONFLICT (only_row) DO UPDATE SET allowed = excluded.allowed`, allowed)
	return err
}

// Prefixes returns what SavePrefixes last stored.
func Prefixes(ctx context.Context, db postgres.DB) ([]string, error) {
	return postgres.Select(ctx, db, pgx.RowTo[string], `SELECT unnest(allowed) FROM webhook_prefixes`)
}
