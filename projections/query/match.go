package query

import (
	"context"
	"fmt"
	"time"

	"github.com/vulnstream/vulnstream/projections/column"
	"github.com/vulnstream/vulnstream/projections/documents"
	"github.com/vulnstream/vulnstream/schema/match"
)

// clockSkew is how far a caller's "now" may be ahead of the database's.
const clockSkew = time.Minute

// witness is knowledge that can say how far it is to be trusted.
type witness interface {
	match.Knowledge
	// standing returns the sources that have completed a pass, and why the knowledge may lack something.
	standing(context.Context) (completed, warnings []string, err error)
}

// Match answers a request from what the hub knows, or knew at its AsOf.
func (s Snapshot) Match(ctx context.Context, request match.Request) (answer match.Answer, err error) {
	known, at, err := s.knowledgeAt(ctx, request.AsOf)
	if err != nil {
		return answer, err
	}
	completed, warnings, err := known.standing(ctx)
	if err != nil {
		return answer, err
	}
	answer, err = match.Run(ctx, known, request)
	if err == nil && request.AsOf.IsZero() {
		answer.Pending, err = s.Backlog(ctx)
	}
	answer.AsOf, answer.Sources, answer.Warnings = at, completed, append(warnings, answer.Warnings...)
	return answer, err
}

// now returns the snapshot's time by the database's clock.
func (s Snapshot) now(ctx context.Context) (now time.Time, err error) {
	if now = s.at; now.IsZero() {
		err = s.QueryRow(ctx, `SELECT now()`).Scan((*column.Time)(&now))
	}
	return now, err
}

func (s Snapshot) knowledgeAt(ctx context.Context, at time.Time) (witness, time.Time, error) {
	now, err := s.now(ctx)
	if err != nil || at.IsZero() {
		return s, now, err
	}
	if at.After(now.Add(clockSkew)) {
		return nil, at, fmt.Errorf("%w as of %s, which is in the future", match.ErrBadRequest, at.Format(time.RFC3339))
	}
	if horizon, err := documents.Horizon(ctx, s); err != nil {
		return nil, at, err
	} else if at.Before(horizon) {
		return nil, at, fmt.Errorf("%w as of %s: this hub keeps history only from %s on",
			match.ErrBadRequest, at.Format(time.RFC3339), horizon.Format(time.RFC3339Nano))
	}
	sources, err := documents.SourcesAt(ctx, s, at)
	return past{db: s, at: at, sources: sources}, at.UTC(), err
}
