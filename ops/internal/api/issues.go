package api

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/vulnstream/vulnstream/projections/facts"
	"github.com/vulnstream/vulnstream/projections/query"
	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/fact"
	"github.com/vulnstream/vulnstream/schema/product"
)

const issuesTag = "Issues"

type issueFilter struct {
	IssueKey      string `query:"issueKey"`
	Vulnerability string `query:"vulnerability" maxLength:"256" doc:"A vulnerability's id, or any alias."`
	Product       string `query:"product" maxLength:"4096" doc:"A product key, or any purl of the product."`
	Source        string `query:"source" maxLength:"256" doc:"Only issues with a fact from this source."`
	Paging
}

type byProduct struct {
	Product string `path:"product" maxLength:"4096" doc:"A product key, percent-encoded once: its / is %2F, and its % is %25."`
	Paging
}

type byIssueKey struct {
	Key string `path:"key" doc:"issue:sha256:…"`
}

type factsOfIssue struct {
	Key string `path:"key" doc:"issue:sha256:…"`
	Paging
}

type issuePage struct {
	Issues     []query.Summarised `json:"issues"`
	NextCursor string             `json:"nextCursor,omitempty" doc:"Absent on the last page."`
	Warnings   []string           `json:"warnings" doc:"Why the answer may lack something."`
}

type factPage struct {
	query.Keyed
	Facts      []fact.Statement `json:"facts"`
	NextCursor string           `json:"nextCursor,omitempty" doc:"Absent on the last page."`
}

func (s *Server) addIssues() {
	notFound := []int{http.StatusNotFound}
	route(s, endpoint{
		Route: "GET /issues", ID: "listIssues", Tag: issuesTag, Errors: notFound, Summary: "List issues",
		Description: "An issue is one vulnerability in one product. They come in byte order of the two, and must meet every filter.",
	}, func(ctx context.Context, in *issueFilter) (issuePage, error) {
		isLookup := in.Source == "" && (in.IssueKey != "" || in.Vulnerability != "" && in.Product != "")
		return get(ctx, s, isLookup, func(snapshot query.Snapshot) (issuePage, error) { return listIssues(ctx, snapshot, in) })
	})
	routeRead(s, endpoint{Route: "GET /products/{product}/issues", ID: "listProductIssues", Tag: issuesTag, Summary: "List a product's issues"},
		func(ctx context.Context, snapshot query.Snapshot, in *byProduct) (issuePage, error) {
			return listIssues(ctx, snapshot, &issueFilter{Product: in.Product, Paging: in.Paging})
		})
	routeLookup(s, endpoint{Route: "GET /issues/{key}", ID: "getIssue", Tag: issuesTag, Errors: notFound, Summary: "Get an issue with its evidence"},
		func(ctx context.Context, snapshot query.Snapshot, in *byIssueKey) (query.IssueEvidence, error) {
			digest, err := issueDigest(in.Key)
			if err != nil {
				return query.IssueEvidence{}, err
			}
			return snapshot.Issue(ctx, digest)
		})
	routeLookup(s, endpoint{
		Route: "GET /issues/{key}/facts", ID: "listIssueFacts", Tag: issuesTag, Errors: notFound, Summary: "List an issue's facts, in order of id",
	}, listFacts)
	routeRead(s, endpoint{Route: "GET /consensus/totals", ID: "getConsensusTotals", Tag: issuesTag, Summary: "Count the vulnerabilities"},
		func(ctx context.Context, snapshot query.Snapshot, _ *struct{}) (facts.Agreement, error) {
			return facts.CountAgreement(ctx, snapshot)
		})
}

