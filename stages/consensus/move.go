package consensus

import (
	"cmp"
	"context"
	"encoding/binary"
	"slices"

	"github.com/vulnstream/vulnstream/projections/facts"
	"github.com/vulnstream/vulnstream/projections/linksets"
	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/fact"
	"github.com/vulnstream/vulnstream/schema/linkset"
)

// move is one linkset as stored and as its facts now make it. Either has a zero
// hash if it does not exist.
type move struct {
	key    canonical.Digest
	before *linksets.Row
	after  linksets.Row
}

// movers appends the rows of the records whose facts differ.
func (m *move) movers(rows []int64) []int64 {
	old, next := m.before.Contributions, m.after.Contributions
	for len(old)+len(next) > 0 {
		switch {
		case len(next) == 0, len(old) > 0 && old[0].Record < next[0].Record:
			rows, old = append(rows, old[0].Record), old[1:]
		case len(old) == 0, next[0].Record < old[0].Record:
			rows, next = append(rows, next[0].Record), next[1:]
		default:
			if old[0] != next[0] {
				rows = append(rows, next[0].Record)
			}
			old, next = old[1:], next[1:]
		}
	}
	return rows
}

// recompute returns a move for each distinct issue, in order of first mention.
func (h Handler) recompute(ctx context.Context, mentioned []fact.Issue) ([]move, error) {
	var issues []fact.Issue
	places := make(map[fact.Issue]int, len(mentioned))
	for _, issue := range mentioned {
		if _, seen := places[issue]; !seen {
			places[issue], issues = len(issues), append(issues, issue)
		}
	}
	moves, keys, none := make([]move, len(issues)), make([]canonical.Digest, len(issues)), &linksets.Row{}
	for i, issue := range issues {
		keys[i] = issue.Digest()
		moves[i].key, moves[i].before, moves[i].after.Issue = keys[i], none, issue
	}
	stored, err := linksets.Load(ctx, h.DB, keys)
	if err != nil {
		return nil, err
	}
	for i, row := range stored {
		moves[places[row.Issue]].before = &stored[i]
	}
	var members []linkset.Member
	return moves, facts.EachOfIssues(ctx, h.DB, issues, func(place int, rows []facts.Row) {
		members = members[:0]
		contributions := make([]linksets.Contribution, len(rows))
		for i := range rows {
			f := &rows[i]
			revision := f.Revision(f.ID)
			members = append(members, linkset.Member{Fact: f.Fact, Revision: revision})
			contributions[i] = linksets.Contribution{Record: f.Record, Hash: binary.BigEndian.Uint64(revision[:])}
		}
		after := &moves[place].after
		after.Summary, after.Contributions = linkset.Summarise(members), summed(contributions)
	})
}

// summed leaves one contribution for each record, in order.
func summed(each []linksets.Contribution) []linksets.Contribution {
	slices.SortFunc(each, func(a, b linksets.Contribution) int { return cmp.Compare(a.Record, b.Record) })
	sums := each[:1]
	for _, c := range each[1:] {
		if last := &sums[len(sums)-1]; last.Record == c.Record {
			last.Hash += c.Hash
		} else {
			sums = append(sums, c)
		}
	}
	return sums
}
