package column

import (
	"encoding/binary"
	"errors"
	"slices"
)

// Writer puts values one after another in a bytea, with no names: numbers as
// varints, and strings and lists after their lengths.
type Writer []byte

// Uint adds a number.
func (w Writer) Uint(n uint64) Writer { return binary.AppendUvarint(w, n) }

// Int adds a number that may be negative.
func (w Writer) Int(n int64) Writer { return binary.AppendVarint(w, n) }

// Hash adds a number whose bits are all as likely to be set.
func (w Writer) Hash(n uint64) Writer { return binary.BigEndian.AppendUint64(w, n) }

// Flag adds 1 or 0.
func (w Writer) Flag(set bool) Writer {
	if set {
		return w.Uint(1)
	}
	return w.Uint(0)
}

// Count adds the length of a list.
func (w Writer) Count(n int) Writer { return w.Uint(uint64(n)) }

// Text adds strings.
func (w Writer) Text(values ...string) Writer {
	for _, v := range values {
		w = append(w.Count(len(v)), v...)
	}
	return w
}

// Change adds a string, without the start that it shares with one that the reader will have.
func (w Writer) Change(from, to string) Writer {
	shared := 0
	for shared < min(len(from), len(to)) && from[shared] == to[shared] {
		shared++
	}
	return w.Count(shared).Text(to[shared:])
}

// Texts adds a list of strings.
func (w Writer) Texts(values []string) Writer {
	size := len(values)
	for _, v := range values {
		size += len(v)
	}
	return slices.Grow(w, size+1).Count(len(values)).Text(values...)
}

// Reader reads what a Writer wrote. Its strings share one allocation. After a
// fault it returns zero values, and Close reports it.
type Reader struct {
	rest   string
	broken bool
}

// NewReader copies data.
func NewReader(data []byte) Reader { return Reader{rest: string(data)} }

func (r *Reader) fail() { r.rest, r.broken = "", true }

// Uint reads a number.
func (r *Reader) Uint() (n uint64) {
	if r.rest != "" && r.rest[0] < 0x80 { // nearly all
		n, r.rest = uint64(r.rest[0]), r.rest[1:]
		return n
	}
	n, size := binary.Uvarint([]byte(r.rest[:min(len(r.rest), binary.MaxVarintLen64)]))
	if size <= 0 {
		r.fail()
		return 0
	}
	r.rest = r.rest[size:]
	return n
}

// Int reads a number that may be negative.
func (r *Reader) Int() int64 {
	n := r.Uint()
	return int64(n>>1) ^ -int64(n&1)
}

// Hash reads what Writer.Hash added.
func (r *Reader) Hash() uint64 {
	var bytes [8]byte
	copy(bytes[:], r.take(8))
	return binary.BigEndian.Uint64(bytes[:])
}

// Count reads the length of a list, which is never more than the bytes that are left.
func (r *Reader) Count() int {
	n := r.Uint()
	if n > uint64(len(r.rest)) {
		r.fail()
		return 0
	}
	return int(n)
}

// Text reads a string.
func (r *Reader) Text() string { return r.take(r.Uint()) }

func (r *Reader) take(n uint64) (text string) {
	if n > uint64(len(r.rest)) {
		r.fail()
		return ""
	}
	text, r.rest = r.rest[:n], r.rest[n:]
	return text
}

// Change reads what Writer.Change added.
func (r *Reader) Change(from string) string {
	shared := r.Uint()
	if shared > uint64(len(from)) {
		r.fail()
		return ""
	}
	return from[:shared] + r.Text()
}

// Texts reads a list of strings.
func (r *Reader) Texts() []string { return ReadList(r, r.Text) }

// ReadList reads a list, each of its items with read. An empty one is nil.
func ReadList[T any](r *Reader, read func() T) (list []T) {
	if n := r.Count(); n > 0 {
		list = make([]T, n)
		for i := range list {
			list[i] = read()
		}
	}
	return list
}

// Close returns an error unless exactly all the data was read.
func (r *Reader) Close() error {
	if r.broken || r.rest != "" {
		return errors.New("the stored bytes are damaged")
	}
	return nil
}
