// Package retention deletes the history before an operator's horizon, and the passes that did nothing.
//
// It takes only runs of observations that nothing later depends on, and leaves the derived
// tables exactly as a rebuild from the rest would.
package retention

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/vulnstream/vulnstream/pipeline/postgres"
	"github.com/vulnstream/vulnstream/pipeline/prune"
	"github.com/vulnstream/vulnstream/projections/column"
	"github.com/vulnstream/vulnstream/projections/documents"
	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/record"
)

// One transaction stops at so many records or rows of theirs, or at so many documents or bytes of theirs.
const (
	batchRecords   = 200
	batchRows      = 10000
	batchDocuments = 5000
	batchBytes     = 64 << 20
)

// Tables lists those that History deletes from.
func Tables() []prune.Table {
	tables := []prune.Table{{Name: "documents", RowBytes: "length(body) + 100"}}
	for _, name := range []string{"observations", "passed_over", "fact_history", "advisory_history"} {
		tables = append(tables, prune.Table{Name: name, RowBytes: "pg_column_size(t.*) + 8"})
	}
	return tables
}

// Deleted counts what has gone.
type Deleted struct {
	Observations int64 `json:"observations"`
	// Revisions are ended ones, of facts and of advisories.
	Revisions int64 `json:"revisions"`
	Documents int64 `json:"documents"`
}

// History prunes what ended by a horizon.
type History struct {
	prune.Pruner
	// Rebuild names the lease of a command that compares digests, during which nothing may go.
	Rebuild string
}

// Prune deletes the history that is older than keep, and then every document that
// nothing refers to. After ErrBusy, what it reports is deleted and the rest is left.
func (h History) Prune(ctx context.Context, keep time.Duration) (total Deleted, err error) {
	var horizon time.Time
	if err := h.Pool.QueryRow(ctx, `SELECT date_trunc('milliseconds', now() - $1::interval)`, keep).Scan(&horizon); err != nil {
		return total, err
	}
	for after := int64(0); ; {
		rows, err := postgres.Select(ctx, h.Pool, pgx.RowTo[int64], `
			SELECT record FROM observations WHERE record > $1 AND observed_at <= $2
			GROUP BY record HAVING count(*) > 1 ORDER BY record LIMIT $3`, after, horizon, batchRecords)
		if err != nil {
			return total, err
		} else if len(rows) == 0 {
			break
		}
		after = rows[len(rows)-1]
		if err := h.records(ctx, rows, horizon, &total); err != nil {
			return total, err
		}
	}
	for {
		n, err := h.documents(ctx)
		if total.Documents += n; err != nil || n == 0 {
			return total, err
		}
	}
}

// records looks before it holds the hub still, since most that cannot be cut never can.
func (h History) records(ctx context.Context, rows []int64, horizon time.Time, total *Deleted) error {
	for {
		likely, err := plan(ctx, h.Pool, rows, horizon)
		if err != nil || len(likely.rows) == 0 {
			return err
		}
		var gone Deleted
		if err := h.still(ctx, func(tx pgx.Tx) error {
			sure, err := plan(ctx, tx, likely.rows, horizon)
			if err == nil && len(sure.rows) > 0 {
				gone, err = sure.apply(ctx, tx, horizon)
			}
			return err
		}); err != nil || gone.Observations == 0 {
			return err
		}
		total.Observations += gone.Observations
		total.Revisions += gone.Revisions
	}
}

// cuts gives, for each of some records, the observations between which all go. An after of zero is the start.
type cuts struct{ rows, afters, befores []int64 }

func plan(ctx context.Context, db postgres.DB, rows []int64, horizon time.Time) (c cuts, err error) {
	histories, err := documents.Histories(ctx, db, rows)
	if err != nil {
		return c, err
	}
	var written, facts int
	var row, fetched int64
	var readable [][]byte
	found, _ := db.Query(ctx, `
		SELECT w, ARRAY(SELECT document FROM advisories WHERE record = w AND document IS NOT NULL UNION SELECT document FROM advisory_history WHERE record = w),
		       (SELECT coalesce(max(o.id), 0) FROM observations o JOIN generations g ON g.id = generation WHERE record = w AND g.origin IN ($2, $3)),
		       (SELECT count(*) FROM facts WHERE record = w) + (SELECT count(*) FROM fact_history WHERE record = w)
		FROM unnest($1::bigint[]) w`, rows, record.Connector, record.Submission)
	_, err = pgx.ForEachRow(found, []any{&row, &readable, &fetched, &facts}, func() error {
		p := past{observations: histories[row], fetched: fetched, readable: map[canonical.Digest]bool{}}
		for _, digest := range readable {
			p.readable[canonical.Digest(digest)] = true
		}
		if first, end := p.cut(horizon); first < end && written < batchRows {
			var after int64
			if first > 0 {
				after = p.observations[first-1].ID
			}
			c.rows, c.afters, c.befores = append(c.rows, row), append(c.afters, after), append(c.befores, p.observations[end].ID)
			written += end - first + facts
		}
		return nil
	})
	return c, err
}

