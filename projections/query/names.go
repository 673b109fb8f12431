package query

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/vulnstream/vulnstream/projections/advisories"
	"github.com/vulnstream/vulnstream/schema/text"
)

// ErrNotFound means that the hub has nothing under an id, a key or a digest.
var ErrNotFound = errors.New("not found")

// missing is an ErrNotFound that says what is missing.
type missing string

func (m missing) Error() string      { return string(m) }
func (missing) Is(target error) bool { return target == ErrNotFound }

func notFound(id string) error {
	return missing(fmt.Sprintf("%q: no record has, aliases or covers this id", id))
}

// named returns the vulnerabilities that an id stands for, and the records that it or they lead to.
func (s Snapshot) named(ctx context.Context, id string) (vulnerabilities []string, rows []advisories.Row, err error) {
	if text.Plain(id) {
		if rows, err = advisories.ByName(ctx, s, id); err != nil {
			return nil, nil, err
		}
	}
	if len(rows) == 0 {
		return nil, nil, notFound(id)
	}
	vulnerabilities = resolve(id, rows)
	rows, err = advisories.ByName(ctx, s, append(slices.Clone(vulnerabilities), id)...)
	return vulnerabilities, rows, err
}

// StandFor returns the vulnerabilities that each id stands for. A CVE, and an id
// that no record has, stands for itself. The ids must be plain text.
func (s Snapshot) StandFor(ctx context.Context, ids ...string) (map[string][]string, error) {
	others := slices.DeleteFunc(slices.Clone(ids), IsCVE)
	var rows []advisories.Row
	if len(others) > 0 {
		var err error
		if rows, err = advisories.ByName(ctx, s, others...); err != nil {
			return nil, err
		}
	}
	all := make(map[string][]string, len(ids))
	for _, id := range ids {
		if !IsCVE(id) {
			all[id] = resolve(id, rows)
		}
		if len(all[id]) == 0 {
			all[id] = []string{spelling(id)}
		}
	}
	return all, nil
}

// IsCVE reports whether an id is a CVE's, in any case.
func IsCVE(id string) bool { return strings.HasPrefix(strings.ToUpper(id), "CVE-") }

// spelling puts a CVE in upper case. Other ids have cases of their own.
func spelling(id string) string {
	if IsCVE(id) {
		return strings.ToUpper(id)
	}
	return id
}

func sortedSet(ids []string) []string { return slices.Compact(slices.Sorted(slices.Values(ids))) }

func has(sorted []string, id string) bool {
	_, found := slices.BinarySearch(sorted, id)
	return found
}

// resolve returns the vulnerabilities that id stands for, by its closest tie to the records.
func resolve(id string, rows []advisories.Row) []string {
	is := func(other string) bool { return strings.EqualFold(id, other) }
	var own, aliased, covered []string
	for _, row := range rows {
		a := row.Advisory
		if i := slices.IndexFunc(a.Vulnerabilities, is); i >= 0 {
			return []string{a.Vulnerabilities[i]}
		}
		if is(row.Record.ID) {
			own = append(own, a.Vulnerabilities...)
		} else if slices.ContainsFunc(a.Aliases, is) {
			aliased = append(aliased, a.Vulnerabilities...)
		} else if i := slices.IndexFunc(a.Covers, is); i >= 0 {
			covered = a.Covers[i : i+1]
		}
	}
	for _, ids := range [][]string{own, aliased, covered} {
		if len(ids) > 0 {
			return slices.Compact(slices.Sorted(slices.Values(ids)))
		}
	}
	return nil
}
