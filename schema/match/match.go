package match

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/vulnstream/vulnstream/schema/coverage"
	"github.com/vulnstream/vulnstream/schema/fact"
	"github.com/vulnstream/vulnstream/schema/product"
	"github.com/vulnstream/vulnstream/schema/record"
	"github.com/vulnstream/vulnstream/schema/text"
	"github.com/vulnstream/vulnstream/schema/version"
)

// Purls answers for each purl, in order, with the default trust.
func Purls(ctx context.Context, known Knowledge, purls []string) ([]Result, error) {
	queries := make([]Query, len(purls))
	for i, purl := range purls {
		queries[i].Purl = purl
	}
	answer, err := Run(ctx, known, Request{Components: queries})
	return answer.Results, err
}

// Run answers a request with at most six calls of Knowledge, or seven of a
// Narrower. A component that cannot be read is an Undetermined result; an
// error is ErrBadRequest, or one of Knowledge's. AsOf and Sources are left to
// the caller, who knows where the knowledge is from.
func Run(ctx context.Context, known Knowledge, request Request) (Answer, error) {
	if err := request.check(); err != nil {
		return Answer{}, err
	}
	r := &run{
		Request: request, warnings: []string{}, advisories: advisoriesByRecord{},
		enclosingNames: map[string][]name{}, contents: map[product.Key]contents{},
	}
	if err := r.readOwn(); err != nil {
		return Answer{}, err
	}
	results := make([]Result, len(r.Components))
	inquiries := make([]*inquiry, 0, len(results))
	for i, query := range r.Components {
		results[i] = Result{Purl: query.Purl, Coverage: Undetermined, Findings: []Finding{}, Suppressed: []Finding{}, Notes: []string{}}
		if q := r.inquire(query, &results[i]); q != nil {
			inquiries = append(inquiries, q)
		}
	}
	if len(inquiries) > 0 {
		if err := r.answer(ctx, known, inquiries); err != nil {
			return Answer{}, err
		}
	}
	if err := addExploitation(ctx, known, results); err != nil {
		return Answer{}, err
	}
	r.warnOfUnheard()
	if r.unsaid > 0 {
		r.warnings = append(r.warnings, fmt.Sprintf("there are %d more warnings on the request", r.unsaid))
	}
	return Answer{Results: results, Warnings: r.warnings, Subject: r.Subject}, nil
}

// run is what the components of one request share.
type run struct {
	Request
	own ownWord
	// anyEpoch is set if some RPM of the request has an epoch.
	anyEpoch   bool
	statements map[product.Key][]*fact.Statement
	advisories advisoriesByRecord
	// enclosingNames and contents spare each component the work on what is around it.
	enclosingNames map[string][]name
	contents       map[product.Key]contents

	// compared and kept count the pairs of a component and a statement.
	compared, kept int
	warnings       []string
	// unsaid counts the warnings beyond maxWarnings.
	unsaid int
}

// A short request can name a kernel many times over, so the work has bounds of its own.
const (
	maxCompared = 20_000_000
	maxKept     = 500_000
	maxWarnings = 20
)

func (r *run) counted(statements []*fact.Statement) []*fact.Statement {
	if r.compared += len(statements); r.compared > maxCompared || r.kept > maxKept {
		return nil // proceed will refuse the request
	}
	return statements
}

// proceed returns the reason to stop, if there is one.
func (r *run) proceed(ctx context.Context) error {
	if r.compared > maxCompared || r.kept > maxKept {
		return badRequest("too many statements bear on these components for one answer: ask about fewer at a time")
	}
	return ctx.Err()
}

func (r *run) warn(format string, args ...any) {
	if len(r.warnings) == maxWarnings {
		r.unsaid++
		return
	}
	r.warnings = append(r.warnings, text.Line(fmt.Sprintf(format, args...)))
}

