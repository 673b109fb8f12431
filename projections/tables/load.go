package tables

import (
	"bytes"
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/vulnstream/vulnstream/projections/documents"
	"github.com/vulnstream/vulnstream/schema/canonical"
)

// batchBytes is the size of items at which they are sent.
const batchBytes = 4 << 20

// Clear deletes all that loading replaces. Unlike TRUNCATE, that leaves readers their old answers until tx commits.
func Clear(ctx context.Context, tx pgx.Tx) error {
	b := &pgx.Batch{}
	b.Queue(`DELETE FROM ` + Documents)
	queueDeletes(b, Kept)
	return tx.SendBatch(ctx, b).Close()
}

func queueDeletes(b *pgx.Batch, all []Table) {
	for _, t := range all {
		if t.grants == nil {
			b.Queue(`DELETE FROM ` + t.Name)
		}
	}
}

// Load adds rows that have the given columns. A permission that the table holds
// already is kept, and one that either side has ended stays ended.
func (t Table) Load(ctx context.Context, tx pgx.Tx, columns []string, rows iter.Seq2[[]byte, error]) error {
	known, err := t.Columns(ctx, tx)
	if err != nil {
		return err
	}
	quoted := make([]string, len(columns))
	for i, name := range columns {
		if !slices.Contains(known, name) {
			return fmt.Errorf("this program does not know the column %q of %s: upgrade the program", name, t.Name)
		}
		quoted[i] = pgx.Identifier{name}.Sanitize()
	}
	given := `json_populate_recordset(NULL::` + t.Name + `, $1::json)`
	statements := []string{fmt.Sprintf(`INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE SELECT %[2]s FROM %s`, t.Name, strings.Join(quoted, ", "), given)}
	if g := t.grants; g != nil {
		statements = []string{fmt.Sprintf(`
			UPDATE %[1]s held SET %[5]s = given.at FROM (SELECT %[3]s, %[5]s AS at FROM %[2]s) given
			WHERE (held.%[6]s) = (given.%[7]s) AND held.%[5]s IS NULL AND held.%[4]s <= given.at`,
			t.Name, given, g.key, g.began, g.ended, strings.ReplaceAll(g.key, ", ", ", held."), strings.ReplaceAll(g.key, ", ", ", given.")),
			statements[0] + ` ON CONFLICT DO NOTHING`}
	}
	return inBatches(rows, func(batch [][]byte) error {
		array := slices.Concat([]byte("["), bytes.Join(batch, []byte(",")), []byte("]"))
		for _, sql := range statements {
			if _, err := tx.Exec(ctx, sql, array); err != nil {
				return fmt.Errorf("load %s: %w", t.Name, err)
			}
		}
		return nil
	})
}

// LoadDocuments stores each of the originals under its digest.
func LoadDocuments(ctx context.Context, tx pgx.Tx, originals iter.Seq2[[]byte, error]) error {
	return inBatches(originals, func(batch [][]byte) error {
		set := make(documents.Set, len(batch))
		for _, original := range batch {
			set[canonical.Sum(original)] = original
		}
		packed, err := set.Pack(ctx, tx)
		if err != nil {
			return err
		}
		return packed.Store(ctx, tx)
	})
}

func inBatches(items iter.Seq2[[]byte, error], send func([][]byte) error) error {
	var batch [][]byte
	size := 0
	for item, err := range items {
		if err != nil {
			return err
		}
		if batch, size = append(batch, item), size+len(item); size >= batchBytes {
			if err := send(batch); err != nil {
				return err
			}
			batch, size = nil, 0
		}
	}
	if len(batch) == 0 {
		return nil
	}
	return send(batch)
}

// Settle ends a load of what was dumped at the given time. Passes that were
// running then are abandoned.
func Settle(ctx context.Context, tx pgx.Tx, dumped time.Time, sequences map[string]int64) error {
	b := &pgx.Batch{}
	b.Queue(`UPDATE generations SET state = $1, finished_at = greatest($3, started_at, observed_at) WHERE state = $2`,
		documents.Abandoned, documents.Running, dumped)
	queueSequences(b, sequences)
	b.Queue(`ANALYZE documents, records, generations, observations`)
	return tx.SendBatch(ctx, b).Close()
}

// queueSequences lets no sequence go back, so no number is given out twice.
func queueSequences(b *pgx.Batch, sequences map[string]int64) {
	for name, last := range sequences {
		b.Queue(`
			SELECT setval(quote_ident(sequencename), $2) FROM pg_sequences
			WHERE schemaname = current_schema() AND sequencename = $1 AND coalesce(last_value, 0) < $2`, name, last)
	}
}
