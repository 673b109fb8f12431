// Package packed compresses the values that are stored as bytea, with one
// zstd encoder and decoder for the whole process.
package packed

import (
	"bytes"
	"sync"

	"github.com/klauspost/compress/zstd"
)

// The constructors fail only on invalid options.
var (
	encoder = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(1<<20), zstd.WithZeroFrames(true))
		return e
	})
	decoder = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(0))
		return d
	})
)

var buffers = sync.Pool{New: func() any { return new([]byte) }}

// Pack returns data as one zstd frame with a checksum.
func Pack(data []byte) []byte {
	buffer := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	*buffer = encoder().EncodeAll(data, (*buffer)[:0])
	return bytes.Clone(*buffer)
}

// Unpack reverses Pack.
func Unpack(frame []byte) ([]byte, error) { return AppendUnpacked(nil, frame) }

// AppendUnpacked is Unpack for a caller that has a buffer.
func AppendUnpacked(b, frame []byte) ([]byte, error) { return decoder().DecodeAll(frame, b) }
