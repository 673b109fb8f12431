package advisories

import (
	_ "embed"
	"errors"

	"github.com/klauspost/compress/s2"

	"github.com/vulnstream/vulnstream/projections/column"
)

// phrases primes the compressor, since one record is too short to learn from.
// Stored rows refer to it by position, so it can change only with a migration that has them derived again.
//
//go:embed phrases.txt
var phrases []byte

var dictionary = s2.MakeDictManual(phrases, 0)

func pack(w column.Writer) []byte {
	return dictionary.Encode(nil, w) //nolint:staticcheck // its successor is another module, and another format
}

// unpack has read take the values that pack was given.
func unpack(packed []byte, read func(*column.Reader)) error {
	const maxBytes = 1 << 30 // more than any document that is taken could give
	if size, err := s2.DecodedLen(packed); err == nil && size <= maxBytes {
		var room [2048]byte
		if data, err := dictionary.Decode(room[:0], packed); err == nil {
			in := column.NewReader(data)
			if read(&in); in.Close() == nil {
				return nil
			}
		}
	}
	return errors.New("a stored advisory is damaged")
}
