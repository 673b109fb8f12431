package watched

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/vulnstream/vulnstream/pipeline/postgres"
	"github.com/vulnstream/vulnstream/projections/column"
	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/scan"
)

// Standing is whether a finding counts.
type Standing string

// The standings.
const (
	Open     Standing = "open"
	Excepted Standing = "excepted"
	// Rejected findings are kept only to hear if their CVE comes back.
	Rejected Standing = "rejected"
)

// Body is a finding as it is stored. Images that have the same share one.
type Body struct {
	scan.Finding
	Encoded string
	// Names is that of the finding, worked out once.
	Names []string
}

// NewBody encodes a finding.
func NewBody(f scan.Finding) *Body { return &Body{f, string(canonical.Encode(f)), f.Names()} }

// Bodies decodes each distinct body once. It must be made before it is used.
type Bodies map[string]*Body

func (b Bodies) of(encoded []byte) (*Body, error) {
	if body := b[string(encoded)]; body != nil {
		return body, nil
	}
	f, err := canonical.Decode[scan.Finding](encoded)
	body := &Body{f, string(encoded), f.Names()}
	b[body.Encoded] = body
	return body, err
}

// Finding is one that is stored, or is to be.
type Finding struct {
	Place
	Key      canonical.Digest
	Standing Standing
	Since    time.Time
	*Body
}

// KeyText returns the key as tenants see it.
func (f *Finding) KeyText() string { return "finding:" + f.Key.String() }

const findingColumns = `watched, component, key, standing, since, body`

// scan reads a row that starts with findingColumns, and passes any others to more.
func (b Bodies) scan(row pgx.CollectableRow, more ...any) (f Finding, err error) {
	if err := row.Scan(append([]any{&f.Image, &f.Component, (*column.Digest)(&f.Key), (*string)(&f.Standing), (*column.Time)(&f.Since), nil}, more...)...); err != nil {
		return f, err
	}
	f.Body, err = b.of(row.RawValues()[5])
	return f, err
}

func (b Bodies) selectFindings(ctx context.Context, db postgres.DB, sql string, args ...any) ([]Finding, error) {
	return postgres.Select(ctx, db, func(row pgx.CollectableRow) (Finding, error) { return b.scan(row) }, sql, args...)
}

// Findings returns all of an image's.
func (i *Image) Findings(ctx context.Context, db postgres.DB) ([]Finding, error) {
	return Bodies{}.selectFindings(ctx, db, `SELECT `+findingColumns+` FROM findings WHERE watched = $1 ORDER BY component, key`, i.ID)
}

// FindingsAt returns those of the components at the places.
func FindingsAt(ctx context.Context, db postgres.DB, places []Place) ([]Finding, error) {
	images, components := split(places)
	return Bodies{}.selectFindings(ctx, db, `
		SELECT `+findingColumns+` FROM unnest($1::bigint[], $2::bigint[]) AS wanted (i, c),
		LATERAL (SELECT * FROM findings WHERE watched = i AND component = c ORDER BY key) found`, images, components)
}

// EachWithNames visits the places in some partitions that have a finding to which one of the names leads.
func EachWithNames(ctx context.Context, db postgres.DB, partitions []int, names []string, visit func(Place)) error {
	return eachPlace(ctx, db, visit, `
		SELECT watched, component FROM unnest($2::text[]) wanted, LATERAL (SELECT * FROM findings WHERE names @> ARRAY[wanted] OFFSET 0) f
		WHERE `+inPartitions, partitions, names)
}

// Changes collects writes of findings. The zero value is ready to use.
type Changes struct {
	deleted  []Place
	keys     []canonical.Digest
	inserted postgres.Rows
}

// Delete removes a stored finding.
func (c *Changes) Delete(f *Finding) {
	c.deleted, c.keys = append(c.deleted, f.Place), append(c.keys, f.Key)
}

// Insert adds a finding, after all deletions.
func (c *Changes) Insert(f *Finding) {
	c.inserted.Row().BigInt(f.Image).BigInt(f.Component).Bytes(f.Key[:]).Text(string(f.Standing), string(f.Severity.Level)).
		Time(f.Since).Texts(f.Names).Text(f.Encoded)
}

// Empty reports whether there is nothing to write.
func (c *Changes) Empty() bool { return len(c.deleted) == 0 && c.inserted.Len() == 0 }

// Write makes the changes.
func (c *Changes) Write(ctx context.Context, tx pgx.Tx) error {
	if len(c.deleted) > 0 {
		images, components := split(c.deleted)
		if _, err := tx.Exec(ctx, `
			DELETE FROM findings WHERE ctid = ANY (ARRAY(
			    SELECT f.ctid FROM unnest($1::bigint[], $2::bigint[], $3::bytea[]) AS wanted (i, c, k),
			           LATERAL (SELECT ctid FROM findings WHERE watched = i AND component = c AND key = k OFFSET 0) f))`,
			images, components, column.Digests(c.keys)); err != nil {
			return err
		}
	}
	return c.inserted.CopyTo(ctx, tx.Conn(), `findings (watched, component, key, standing, level, since, names, body)`)
}
