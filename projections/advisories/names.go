package advisories

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/vulnstream/vulnstream/pipeline/postgres"
	"github.com/vulnstream/vulnstream/schema/event"
)

// Names returns the ids that lead to the record: in lower case, sorted, and
// none if it has no row.
func (r Row) Names() []string {
	if r.Step == (event.Step{}) {
		return nil
	}
	names := slices.Concat([]string{r.Record.ID}, r.Advisory.Vulnerabilities, r.Advisory.Aliases, r.Advisory.Covers)
	for i, name := range names {
		names[i] = strings.ToLower(name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// NameKey returns what stands for an id, whatever its case, in the names column.
// The hash is cryptographic, so that no feed can make an id that stands for another's.
func NameKey(id string) int64 {
	sum := sha256.Sum256([]byte(strings.ToLower(id)))
	return int64(binary.BigEndian.Uint64(sum[:]))
}

func nameKeys(ids []string) []int64 {
	keys := make([]int64, len(ids))
	for i, id := range ids {
		keys[i] = NameKey(id)
	}
	return keys
}

// named returns a relation of the records that the keys in $1 lead to, and that meet a condition.
// Each key is looked up alone: the index takes quadratic time over many at once.
func named(condition string) string {
	return `(SELECT DISTINCT record FROM unnest($1::bigint[]) key,
	         LATERAL (SELECT record FROM advisories WHERE names @> ARRAY[key] AND ` + condition + ` OFFSET 0) led) named (wanted)`
}

// MissingNames returns those of the rows' names that do not lead to them.
func MissingNames(ctx context.Context, db postgres.DB, rows []Row) (missing []string, err error) {
	type tie struct{ Record, Key int64 }
	records := make([]int64, len(rows))
	for i, row := range rows {
		records[i] = row.Record.Row
	}
	stored := map[tie]bool{}
	if err := postgres.Each(ctx, db, pgx.RowToStructByPos[tie], func(t tie) error {
		stored[t] = true
		return nil
	}, `SELECT wanted, key FROM unnest($1::bigint[]) wanted, LATERAL (SELECT unnest(names) FROM advisories WHERE record = wanted OFFSET 0) found (key)`,
		records); err != nil {
		return nil, err
	}
	for _, row := range rows {
		for _, name := range row.Names() {
			if !stored[tie{row.Record.Row, NameKey(name)}] {
				missing = append(missing, name)
			}
		}
	}
	return missing, nil
}
