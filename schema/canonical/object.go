package canonical

import (
	"encoding/hex"
	"strconv"
)

// Object writes a JSON object exactly as Encode would, without reflection. It
// is for the few types that a bulk load encodes millions of times, each of which
// has a test that compares the two. Names must need no escaping.
type Object []byte

// Open starts an object at the end of b.
func Open(b []byte) Object { return append(b, '{') }

// Close ends the object.
func (o Object) Close() []byte { return append(o, '}') }

// Name starts a member, whose value the caller appends.
func (o Object) Name(name string) []byte {
	if o[len(o)-1] != '{' {
		o = append(o, ',')
	}
	return append(append(append(o, '"'), name...), '"', ':')
}

// Text adds a string.
func (o Object) Text(name, value string) Object { return AppendText(o.Name(name), value) }

// AnyText adds a string unless it is empty.
func (o Object) AnyText(name, value string) Object {
	if value == "" {
		return o
	}
	return o.Text(name, value)
}

// Int adds a number.
func (o Object) Int(name string, value int) Object {
	return strconv.AppendInt(o.Name(name), int64(value), 10)
}

// AnyInt adds a number unless it is zero.
func (o Object) AnyInt(name string, value int) Object {
	if value == 0 {
		return o
	}
	return o.Int(name, value)
}

// Digest adds a digest.
func (o Object) Digest(name string, value Digest) Object { return value.AppendJSON(o.Name(name)) }

// AppendJSON appends d as Encode would write it.
func (d Digest) AppendJSON(b []byte) []byte {
	var digits [2 * len(d)]byte
	for i, c := range &d {
		*(*[2]byte)(digits[2*i:]) = hexPairs[c]
	}
	return append(append(append(b, `"`+digestPrefix...), digits[:]...), '"')
}

var hexPairs = func() (pairs [256][2]byte) {
	for c := range pairs {
		hex.Encode(pairs[c][:], []byte{byte(c)})
	}
	return pairs
}()

// AppendList appends a list, each of its items as write does.
func AppendList[T any](b []byte, items []T, write func(T, []byte) []byte) []byte {
	b = append(b, '[')
	for i, item := range items {
		if i > 0 {
			b = append(b, ',')
		}
		b = write(item, b)
	}
	return append(b, ']')
}