func (r *run) answer(ctx context.Context, known Knowledge, inquiries []*inquiry) error {
	areas, err := areasByEcosystem(ctx, known)
	if err != nil {
		return err
	}
	if err := r.readStatements(ctx, known, inquiries); err != nil {
		return err
	}
	r.warnOfIdleWeights()
	wanted := map[record.Ref]bool{}
	for _, q := range inquiries {
		q.cover(areas)
		q.result.Enclosed = slices.ContainsFunc(q.enclosures, func(around enclosure) bool { return len(r.statements[around.Key]) > 0 })
		q.gather()
		q.wantAdvisories(wanted)
		r.kept += len(q.evidence)
		if err := r.proceed(ctx); err != nil {
			return err
		}
	}
	if err := r.advisories.read(ctx, known, wanted); err != nil {
		return err
	}

	// Only the errata's metadata shows which further CVEs may have been rejected, or need a rating.
	covered := map[record.Ref]bool{}
	for _, q := range inquiries {
		q.groups = q.byVulnerability(r.advisories)
		r.kept -= len(q.evidence)
		q.gatherClearances()
		for id, group := range q.groups {
			if r.kept += len(group); isCVE(id) && !wanted[cveRecord(id)] {
				covered[cveRecord(id)] = true
			}
			if isCVE(id) && slices.ContainsFunc(group, func(e *evidence) bool { return e.Severity.Level == "" }) {
				covered[nvdRecord(id)] = true
			}
		}
		if err := r.proceed(ctx); err != nil {
			return err
		}
	}
	if err := r.advisories.read(ctx, known, covered); err != nil {
		return err
	}
	for _, q := range inquiries {
		if err := ctx.Err(); err != nil {
			return err
		}
		q.decide(r.advisories)
	}
	return nil
}

type advisoriesByRecord map[record.Ref]Advisory

// read adds the metadata of the wanted records.
func (a advisoriesByRecord) read(ctx context.Context, known Knowledge, wanted map[record.Ref]bool) error {
	var missing []record.Ref
	for ref := range wanted {
		if _, held := a[ref]; !held {
			missing = append(missing, ref)
		}
	}
	if missing == nil {
		return nil
	}
	slices.SortFunc(missing, record.Ref.Compare)
	found, err := known.Advisories(ctx, missing)
	if err != nil {
		return fmt.Errorf("reading advisories: %w", err)
	}
	maps.Copy(a, found)
	return nil
}

func areasByEcosystem(ctx context.Context, known Knowledge) (map[string][]coverage.Tally, error) {
	areas, err := known.Coverage(ctx)
	if err != nil {
		return nil, fmt.Errorf("reading coverage: %w", err)
	}
	byEcosystem := map[string][]coverage.Tally{}
	for _, area := range areas {
		byEcosystem[area.Ecosystem] = append(byEcosystem[area.Ecosystem], area)
	}
	return byEcosystem, nil
}

// readStatements reads all that is said of the components and of what is around them, in a fixed order.
func (r *run) readStatements(ctx context.Context, known Knowledge, inquiries []*inquiry) error {
	r.statements = make(map[product.Key][]*fact.Statement, len(inquiries))
	for _, q := range inquiries {
		for _, name := range q.names {
			r.statements[name.Key] = nil
		}
		for _, around := range q.enclosures {
			r.statements[around.Key] = nil
		}
	}
	statements, err := r.statementsOn(ctx, known, inquiries)
	if err != nil {
		return fmt.Errorf("reading statements: %w", err)
	}
	for i := range statements {
		s := &statements[i]
		r.statements[s.Product] = append(r.statements[s.Product], s)
	}
	for _, list := range r.statements {
		slices.SortFunc(list, func(a, b *fact.Statement) int {
			if order := a.Record.Compare(b.Record); order != 0 {
				return order
			}
			return a.Compare(b.Subject)
		})
	}
	return r.fileOwn(ctx, known)
}

func hasEpoch(v string) bool { return version.WithoutEpoch(v) != v }
