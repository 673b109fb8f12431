package normalize

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/vulnstream/vulnstream/projections/documents"
	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/event"
	"github.com/vulnstream/vulnstream/schema/formats"
	"github.com/vulnstream/vulnstream/schema/formats/upstream"
	"github.com/vulnstream/vulnstream/schema/record"
	"github.com/vulnstream/vulnstream/schema/text"
)

var buffers = sync.Pool{New: func() any { return new([]byte) }}

// Derive returns what each record says as of the given observation. It depends
// on nothing but the record's observations up to that one and their documents,
// which is what makes every rebuild agree.
func (h Handler) Derive(ctx context.Context, observed []event.Observed) ([]event.Normalized, error) {
	histories, err := documents.Histories(ctx, h.DB, rowsOf(observed))
	if err != nil {
		return nil, err
	}
	asOf := make([][]record.Observation, len(observed))
	var likely []canonical.Digest
	for i, o := range observed {
		history := histories[o.Row]
		end := slices.IndexFunc(history, func(past record.Observation) bool { return past.ID == o.Observation })
		if end < 0 {
			return nil, fmt.Errorf("observation %d of %s is missing", o.Observation, o.Record)
		}
		asOf[i] = history[:end+1]
		// The event's weight accounts for this document and for no other.
		if own := history[end].Document; !own.IsZero() {
			likely = append(likely, own)
		}
	}
	shelf, err := documents.Fetch(ctx, h.DB, likely...)
	if err != nil {
		return nil, err
	}
	// One document is unpacked at a time, into a buffer that no claim set refers to.
	var opened canonical.Digest
	buffer := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	load := func(digest canonical.Digest) (_ []byte, err error) {
		if digest != opened {
			from := shelf
			if from[digest] == nil {
				if from, err = documents.Fetch(ctx, h.DB, digest); err != nil {
					return nil, err
				}
			}
			*buffer, err = from.Open((*buffer)[:0], digest)
			opened = digest
		}
		return *buffer, cmp.Or(err, ctx.Err())
	}

	derived := make([]event.Normalized, len(observed))
	for i, o := range observed {
		format := h.Formats.Of(o.Record.Source)
		if format == nil {
			return nil, fmt.Errorf("this program has no normalizer for %s", o.Record)
		}
		claims, err := claimsOf(o.Record, format, asOf[i], load)
		if err != nil {
			return nil, err
		}
		derived[i] = event.Normalized{Observed: o, FormatVersion: format.Version(), Claims: &claims}
	}
	return derived, nil
}

// claimsOf normalizes the document in force. One that cannot be read is listed
// and treated as never observed, which leaves the previous one in force.
func claimsOf(ref record.Ref, format formats.Format, history []record.Observation, load func(canonical.Digest) ([]byte, error)) (event.Claims, error) {
	var claims event.Claims
	for {
		digest := record.Fold(history).Effective.Document
		if digest.IsZero() {
			return claims, nil
		}
		document, err := load(digest)
		if err != nil {
			return claims, err
		}
		set, refusal := formats.Claims(format, ref.ID, document)
		if refusal == nil && ref.Unreadable() {
			refusal = record.ErrUnusableID
		}
		if refusal == nil {
			claims.Document, claims.Set = digest, set
			return claims, nil
		}
		claims.Unreadable = append(claims.Unreadable, event.Unreadable{Document: digest, Reason: text.Line(cmp.Or(upstream.Foreign(ref.Source, document), refusal).Error())})
		history = slices.DeleteFunc(slices.Clone(history), func(o record.Observation) bool { return o.Document == digest })
	}
}
