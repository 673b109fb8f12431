package mirror

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/vulnstream/vulnstream/pipeline/postgres"
	"github.com/vulnstream/vulnstream/projections/advisories"
	"github.com/vulnstream/vulnstream/projections/column"
	"github.com/vulnstream/vulnstream/projections/documents"
	"github.com/vulnstream/vulnstream/schema/coverage"
	"github.com/vulnstream/vulnstream/schema/formats/osv"
	"github.com/vulnstream/vulnstream/schema/osvapi"
	"github.com/vulnstream/vulnstream/schema/record"
)

// distributions are the sources, other than OSV's, that are served as derived records.
// The rest rely on conditions and clearances, which a client of OSV would not apply.
var distributions = []string{"alpine-secdb", "debian-security-tracker"}

// served selects the records r that the mirror is made from, given distributions as $1.
const served = `(split_part(r.source, ':', 1) = 'osv' OR r.source = ANY ($1))`

func isServed(source string) bool {
	return osvapi.IsOSV(record.Ref{Source: source}) || slices.Contains(distributions, source)
}

// holding is an area that some of a source's records speak for.
type holding struct {
	source string
	coverage.Area
}

// vouches reports whether the records are more than strays, or what is left of a feed that is no longer read.
func (h holding) vouches(doubts []documents.Doubt) bool {
	return h.Depth != coverage.Incidental && !slices.ContainsFunc(doubts, func(d documents.Doubt) bool {
		return d.Caveat == coverage.Unfollowed && d.Source == h.source && d.Ecosystem == h.Ecosystem && d.Release == h.Release
	})
}

// survey returns the folders of which the hub has a database.
func survey(ctx context.Context, db postgres.DB, doubts []documents.Doubt) ([]Folder, error) {
	vouched, unfinished := map[string]bool{}, map[string]bool{}
	for _, d := range doubts {
		if d.Caveat == coverage.Unfinished && (isServed(d.Source) || d.Source == string(record.Seed)) {
			unfinished[d.Ecosystem] = true
		}
	}
	err := postgres.Each(ctx, db, scanHoldings, func(holdings []holding) error {
		for _, h := range holdings {
			vouched[h.Ecosystem] = vouched[h.Ecosystem] || h.vouches(doubts)
		}
		return nil
	}, `SELECT DISTINCT r.source, a.coverage FROM records r JOIN advisories a ON a.record = r.row WHERE `+served, distributions)
	if err != nil {
		return nil, err
	}
	listed, err := postgres.Select(ctx, db, func(row pgx.CollectableRow) (f Folder, err error) {
		err = row.Scan(&f.Name, &f.Records, (*column.Digest)(&f.Digest))
		return f, err
	}, `SELECT folder, count(*), sha256(int4send($1) || string_agg(
		    sha256(textsend(name) || timestamptz_send(modified) || int8send(crc) || int4send(length(body)) || coalesce(content, '')), '' ORDER BY name))
		FROM mirror_records, unnest(folders) folder GROUP BY folder ORDER BY folder COLLATE "C"`, version)
	var folders []Folder
	for _, f := range listed {
		ecosystem := osv.Format{}.Area(f.Name).Ecosystem
		if f.Unfinished = unfinished[ecosystem]; ecosystem != "" && (f.Unfinished || vouched[ecosystem]) {
			folders = append(folders, f)
		}
	}
	return folders, err
}

func scanHoldings(row pgx.CollectableRow) (holdings []holding, err error) {
	var source string
	var areas []coverage.Area
	err = row.Scan(&source, (*advisories.Areas)(&areas))
	for _, area := range areas {
		holdings = append(holdings, holding{source, area})
	}
	return holdings, err
}
