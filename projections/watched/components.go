package watched

import (
	"context"
	"encoding/binary"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/vulnstream/vulnstream/pipeline/postgres"
	"github.com/vulnstream/vulnstream/projections/column"
	"github.com/vulnstream/vulnstream/projections/tenants"
	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/match"
	"github.com/vulnstream/vulnstream/schema/product"
	"github.com/vulnstream/vulnstream/schema/scan"
)

// Product stands for a product's key. Should two share one, that costs only an evaluation.
type Product int64

// ProductOf returns what stands for a key.
func ProductOf(key product.Key) Product { return Product(shortHash([]byte(key))) }

func shortHash(data []byte) int64 {
	sum := canonical.Sum(data)
	return int64(binary.BigEndian.Uint64(sum[:]))
}

// Place is one component of one image, or with WholeImage all of it.
type Place struct{ Image, Component int64 }

// WholeImage is the component on which the products around all the others bear.
const WholeImage = 0

// Component is one of an image's.
type Component struct {
	Place
	// Query is its match.Query as JSON, without what it is within, so it is the same in every image that has it.
	Query string
	// Reachability is what its scan says of each vulnerability, by id in lower case.
	Reachability map[string]scan.Reach

	enclosure int
}

type enclosure struct {
	Within       []string `json:"within,omitempty"`
	PartlyWithin []string `json:"partlyWithin,omitempty"`
}

// Enclose returns a function that adds to a component's query what it is within.
func (i *Image) Enclose() (func(*Component, *match.Query), error) {
	all, err := canonical.Decode[[]enclosure](i.enclosures)
	return func(c *Component, q *match.Query) {
		q.Within, q.PartlyWithin = all[c.enclosure].Within, all[c.enclosure].PartlyWithin
	}, err
}

// Index stores the components of a scan in place of its target's earlier ones, and makes its whole evaluation due.
func Index(ctx context.Context, tx pgx.Tx, c *scan.Completed, parts []match.Part, cause scan.Cause) error {
	var enclosures []enclosure
	places, enclosureOf := map[string]int{}, make([]int, len(parts))
	for i, p := range parts {
		e := enclosure{p.Within, p.PartlyWithin}
		text := string(canonical.Encode(e))
		if _, known := places[text]; !known {
			places[text], enclosures = len(enclosures), append(enclosures, e)
		}
		enclosureOf[i] = places[text]
	}
	var id int64
	if err := tx.QueryRow(ctx, `
		INSERT INTO watched (tenant, target, partition, image, generation, matcher, enclosures, due_at, cause) VALUES ($1, $2, $3, $4, $5, $6, $7, now(), $8)
		ON CONFLICT (tenant, target) DO UPDATE SET image = $4, generation = $5, matcher = $6, enclosures = $7, policy = NULL, due_at = now(), cause = $8
		RETURNING id`,
		c.Tenant, c.Name(), tenants.PartitionOf(c.Tenant), c.Image, c.Generation(), match.Version, canonical.Encode(enclosures), canonical.Encode(cause),
	).Scan(&id); err != nil {
		return err
	}
	if _, err := tx.Exec(ctx, `DELETE FROM components WHERE watched = $1`, id); err != nil {
		return err
	}
	var rows postgres.Rows
	reachability, around := reachabilityByPurl(c), map[product.Key]bool{}
	for i, p := range parts {
		p.Within, p.PartlyWithin = nil, nil
		// What only the rest of the SBOM decides is no part of a component's identity.
		component := shortHash(canonical.Encode(match.Query{Purl: p.Purl, CPEs: p.CPEs, Context: p.Context}))
		query, reach := canonical.Encode(p.Query), []byte{}
		if states := reachability[scan.Unqualified(p.Purl)]; states != nil {
			reach = canonical.Encode(states)
		}
		if p.Products == nil { // nothing can bear on it, but it counts as a gap
			p.Products = []product.Key{""}
		}
		for _, key := range p.Products {
			rows.Row().BigInt(id).BigInt(component).BigInt(int64(ProductOf(key))).Int(enclosureOf[i]).Bytes(query).Bytes(reach)
		}
		for _, key := range p.Around {
			around[key] = true
		}
	}
	for _, key := range slices.Sorted(maps.Keys(around)) {
		rows.Row().BigInt(id).BigInt(WholeImage).BigInt(int64(ProductOf(key))).Int(0).Text("", "")
	}
	return rows.CopyTo(ctx, tx.Conn(), `components (watched, component, product, enclosure, query, reachability)`)
}

// reachabilityByPurl keeps the gravest state where spellings of a purl differ.
func reachabilityByPurl(c *scan.Completed) map[string]map[string]scan.Reach {
	byPurl := map[string]map[string]scan.Reach{}
	if c.Reachability == nil {
		return byPurl
	}
	for _, r := range c.Reachability.Findings {
		purl, id := scan.Unqualified(r.Purl), strings.ToLower(r.Vulnerability)
		if byPurl[purl] == nil {
			byPurl[purl] = map[string]scan.Reach{}
		}
		byPurl[purl][id] = scan.Graver(byPurl[purl][id], r.State)
	}
	return byPurl
}

func scanComponent(row pgx.CollectableRow) (c Component, err error) {
	var query []byte
	err = row.Scan(&c.Image, &c.Component, &c.enclosure, &query, column.JSON(&c.Reachability))
	c.Query = string(query)
	return c, err
}

const componentColumns = `watched, component, enclosure, query, reachability`

// Components returns all of an image's.
func (i *Image) Components(ctx context.Context, db postgres.DB) ([]Component, error) {
	return postgres.Select(ctx, db, scanComponent, `
		SELECT DISTINCT ON (component) `+componentColumns+` FROM components WHERE watched = $1 AND component <> 0 ORDER BY component`, i.ID)
}

func split(places []Place) (images, components []int64) {
	images, components = make([]int64, len(places)), make([]int64, len(places))
	for i, p := range places {
		images[i], components[i] = p.Image, p.Component
	}
	return images, components
}

// ComponentsAt returns the components that are at the places.
func ComponentsAt(ctx context.Context, db postgres.DB, places []Place) ([]Component, error) {
	images, components := split(places)
	return postgres.Select(ctx, db, scanComponent, `
		SELECT `+componentColumns+` FROM unnest($1::bigint[], $2::bigint[]) AS wanted (i, c),
		LATERAL (SELECT * FROM components WHERE watched = i AND component = c LIMIT 1) found`, images, components)
}

// EachOnProducts visits the places in some partitions on which the products bear.
func EachOnProducts(ctx context.Context, db postgres.DB, partitions []int, products []Product, visit func(Place)) error {
	return eachPlace(ctx, db, visit, `
		SELECT watched, component FROM unnest($2::bigint[]) wanted, LATERAL (SELECT * FROM components WHERE product = wanted OFFSET 0) c
		WHERE `+inPartitions, partitions, products)
}

// inPartitions tests a row's image against $1. A lone worker is spared the look.
var inPartitions = `(cardinality($1::integer[]) = ` + strconv.Itoa(tenants.Partitions) + ` OR (SELECT partition FROM watched w WHERE w.id = watched) = ANY ($1))`

func eachPlace(ctx context.Context, db postgres.DB, visit func(Place), sql string, args ...any) error {
	var p Place
	rows, _ := db.Query(ctx, sql, args...) // ForEachRow has the error
	_, err := pgx.ForEachRow(rows, []any{&p.Image, &p.Component}, func() error { visit(p); return nil })
	return err
}
