// Package tallies keeps exact counts of the largest derived tables, which would take seconds to count.
package tallies

import (
	"context"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/vulnstream/vulnstream/pipeline/postgres"
)

// Name says what is counted.
type Name string

// The tallies of whole tables have those tables' names.
const (
	Facts    Name = "facts"
	Linksets Name = "linksets"
)

const derived = "derived "

// Derived counts a source's records that have reached the facts.
func Derived(source string) Name { return Name(derived + source) }

// InForce counts a source's records that have a document in force.
func InForce(source string) Name { return Name("in force " + source) }

// Counts are tallies, or changes to them.
type Counts map[Name]int64

// AllDerived is the sum of every source's Derived.
func (c Counts) AllDerived() (sum int64) {
	for name, amount := range c {
		if strings.HasPrefix(string(name), derived) {
			sum += amount
		}
	}
	return sum
}

// Add changes the tallies, in the transaction that writes what they count. A tally is the
// sum of its rows. Each writer merges those that no other has locked, so none ever waits.
func Add(ctx context.Context, tx pgx.Tx, changes Counts) error {
	var names []Name
	var amounts []int64
	for name, amount := range changes {
		if amount != 0 {
			names, amounts = append(names, name), append(amounts, amount)
		}
	}
	if names == nil {
		return nil
	}
	_, err := tx.Exec(ctx, `
		WITH merged AS (
		    DELETE FROM tallies WHERE ctid = ANY (ARRAY(SELECT ctid FROM tallies WHERE name = ANY ($1) FOR UPDATE SKIP LOCKED)) RETURNING name, amount)
		INSERT INTO tallies
		SELECT name, sum(amount) FROM (TABLE merged UNION ALL SELECT * FROM unnest($1::text[], $2::bigint[])) parts GROUP BY name`,
		postgres.PlanOnce, names, amounts)
	return err
}

// Read returns all the tallies.
func Read(ctx context.Context, db postgres.DB) (Counts, error) {
	counts := Counts{}
	rows, _ := db.Query(ctx, `SELECT name, sum(amount) FROM tallies GROUP BY name`) // ForEachRow has the error
	var name Name
	var amount int64
	_, err := pgx.ForEachRow(rows, []any{&name, &amount}, func() error { counts[name] = amount; return nil })
	return counts, err
}
