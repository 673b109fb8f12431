package advisories

import (
	_ "embed"
	"encoding/binary"
	"errors"
	"time"

	"github.com/klauspost/compress/s2"
)

// phrases primes the compressor, since one record is too short to learn from.
// Stored rows refer to it by position, so it can change only with a migration that has them derived again.
//
//go:embed phrases.txt
var phrases []byte

var dictionary = s2.MakeDictManual(phrases, 0)

var errDamaged = errors.New("a stored advisory is damaged")

// packer writes a sequence of values. Numbers and lengths come first and all
// text after them, so that phrases run on unbroken and a reader makes one string.
type packer struct{ numbers, text []byte }

func (p *packer) number(n int64) { p.numbers = binary.AppendVarint(p.numbers, n) }

func (p *packer) length(n int) { p.numbers = binary.AppendUvarint(p.numbers, uint64(n)) }

func (p *packer) string(s string) {
	p.length(len(s))
	p.text = append(p.text, s...)
}

func (p *packer) strings(list []string) {
	p.length(len(list))
	for _, s := range list {
		p.string(s)
	}
}

func (p *packer) flag(set bool) {
	if set {
		p.length(1)
	} else {
		p.length(0)
	}
}

func (p *packer) time(t time.Time) {
	_, offset := t.Zone()
	p.number(t.Unix())
	p.number(int64(t.Nanosecond()))
	p.number(int64(offset))
}

// finish returns what was written, and leaves p empty.
func (p *packer) finish() []byte {
	out := make([]byte, 0, binary.MaxVarintLen64+len(p.numbers)+s2.MaxEncodedLen(len(p.text)))
	out = append(binary.AppendUvarint(out, uint64(len(p.numbers))), p.numbers...)
	out = append(out, dictionary.Encode(out[len(out):], p.text)...) //nolint:staticcheck // its successor is another module, and another format
	p.numbers, p.text = p.numbers[:0], p.text[:0]
	return out
}

// unpacker reads what a packer wrote. Once it finds damage, its values mean nothing and finish fails.
type unpacker struct {
	numbers []byte
	text    string
	damaged bool
}

// maxText is more than any document that is taken could give.
const maxText = 1 << 30

func unpack(packed []byte) unpacker {
	u := unpacker{numbers: packed}
	n := u.count()
	numbers, compressed := u.numbers[:n], u.numbers[n:]
	if size, err := s2.DecodedLen(compressed); u.damaged || err != nil || size > maxText {
		return unpacker{damaged: true}
	}
	var room [2048]byte
	text, err := dictionary.Decode(room[:0], compressed)
	return unpacker{numbers: numbers, text: string(text), damaged: err != nil}
}

func (u *unpacker) number() int64 {
	n, size := binary.Varint(u.numbers)
	u.skip(size)
	return n
}

func (u *unpacker) length() uint64 {
	n, size := binary.Uvarint(u.numbers)
	u.skip(size)
	return n
}

func (u *unpacker) skip(size int) {
	u.damaged = u.damaged || size <= 0
	u.numbers = u.numbers[max(size, 0):]
}

// count reads the length of a list, each of whose items takes at least one number.
func (u *unpacker) count() int {
	n := u.length()
	if n > uint64(len(u.numbers)) {
		u.damaged = true
		return 0
	}
	return int(n)
}

func (u *unpacker) string() (s string) {
	n := u.length()
	if n > uint64(len(u.text)) {
		u.damaged = true
		return ""
	}
	s, u.text = u.text[:n], u.text[n:]
	return s
}

func (u *unpacker) strings() []string {
	list := makeList[string](u)
	for i := range list {
		list[i] = u.string()
	}
	return list
}

// makeList returns a list of the length that comes next, or nil if that is zero.
func makeList[T any](u *unpacker) []T {
	if n := u.count(); n > 0 {
		return make([]T, n)
	}
	return nil
}

func (u *unpacker) flag() bool { return u.length() != 0 }

func (u *unpacker) time() time.Time {
	t := time.Unix(u.number(), u.number()).UTC()
	if offset := u.number(); offset != 0 {
		return t.In(time.FixedZone("", int(offset)))
	}
	return t
}

func (u *unpacker) finish() error {
	if u.damaged || len(u.numbers) > 0 || u.text != "" {
		return errDamaged
	}
	return nil
}
