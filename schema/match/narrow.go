package match

import (
	"context"
	"maps"
	"slices"

	"github.com/vulnstream/vulnstream/schema/fact"
	"github.com/vulnstream/vulnstream/schema/product"
	"github.com/vulnstream/vulnstream/schema/vex"
)

// Narrower is Knowledge that can spare a match the statements on a distribution's other releases.
type Narrower interface {
	// StatementsFor is Statements, but may leave out those whose platform's release does not
	// include the one that is given for their product. An empty release leaves out none.
	StatementsFor(ctx context.Context, products []product.Key, releases []string) ([]fact.Statement, error)
}

// statementsOn returns the statements on the products, but for some that could not change the answer.
func (r *run) statementsOn(ctx context.Context, known Knowledge, inquiries []*inquiry) ([]fact.Statement, error) {
	products := slices.Sorted(maps.Keys(r.statements))
	narrower, ok := known.(Narrower)
	if !ok || r.Explain || len(r.Trust) > 0 { // those two speak of statements that do not apply
		return known.Statements(ctx, products)
	}
	releaseOf := soleReleases(inquiries)
	releases := make([]string, len(products))
	for i, key := range products {
		releases[i] = releaseOf[key]
	}
	statements, err := narrower.StatementsFor(ctx, products, releases)
	if err != nil {
		return nil, err
	}

	// Whether a source package's name is known at all rests on every release.
	doubted := map[product.Key]bool{}
	for _, q := range inquiries {
		for _, name := range q.names {
			if q.SourceAssumed && releaseOf[name.Key] != "" {
				doubted[name.Key] = true
			}
		}
	}
	for i := 0; i < len(statements) && len(doubted) > 0; i++ {
		if !vex.IsOpenVEX(statements[i].Record) {
			delete(doubted, statements[i].Product)
		}
	}
	if len(doubted) == 0 {
		return statements, nil
	}
	whole, err := known.Statements(ctx, slices.Sorted(maps.Keys(doubted)))
	return append(slices.DeleteFunc(statements, func(s fact.Statement) bool { return doubted[s.Product] }), whole...), err
}

// soleReleases returns, for each product, the one release on which it is asked about, or "".
func soleReleases(inquiries []*inquiry) map[product.Key]string {
	releaseOf := make(map[product.Key]string, len(inquiries))
	for _, q := range inquiries {
		for _, name := range q.names {
			if earlier, asked := releaseOf[name.Key]; q.cpes != nil || asked && earlier != q.Install.Release {
				releaseOf[name.Key] = ""
			} else {
				releaseOf[name.Key] = q.Install.Release
			}
		}
		for _, around := range q.enclosures {
			releaseOf[around.Key] = ""
		}
	}
	return releaseOf
}
