package corpus

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"hash/crc32"
	"io"
	"sync"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/sync/errgroup"

	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/manifest"
)

// blocksAhead is how many blocks may wait for the compressor.
const blocksAhead = 16

// blockRoom holds nearly any block.
const blockRoom = 2 * blockBytes

var blockBuffers = sync.Pool{New: func() any { return new([blockRoom]byte) }}

// WriteSection stores the lines that fill adds, which must come in byte order
// and have no line feed. add keeps no line.
func (f Folder) WriteSection(name string, fill func(add func(line []byte) error) error) (manifest.Section, error) {
	return f.writeSection(name, zstd.SpeedFastest, fill)
}

func (f Folder) writeSection(name string, level zstd.EncoderLevel, fill func(add func([]byte) error) error) (manifest.Section, error) {
	section := manifest.Section{Name: name, FormatVersion: manifest.SectionVersion(name)}
	err := f.write(func(file io.Writer) (string, error) {
		frames, err := newFrameWriter(file, level)
		if err != nil {
			return "", err
		}
		c := cutter{section: &section, blocks: make(chan filled, blocksAhead), stopped: make(chan struct{})}
		var compressor errgroup.Group
		compressor.Go(func() error {
			defer close(c.stopped)
			for b := range c.blocks {
				if err := frames.add(b); err != nil {
					return err
				}
				blockBuffers.Put(b.buffer)
			}
			return nil
		})
		if err = fill(c.add); err == nil {
			err = c.cut()
		}
		close(c.blocks)
		if failure := compressor.Wait(); failure != nil {
			return "", failure
		}
		if err != nil {
			return "", err
		}
		err = frames.finish(&section)
		return f.SectionPath(section.Digest), err
	})
	return section, err
}

// filled is a block on its way to the compressor.
type filled struct {
	key, lines []byte
	// buffer holds the lines, unless they have outgrown it.
	buffer *[blockRoom]byte
}

// cutter gathers lines into blocks.
type cutter struct {
	section *manifest.Section
	blocks  chan filled
	// stopped is closed when the compressor takes no more.
	stopped  chan struct{}
	current  filled
	previous []byte
}

func (c *cutter) add(line []byte) error {
	if bytes.Compare(c.previous, line) >= 0 {
		return fmt.Errorf("line %d of section %s is out of order", c.section.Rows+1, c.section.Name)
	}
	if c.current.lines == nil {
		buffer := blockBuffers.Get().(*[blockRoom]byte)
		c.current = filled{key: separator(c.previous, line), lines: buffer[:0], buffer: buffer}
	}
	start := len(c.current.lines)
	c.current.lines = append(append(c.current.lines, line...), '\n')
	c.previous = c.current.lines[start:][:len(line)]
	c.section.Rows++
	c.section.Bytes += int64(len(line)) + 1
	if len(c.current.lines) < blockBytes {
		return nil
	}
	return c.cut()
}

func (c *cutter) cut() error {
	if c.current.lines == nil {
		return nil
	}
	c.previous = bytes.Clone(c.previous) // its buffer will be used again
	select {
	case c.blocks <- c.current:
		c.current = filled{}
		return nil
	case <-c.stopped:
		return errors.New("the section's file could not be written")
	}
}

// frameWriter writes a section's file.
type frameWriter struct {
	file     *bufio.Writer
	encoder  *zstd.Encoder
	lines    hash.Hash
	checksum uint32
	// frame is kept for its memory.
	frame, index, sizes []byte
}

func newFrameWriter(file io.Writer, level zstd.EncoderLevel) (*frameWriter, error) {
	// Without entropy coding the fastest level would store digests in hex at their full length.
	// A window of blockRoom has it take a block in one piece, and keep no history.
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(blockRoom),
		zstd.WithEncoderLevel(level), zstd.WithAllLitEntropyCompression(true))
	return &frameWriter{file: bufio.NewWriterSize(file, 256<<10), encoder: encoder, lines: sha256.New()}, err
}

func (w *frameWriter) add(b filled) error {
	w.lines.Write(b.lines)
	w.frame = w.encoder.EncodeAll(b.lines, w.frame[:0])
	w.index = block{digest: canonical.Sum(b.lines), size: len(b.lines), key: b.key}.appendTo(w.index)
	w.sizes = littleEndian.AppendUint32(w.sizes, uint32(len(w.frame)))
	w.checksum = crc32.Update(w.checksum, castagnoli, w.frame)
	_, err := w.file.Write(w.frame)
	return err
}

// finish writes the trailer, and gives the section its digests.
func (w *frameWriter) finish(section *manifest.Section) error {
	section.Digest = canonical.Digest(w.lines.Sum(nil))
	section.Index = manifest.Index{Digest: canonical.Sum(w.index), Bytes: int64(len(w.index)), Blocks: len(w.sizes) / wordBytes}
	trailer := littleEndian.AppendUint32(nil, skippableMagic)
	trailer = littleEndian.AppendUint32(trailer, uint32(len(w.index)+len(w.sizes)+wordBytes))
	trailer = append(append(trailer, w.index...), w.sizes...)
	_, _ = w.file.Write(littleEndian.AppendUint32(trailer, crc32.Update(w.checksum, castagnoli, trailer))) // Flush reports it
	return w.file.Flush()
}
