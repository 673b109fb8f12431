package query

import (
	"context"
	"time"

	"github.com/vulnstream/vulnstream/schema/coverage"
)

// memoLife bounds how late a warning can be that only the clock brings about, such as that a source is overdue.
const memoLife = 100 * time.Millisecond

// visibility names the transactions that a snapshot sees. Every commit changes it, whoever
// makes it and in whichever table, so snapshots that have the same one see the same rows.
type visibility struct {
	serverStart  time.Time
	transactions string
}

// memo holds what every answer needs, for the snapshots of one visibility.
type memo struct {
	visibility
	made time.Time

	whole    once[struct{}]
	standing once[standing]
	coverage once[[]coverage.Tally]
	backlog  once[uint64]
}

func newMemo(seen visibility, now time.Time) *memo {
	return &memo{visibility: seen, made: now, whole: newOnce[struct{}](), standing: newOnce[standing](), coverage: newOnce[[]coverage.Tally](), backlog: newOnce[uint64]()}
}

func (m *memo) serves(seen visibility, now time.Time) bool {
	return m != nil && m.visibility == seen && now.Sub(m.made) < memoLife
}

// shared returns the snapshot's memo, or an empty one if it shares none.
func (s Snapshot) shared() *memo {
	if s.memo == nil {
		return newMemo(visibility{}, time.Time{})
	}
	return s.memo
}

// once is a value that the first to need it reads. The channel holds it, or nil until a reading has succeeded.
type once[T any] chan *T

func newOnce[T any]() once[T] {
	o := make(once[T], 1)
	o <- nil
	return o
}

func (o once[T]) get(ctx context.Context, read func(context.Context) (T, error)) (value T, err error) {
	select {
	case held := <-o:
		defer func() { o <- held }()
		if held != nil {
			return *held, nil
		}
		fresh, err := read(ctx)
		if err == nil {
			held = &fresh
		}
		return fresh, err
	case <-ctx.Done():
		return value, ctx.Err()
	}
}