func listIssues(ctx context.Context, snapshot query.Snapshot, in *issueFilter) (page issuePage, err error) {
	last, err := after[fact.Issue](in.Paging)
	if err := cmp.Or(err, plain("cursor", last.Vulnerability+string(last.Product))); err != nil {
		return page, err
	}
	filter, err := in.read(ctx, snapshot)
	if err != nil {
		return page, err
	}
	if page.Issues, err = in.find(ctx, snapshot, &filter, last); err != nil {
		return page, err
	}
	if len(page.Issues) > in.Limit {
		page.Issues, page.NextCursor = page.Issues[:in.Limit], cursorAt(page.Issues[in.Limit-1].Issue)
	}
	var asked []product.Key
	if filter.Product != "" {
		asked = append(asked, filter.Product)
	}
	page.Warnings, err = snapshot.WarningsOn(ctx, asked)
	return page, err
}

// read returns the filter's source and product.
func (in *issueFilter) read(ctx context.Context, snapshot query.Snapshot) (filter facts.IssueFilter, err error) {
	if err := cmp.Or(plain("vulnerability", in.Vulnerability), plain("source", in.Source)); err != nil {
		return filter, err
	}
	if filter.Source = in.Source; in.Source != "" {
		if err := snapshot.RequireSource(ctx, in.Source); err != nil {
			return filter, err
		}
	}
	if in.Product != "" {
		filter.Product, err = productKey("product", in.Product)
	}
	return filter, err
}

// find completes the filter, and returns a page's issues, and one more if there is one.
func (in *issueFilter) find(ctx context.Context, snapshot query.Snapshot, filter *facts.IssueFilter, last fact.Issue) (found []query.Summarised, err error) {
	id := strings.TrimSpace(in.Vulnerability)
	if filter.Product != "" && in.IssueKey == "" && id != "" && !query.IsCVE(id) { // an id that has facts stands for itself
		filter.Vulnerabilities = []string{id}
		if found, err = snapshot.Page(ctx, *filter, last, in.Limit+1); err != nil || len(found) > 0 {
			return found, err
		}
	}
	if in.Vulnerability != "" {
		standFor, err := snapshot.StandFor(ctx, id)
		if err != nil {
			return nil, err
		}
		filter.Vulnerabilities = standFor[id]
	}
	if in.IssueKey != "" {
		if *filter, err = in.narrowToKey(ctx, snapshot, *filter); err != nil {
			return nil, err
		}
	}
	return snapshot.Page(ctx, *filter, last, in.Limit+1)
}

func (in *issueFilter) narrowToKey(ctx context.Context, snapshot query.Snapshot, filter facts.IssueFilter) (facts.IssueFilter, error) {
	digest, err := issueDigest(in.IssueKey)
	if err != nil {
		return filter, err
	}
	issue, err := snapshot.IssueOf(ctx, digest)
	switch {
	case errors.Is(err, query.ErrNotFound):
	case err != nil:
		return filter, err
	case cmp.Or(filter.Product, issue.Product) == issue.Product && (in.Vulnerability == "" || slices.Contains(filter.Vulnerabilities, issue.Vulnerability)):
		filter.Vulnerabilities, filter.Product = []string{issue.Vulnerability}, issue.Product
		return filter, nil
	}
	filter.Vulnerabilities = []string{}
	return filter, nil
}

func listFacts(ctx context.Context, snapshot query.Snapshot, in *factsOfIssue) (page factPage, err error) {
	digest, keyErr := issueDigest(in.Key)
	last, cursorErr := after[canonical.Digest](in.Paging)
	if err := cmp.Or(keyErr, cursorErr); err != nil {
		return page, err
	}
	linkset, err := snapshot.Linkset(ctx, digest)
	page.Keyed, page.Facts = linkset.Keyed, slices.DeleteFunc(linkset.Facts, func(f fact.Statement) bool { return f.ID.Compare(last) <= 0 })
	slices.SortFunc(page.Facts, func(a, b fact.Statement) int { return a.ID.Compare(b.ID) })
	if len(page.Facts) > in.Limit {
		page.Facts, page.NextCursor = page.Facts[:in.Limit], cursorAt(page.Facts[in.Limit-1].ID)
	}
	return page, err
}
