package connector

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/vulnstream/vulnstream/projections/documents"
	"github.com/vulnstream/vulnstream/projections/feeds"
	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/coverage"
	"github.com/vulnstream/vulnstream/schema/formats"
	"github.com/vulnstream/vulnstream/schema/formats/upstream"
	"github.com/vulnstream/vulnstream/schema/record"
	"github.com/vulnstream/vulnstream/schema/text"
)

// part is the Part that a connector fills.
type part struct {
	*generation
	name      string
	from      string
	sightings *documents.Sightings
	storer    *storer
	named     []documents.Scope
	again     repetition

	copies int
	// anonymous counts unreadable files that could have been any record.
	anonymous int
	deleted   []string
	families  []string
	advanced  *string
	complete  bool
	failed    bool
}

// run reads the part and makes it take effect. Its error is never the feed's.
func (p *part) run(ctx context.Context, read func(Part) error) error {
	cursor, err := feeds.LoadCursor(ctx, p.Pool, p.Source, p.name)
	if err != nil {
		return err
	}
	if !p.pass.Full && (p.pass.Reconcile == 0 || cursor.SinceWhole < p.pass.Reconcile) {
		p.from = cursor.Value
	}
	if p.sightings, err = documents.NewSightings(ctx, p.Pool, p.Source); err != nil {
		return err
	}
	defer p.sightings.Close(ctx)

	// A part that is named for a scope puts it in doubt even if it yields nothing.
	if area := p.pass.Format.Area(p.name); p.name != "" && area != (coverage.Area{}) && cursor.Value == "" {
		p.named = []documents.Scope{{Name: p.name, Records: 1, Area: area}}
		if err := p.write(ctx, func(tx pgx.Tx) error { return documents.OpenScopes(ctx, tx, p.Source, p.named) }); err != nil {
			return err
		}
	}

	p.storer = newStorer(ctx, p)
	defer p.storer.cancel(nil)
	unread := read(p)
	if err := cmp.Or(p.storer.wait(), context.Cause(ctx)); err != nil {
		return err
	}
	if unread != nil {
		p.Fail(unread)
	}
	if p.again.repeated {
		return p.repeat(ctx)
	}
	return p.settle(ctx)
}

// settle observes what was read and then, if all went well, what was not. The
// cursor comes last, so it never gets ahead of the data.
func (p *part) settle(ctx context.Context) error {
	scopes, err := p.sightings.Scopes(ctx)
	if err != nil {
		return err
	}
	for i, scope := range scopes {
		scopes[i].Area = p.pass.Format.Area(scope.Name)
	}
	if err := p.write(ctx, func(tx pgx.Tx) error { return documents.OpenScopes(ctx, tx, p.Source, scopes) }); err != nil {
		return err
	}
	if p.families != nil { // the others stay in doubt
		scopes = slices.DeleteFunc(scopes, func(s documents.Scope) bool { return !slices.Contains(p.families, s.Family()) })
	}
	if err := p.observe(ctx); err != nil {
		return err
	}
	if err := p.sightings.Remember(ctx); err != nil {
		return err
	}
	withheld, err := p.remove(ctx, scopes)
	if err != nil || p.failed {
		return err
	}
	return p.conclude(ctx, scopes, withheld)
}

// conclude records that the scopes were read to the end.
func (p *part) conclude(ctx context.Context, scopes []documents.Scope, withheld bool) error {
	return p.write(ctx, func(tx pgx.Tx) error {
		if err := documents.CloseScopes(ctx, tx, p.Source, p.named, p.Origin, false); err != nil {
			return err
		}
		if err := documents.CloseScopes(ctx, tx, p.Source, scopes, p.Origin, p.complete); err != nil || withheld {
			return err
		}
		if _, undivided := p.pass.Format.(formats.Undivided); undivided && p.complete {
			ended, err := documents.EndOtherScopes(ctx, tx, p.Source, append(scopes, documents.Scope{Name: p.name}))
			if p.EndedScopes = append(p.EndedScopes, ended...); err != nil {
				return err
			}
		}
		if err := p.remember(ctx, tx, scopes); err != nil || p.advanced == nil {
			return err
		}
		return feeds.SaveCursor(ctx, tx, p.Source, p.name, *p.advanced, p.from == "")
	})
}

// Cursor implements Part.
func (p *part) Cursor() string { return p.from }

// Advance implements Part.
func (p *part) Advance(cursor string) { p.advanced = &cursor }

// Remove implements Part.
func (p *part) Remove(name string) { p.deleted = append(p.deleted, text.Line(name)) }

// Within implements Part.
func (p *part) Within(families ...string) { p.families = families }

// Complete implements Part.
func (p *part) Complete() { p.complete = true }

// Fail implements Part.
func (p *part) Fail(err error) {
	if p.failed = true; p.name != "" {
		err = fmt.Errorf("%s: %w", p.name, err)
	}
	p.fail(err)
}

// Put implements Part.
func (p *part) Put(c Copy) error {
	p.copies++
	if c.compressed == nil {
		c.digest = canonical.Sum(c.Document)
	}
	seen := documents.Sighting{
		Order: p.copies, ID: c.ID, Name: text.Line(c.Name), Stamp: text.Line(c.Stamp), Current: c.Current,
		Document: c.digest, Size: len(c.Document),
	}
	if c.Unreadable == nil && !record.UsableID(c.ID) {
		c.Unreadable = record.ErrUnusableID
	}
	if c.Unreadable == nil {
		seen.Modified, seen.Shared = formats.Instant(c.Modified), c.Shared
		for _, scope := range c.Scopes {
			seen.Scopes = append(seen.Scopes, text.Line(scope))
		}
		return p.storer.add(seen, c)
	}

	seen.ID = record.UnreadableID(seen.Document)
	foreign := upstream.Foreign(p.Source, c.Document)
	if len(p.Unreadable) < listed {
		p.Unreadable = append(p.Unreadable, Unreadable{File: seen.Name, Reason: text.Line(cmp.Or(foreign, c.Unreadable).Error())})
	}
	if c.Stamp == "" {
		p.anonymous++
	} else if _, err := p.Lacks([]Entry{c.Entry}); err != nil { // the record that the entry held is still listed
		return err
	}
	// Another source's file is a slip of the hand and no bad record of this one.
	// Kept, it would be listed for ever.
	if foreign != nil && p.Origin == record.File {
		p.Records.Refused++
		return nil
	}
	return p.storer.add(seen, c)
}

// Lacks implements Part.
func (p *part) Lacks(entries []Entry) (lacking []Entry, err error) {
	if err := p.storer.wait(); err != nil {
		return nil, err
	}
	for chunk := range slices.Chunk(entries, p.Limits.Events) {
		names, stamps := make([]string, len(chunk)), make([]string, len(chunk))
		for i, e := range chunk {
			names[i], stamps[i] = text.Line(e.Name), text.Line(e.Stamp)
		}
		indexes, err := p.sightings.List(p.ctx, names, stamps)
		if err != nil {
			return nil, p.storer.abort(err)
		}
		for _, i := range indexes {
			lacking = append(lacking, chunk[i])
		}
	}
	return lacking, nil
}