const eachCut = ` unnest($1::bigint[], $2::bigint[], $3::bigint[]) AS cut (row, after, before) `

// bridge is SQL that leads a table's revisions across the cuts. One that ended inside a cut now
// ends at its end, and one that began inside begins there. If the two say the same, they become one.
// ended sets more columns of the former.
func bridge(live, history, key, value, ended string) string {
	return fmt.Sprintf(`
		WITH touched AS (
		    SELECT cut.*, r.*, since <= after AS early FROM`+eachCut+`, LATERAL (
		        SELECT ctid AS place, since, until, %[3]s AS key, ROW(%[4]s)::text AS value FROM %[2]s WHERE record = cut.row
		        UNION ALL
		        SELECT ctid, since, NULL, %[3]s, ROW(%[4]s)::text FROM %[1]s WHERE record = cut.row OFFSET 0) r
		    WHERE CASE WHEN since <= after THEN until > after AND until <= before ELSE since <= before END),
		p AS (
		    SELECT *, count(*) OVER (PARTITION BY row, key) = 1 AS single, count(*) OVER same > 1 AS joined,
		           CASE WHEN bool_or(early) OVER same THEN min(since) OVER same ELSE before END AS began
		    FROM touched WINDOW same AS (PARTITION BY row, key, value)),
		joined AS (DELETE FROM %[2]s WHERE ctid = ANY (ARRAY(SELECT place FROM p WHERE early AND joined))),
		ended AS (UPDATE %[2]s t SET until = before, %[5]s FROM p WHERE t.ctid = place AND early AND NOT joined),
		begun AS (UPDATE %[2]s t SET since = began FROM p WHERE t.ctid = place AND NOT early AND p.until IS NOT NULL AND began <> p.since)
		UPDATE %[1]s t SET since = began FROM p WHERE t.ctid = place AND p.until IS NULL AND began <> p.since`, live, history, key, value, ended)
}

func (c cuts) apply(ctx context.Context, tx pgx.Tx, horizon time.Time) (gone Deleted, err error) {
	const using = ` t USING` + eachCut + `WHERE t.record = ANY ($1) AND t.record = cut.row AND `
	var uncounted int64
	for _, step := range []struct {
		sql   string
		count *int64
	}{
		{`DELETE FROM fact_history` + using + `since > after AND until <= before`, &gone.Revisions},
		{`DELETE FROM advisory_history` + using + `since > after AND until <= before`, &gone.Revisions},
		{bridge("facts", "fact_history", "id", "says", "tombstoned = single"), &uncounted},
		{bridge("advisories", "advisory_history", "record", "document", "observation = least(observation, after)"), &uncounted},
		{`DELETE FROM observations` + using + `id > after AND id < before`, &gone.Observations},
		{`DELETE FROM passed_over` + using + `NOT EXISTS (SELECT FROM observations WHERE record = cut.row AND document = t.winner)`, &uncounted},
	} {
		tag, err := tx.Exec(ctx, step.sql, c.rows, c.afters, c.befores)
		if err != nil {
			return gone, err
		}
		*step.count += tag.RowsAffected()
	}
	_, err = tx.Exec(ctx, `
		WITH forgotten AS (DELETE FROM readings) -- they rest on the copies that were passed over
		INSERT INTO history_horizon AS old (at) VALUES ($1) ON CONFLICT (only_row) DO UPDATE SET at = greatest(old.at, $1)`, horizon)
	return gone, err
}

const unused = `NOT EXISTS (SELECT FROM observations WHERE document = digest) AND NOT EXISTS (SELECT FROM passed_over WHERE document = digest)`

// documents deletes a batch of those that nothing refers to.
func (h History) documents(ctx context.Context) (n int64, err error) {
	likely, err := postgres.Select(ctx, h.Pool, pgx.RowTo[column.Digest], `
		WITH found AS MATERIALIZED (SELECT digest, length(body) AS bytes FROM documents WHERE `+unused+`)
		SELECT digest FROM (SELECT digest, sum(bytes) OVER (ROWS UNBOUNDED PRECEDING) - bytes AS bytes_before FROM found LIMIT $1) batch
		WHERE bytes_before < $2`, batchDocuments, batchBytes)
	if err != nil || len(likely) == 0 {
		return 0, err
	}
	digests := make([][]byte, len(likely))
	for i := range likely {
		digests[i] = likely[i][:]
	}
	if err := h.still(ctx, func(tx pgx.Tx) error {
		if err := endPasses(ctx, tx); err != nil {
			return err
		}
		// Neither table has an index of documents, so each must be read once, not once for every document.
		tag, err := tx.Exec(ctx, `
			DELETE FROM documents WHERE digest = ANY (ARRAY(
			    SELECT unnest($1::bytea[])
			    EXCEPT SELECT document FROM observations WHERE document = ANY ($1)
			    EXCEPT SELECT document FROM passed_over WHERE document = ANY ($1)))`, digests)
		n = tag.RowsAffected()
		return err
	}); err != nil {
		return 0, err
	}
	return n, nil
}
