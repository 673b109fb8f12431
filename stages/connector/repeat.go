package connector

import (
	"context"
	"fmt"
	"runtime/debug"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/vulnstream/vulnstream/pipeline/meter"
	"github.com/vulnstream/vulnstream/projections/documents"
	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/record"
)

// forecast is what reading a part's input again would find. It is kept only if that would observe nothing.
type forecast struct {
	Scopes     []documents.Scope `json:"scopes"`
	Records    documents.Counts  `json:"records"`
	PassedOver int               `json:"passedOver"`
	Unreadable []Unreadable      `json:"unreadable"`
	Skipped    int               `json:"skipped"`
}

// repetition is a part's means to spare the next pass the reading of the same bytes.
type repetition struct {
	documents.Reading[forecast]
	// repeated is set if this part was spared it, and restless if the next would observe something.
	repeated, restless bool
}

// Repeat implements Repeatable.
func (p *part) Repeat(input []string, digest func() canonical.Digest) (skipped int, repeated bool, err error) {
	build, _ := debug.ReadBuildInfo() // another program may split the same bytes otherwise
	manner := fmt.Appendf(nil, "%q %s %d %t %t %s", input, p.Origin, p.pass.Format.Version(), p.complete, p.pass.Rewind, build)
	p.again.Source, p.again.Input = p.Source, canonical.Sum(manner)

	last := p.again.Reading
	if stands, err := last.Load(p.ctx, p.Pool); err != nil {
		return 0, false, p.storer.abort(err)
	} else if !stands || last.Content != digest() {
		return 0, false, nil
	}
	p.again.Reading, p.again.repeated = last, true
	return last.Found.Skipped, true, nil
}

// Read implements Repeatable.
func (p *part) Read(content canonical.Digest, skipped int) {
	p.again.Content, p.again.Found.Skipped = content, skipped
}

// foresee counts a record as the next reading of its best copy would, given what this one made of it.
func (p *part) foresee(history []record.Observation, f finding, effect record.Effect) {
	if p.again.Content.IsZero() {
		return
	}
	if f.observe {
		var observe bool
		effect, observe = record.Consider(append(slices.Clip(history), f.entry.Observation), f.entry.Observation)
		p.again.restless = p.again.restless || observe
	}
	switch {
	case f.entry.Record.Unreadable():
	case effect == record.Older:
		p.again.Found.Records.Older++
	default:
		p.again.Found.Records.Unchanged++
	}
}

// remember keeps the forecast of a part that has ended well.
func (p *part) remember(ctx context.Context, tx pgx.Tx, scopes []documents.Scope) error {
	if p.again.Content.IsZero() || p.again.repeated || p.again.restless {
		return nil
	}
	next := &p.again.Found
	next.Scopes, next.Records.Refused, next.PassedOver, next.Unreadable = scopes, p.Records.Refused, p.PassedOver, p.Unreadable
	p.again.Generation = p.ID
	return p.again.Save(ctx, tx)
}

// repeat settles the part as was forecast. Scopes are written anew, since a pass can change them without observing.
func (p *part) repeat(ctx context.Context) error {
	found := p.again.Found
	p.Records, p.PassedOver, p.Unreadable = found.Records, found.PassedOver, found.Unreadable
	meter.From(ctx).Wrote(Name, found.Records.Unchanged+found.Records.Older+found.Records.Refused, 0)
	waiting := map[string]int{}
	if p.complete {
		for _, scope := range found.Scopes {
			p.CompleteScopes, waiting[scope.Name] = append(p.CompleteScopes, scope.Name), 0
		}
		slices.Sort(p.CompleteScopes)
	}
	if err := p.write(ctx, func(tx pgx.Tx) error {
		if err := documents.OpenScopes(ctx, tx, p.Source, found.Scopes); err != nil {
			return err
		}
		return documents.Withhold(ctx, tx, p.Source, waiting)
	}); err != nil {
		return err
	}
	return p.conclude(ctx, found.Scopes, false)
}
