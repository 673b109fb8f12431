package osv

import (
	"hash/maphash"
	"strings"
	"sync/atomic"
)

const (
	memoSlots    = 1 << 12
	maxMemoBytes = 256
)

var memoSeed = maphash.MakeSeed()

// memo remembers recent answers of a pure function of two short strings, which
// thousands of records each ask alike. It is safe for concurrent use.
type memo[V any] struct {
	compute func(a, b string) (V, error)
	slots   [memoSlots]atomic.Pointer[answer[V]]
}

type answer[V any] struct {
	question [2]string
	value    V
	err      error
}

func (m *memo[V]) get(a, b string) (V, error) {
	if len(a)+len(b) > maxMemoBytes {
		return m.compute(a, b)
	}
	question := [2]string{a, b}
	slot := &m.slots[maphash.Comparable(memoSeed, question)%memoSlots]
	known := slot.Load()
	if known == nil || known.question != question {
		known = &answer[V]{question: [2]string{strings.Clone(a), strings.Clone(b)}}
		known.value, known.err = m.compute(known.question[0], known.question[1])
		slot.Store(known)
	}
	return known.value, known.err
}
