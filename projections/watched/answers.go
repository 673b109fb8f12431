package watched

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/vulnstream/vulnstream/pipeline/postgres"
	"github.com/vulnstream/vulnstream/projections/column"
	"github.com/vulnstream/vulnstream/projections/tenants"
	"github.com/vulnstream/vulnstream/schema/scan"
	"github.com/vulnstream/vulnstream/schema/severity"
)

// current is the current scans of tenant $1, each with what is watched of it. So a deleted one is gone at once.
const current = `
	FROM scans s LEFT JOIN watched w USING (tenant, target) LEFT JOIN policies p USING (tenant) WHERE tenant = $1 AND sbom IS NOT NULL`

// expired tests whether an exception of tenant $1 has ended, and the stage has yet to notice.
const expired = `EXISTS (SELECT FROM readers WHERE readers.tenant = $1 AND expiry_at <= now())`

// pending tests a row of current.
const pending = `((w.generation, w.policy) IS DISTINCT FROM (s.generation, coalesce(p.revision, 0)) OR w.due_at IS NOT NULL OR ` + expired + `)`

const watchColumns = `s.image, coalesce(nullif(target, s.image), ''), scan_id, succeeded_at, ` + pending + `, coalesce(problem, '')`

func watchTargets(w *scan.Watch) []any {
	return []any{&w.Image, &w.Project, &w.ScanID, (*column.Time)(&w.Submitted), &w.Pending, &w.Problem}
}

// List returns a tenant's targets after a name, in order.
func List(ctx context.Context, db postgres.DB, t scan.Tenant, after string, limit int) ([]scan.Summary, error) {
	return postgres.Select(ctx, db, func(row pgx.CollectableRow) (s scan.Summary, err error) {
		var counts map[severity.Level]int
		if err = row.Scan(append(watchTargets(&s.Watch), &s.Uncovered, column.JSON(&counts))...); counts != nil {
			s.Open = &counts
		}
		return s, err
	}, `
		SELECT `+watchColumns+`, coalesce(uncovered, 0), CASE WHEN w.generation = s.generation AND w.policy IS NOT NULL THEN (
		    SELECT coalesce(json_object_agg(level, n)::text, '{}')
		    FROM (SELECT level, count(*) AS n FROM findings WHERE watched = w.id AND standing = 'open' GROUP BY level) levels) END
		`+current+` AND target > $2 ORDER BY target LIMIT $3`, t, after, limit)
}

// Doubts counts the targets of a tenant that may have more findings than are stored.
type Doubts struct {
	// Pending ones await their evaluation, and Uncovered ones lacked coverage at their last.
	Pending, Uncovered int
	// Outdated projects have a later SBOM that could not be read.
	Outdated      int
	FirstOutdated string
}

// Doubtful returns a tenant's doubts.
func Doubtful(ctx context.Context, db postgres.DB, t scan.Tenant) (d Doubts, err error) {
	err = db.QueryRow(ctx, `
		SELECT count(*) FILTER (WHERE waits), count(*) FILTER (WHERE uncovered > 0), count(*) FILTER (WHERE outdated), coalesce(min(target) FILTER (WHERE outdated), '')
		FROM (SELECT target, uncovered, `+pending+` AS waits, target <> s.image AND EXISTS (
		          SELECT FROM scans later WHERE (later.tenant, later.target) = (s.tenant, s.target) AND later.error <> '' AND later.attempted_at >= s.attempted_at) AS outdated
		      `+current+` OFFSET 0) targets`, t).Scan(&d.Pending, &d.Uncovered, &d.Outdated, &d.FirstOutdated)
	return d, err
}

// OwesRecheck reports whether some of a tenant's findings may rest on what the hub said with work in flight.
func OwesRecheck(ctx context.Context, db postgres.DB, t scan.Tenant) (owed bool, err error) {
	err = db.QueryRow(ctx, `
		SELECT EXISTS (SELECT FROM rechecks WHERE partition = $2) OR EXISTS (SELECT FROM watched WHERE tenant = $1 AND provisional AND due_at IS NULL)`,
		t, tenants.PartitionOf(t)).Scan(&owed)
	return owed, err
}

// FindingsOf returns a target's state and findings, the gravest first, or tenants.ErrNoScan.
func FindingsOf(ctx context.Context, db postgres.DB, t scan.Tenant, target string) (answer scan.Findings, err error) {
	var image Image
	err = db.QueryRow(ctx, `SELECT `+watchColumns+`, coalesce(w.id, 0) `+current+` AND target = $2`, t, target).
		Scan(append(watchTargets(&answer.Watch), &image.ID)...)
	if errors.Is(err, pgx.ErrNoRows) {
		return answer, tenants.ErrNoScan
	} else if err != nil {
		return answer, err
	}
	all, err := image.Findings(ctx, db)
	answer.Findings, answer.Excepted = tracked(all, Open), tracked(all, Excepted)
	return answer, err
}

func tracked(all []Finding, standing Standing) (list []scan.Tracked) {
	for _, f := range all {
		if f.Standing == standing {
			list = append(list, scan.Tracked{Key: f.KeyText(), Finding: f.Finding, Since: f.Since})
		}
	}
	exploited := map[bool]int{true: 1}
	slices.SortFunc(list, func(a, b scan.Tracked) int {
		return cmp.Or(exploited[b.KEV]-exploited[a.KEV], b.Severity.Level.Compare(a.Severity.Level),
			cmp.Compare(a.Vulnerability, b.Vulnerability), cmp.Compare(a.Purl, b.Purl), cmp.Compare(a.Key, b.Key))
	})
	return list
}

// Affected returns a tenant's targets, after a name and in order, that have a finding to which an id leads.
func Affected(ctx context.Context, db postgres.DB, t scan.Tenant, id, after string, limit int) (page []scan.Affected, err error) {
	type row struct {
		target scan.Target
		Finding
	}
	bodies := Bodies{}
	var group []Finding
	err = postgres.Each(ctx, db, func(from pgx.CollectableRow) (r row, err error) {
		r.Finding, err = bodies.scan(from, &r.target.Image, &r.target.Project)
		return r, err
	}, func(r row) error {
		if len(page) == 0 || page[len(page)-1].Target != r.target {
			page, group = append(page, scan.Affected{Target: r.target}), nil
		}
		last := &page[len(page)-1]
		group = append(group, r.Finding)
		last.Findings, last.Excepted = tracked(group, Open), tracked(group, Excepted)
		return nil
	}, `
		WITH hit AS MATERIALIZED (SELECT watched, component, key FROM findings WHERE names @> ARRAY[$2] AND standing <> 'rejected'),
		page AS (SELECT w.id, w.image, target `+current+` AND w.id IN (SELECT watched FROM hit) AND target > $3 ORDER BY target LIMIT $4)
		SELECT `+findingColumns+`, image, coalesce(nullif(target, image), '')
		FROM page JOIN hit ON watched = id JOIN findings USING (watched, component, key) ORDER BY target`, t, strings.ToLower(strings.TrimSpace(id)), after, limit)
	return page, err
}
