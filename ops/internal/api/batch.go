package api

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/vulnstream/vulnstream/projections/facts"
	"github.com/vulnstream/vulnstream/projections/query"
	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/fact"
	"github.com/vulnstream/vulnstream/schema/product"
	"github.com/vulnstream/vulnstream/streams/hubclient"
)

const (
	maxBatchFacts = 20_000
	maxBatchBytes = 8 << 20
	// maxKeysBody has room for the longest keys, every character escaped.
	maxKeysBody = 200 * (256 + 4096 + 64) * 6
)

// Tuple is exported because huma documents the fields of no other embedded struct.
type Tuple struct {
	Vulnerability string `json:"vulnerabilityId" minLength:"1" maxLength:"256" doc:"A vulnerability's id, or any alias."`
	Product       string `json:"product" minLength:"1" maxLength:"4096" doc:"A product key, or any purl of the product."`
}

type tuples struct {
	Keys []Tuple `json:"keys" minItems:"1" maxItems:"200" doc:"No two may be the same."`
}

type byTuples struct{ Body tuples }

type resolved struct {
	Tuple
	Issues []query.Keyed `json:"issues" doc:"Those that have a fact. An alias of several CVEs can have several."`
}

type resolutions struct {
	Results  []resolved `json:"results" doc:"One for each key, in order."`
	Warnings []string   `json:"warnings"`
}

type factsOfTuple struct {
	Tuple
	Facts []fact.Statement `json:"facts"`
}

type factBatch struct {
	Results  []factsOfTuple `json:"results" doc:"One for each key, in order."`
	Warnings []string       `json:"warnings"`
}

func (s *Server) addBatches() {
	tooLarge := []int{http.StatusRequestEntityTooLarge}
	routeLookup(s, endpoint{
		Route: "POST /issues:resolve", ID: "resolveIssues", Tag: issuesTag, MaxBody: maxKeysBody, Errors: tooLarge,
		Summary: "Find the issue keys of vulnerabilities and products",
	}, resolveIssues)
	routeHuma(s, endpoint{
		Route: "POST /issues/facts:batch", ID: "batchFacts", Tag: issuesTag, MaxBody: maxKeysBody, Errors: tooLarge, Gives: jsonOf[factBatch](s),
		Summary: "Get the facts of many issues from one snapshot", Description: "An answer beyond 8 MiB or 20,000 facts is a 413, never a part.",
	}, func(ctx context.Context, in *byTuples) (*raw, error) {
		batch, err := get(ctx, s, true, func(snapshot query.Snapshot) (factBatch, error) { return batchFacts(ctx, snapshot, in.Body) })
		if err != nil {
			return nil, err
		}
		body := canonical.Encode(batch)
		if len(body) > maxBatchBytes {
			return nil, errBatchTooLarge
		}
		return &raw{ContentType: jsonType, Body: body}, nil
	})
}

var errBatchTooLarge = hubclient.Problemf(http.StatusRequestEntityTooLarge, "",
	"the answer would pass %d MiB or %d facts; ask for fewer keys, or page through an issue's facts", maxBatchBytes>>20, maxBatchFacts)

// lookup is what some tuples stand for.
type lookup struct {
	// issues are distinct, and wantedBy has the indexes of the tuples that stand for each.
	issues   []fact.Issue
	wantedBy map[fact.Issue][]int
	warnings []string
}

func (t tuples) lookUp(ctx context.Context, snapshot query.Snapshot) (l lookup, err error) {
	ids, products := make([]string, len(t.Keys)), make([]product.Key, len(t.Keys))
	seen := map[fact.Issue]int{}
	for i, key := range t.Keys {
		name := fmt.Sprintf("keys[%d]", i)
		ids[i] = strings.TrimSpace(key.Vulnerability)
		products[i], err = productKey(name+".product", key.Product)
		if err := cmp.Or(plain(name+".vulnerabilityId", key.Vulnerability), err); err != nil {
			return l, err
		}
		folded := fact.Issue{Vulnerability: strings.ToLower(ids[i]), Product: products[i]}
		if earlier, repeated := seen[folded]; repeated {
			return l, badRequest("%s repeats keys[%d]", name, earlier)
		} else if ids[i] == "" {
			return l, badRequest("%s.vulnerabilityId is blank", name)
		}
		seen[folded] = i
	}
	standFor, err := snapshot.StandFor(ctx, ids...)
	if err != nil {
		return l, err
	}
	l.wantedBy = map[fact.Issue][]int{}
	for i, id := range ids {
		for _, vulnerability := range standFor[id] {
			issue := fact.Issue{Vulnerability: vulnerability, Product: products[i]}
			if l.wantedBy[issue] == nil {
				l.issues = append(l.issues, issue)
			}
			l.wantedBy[issue] = append(l.wantedBy[issue], i)
		}
	}
	l.warnings, err = snapshot.WarningsOn(ctx, products)
	return l, err
}

func resolveIssues(ctx context.Context, snapshot query.Snapshot, in *byTuples) (resolutions, error) {
	l, err := in.Body.lookUp(ctx, snapshot)
	if err != nil {
		return resolutions{}, err
	}
	answer := resolutions{Warnings: l.warnings}
	for _, key := range in.Body.Keys {
		answer.Results = append(answer.Results, resolved{Tuple: key})
	}
	existing, err := facts.Existing(ctx, snapshot, l.issues)
	for _, issue := range existing {
		for _, i := range l.wantedBy[issue] {
			answer.Results[i].Issues = append(answer.Results[i].Issues, query.KeyOf(issue))
		}
	}
	return answer, err
}

func batchFacts(ctx context.Context, snapshot query.Snapshot, in tuples) (factBatch, error) {
	l, err := in.lookUp(ctx, snapshot)
	if err != nil {
		return factBatch{}, err
	}
	batch := factBatch{Warnings: l.warnings}
	for _, key := range in.Keys {
		batch.Results = append(batch.Results, factsOfTuple{Tuple: key})
	}
	// Sizes are counted as facts come, so that a refusal costs no more memory than an answer.
	var count, size int
	err = facts.EachOnIssues(ctx, snapshot, l.issues, func(f fact.Statement) error {
		for _, i := range l.wantedBy[f.Issue()] {
			if count, size = count+1, size+len(canonical.Encode(f)); count > maxBatchFacts || size > maxBatchBytes {
				return errBatchTooLarge
			}
			batch.Results[i].Facts = append(batch.Results[i].Facts, f)
		}
		return nil
	})
	for _, result := range batch.Results {
		slices.SortFunc(result.Facts, query.CompareStatements)
	}
	return batch, err
}
