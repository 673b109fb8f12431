package archive

import (
	"context"
	"crypto/sha256"
	"fmt"
	"hash"
	"io"

	"github.com/vulnstream/vulnstream/schema/canonical"
)

// Digest returns what a walk of the paths would pass to Digested, without unpacking
// anything. It takes nothing from a pipe, and calls only Wants.
func (w Walker) Digest(ctx context.Context, paths []string) canonical.Digest {
	run := &walk{Walker: Walker{Wants: w.Wants}, ctx: ctx, yield: func(_ File, err error) bool { return err == nil }, ledger: newLedger(), packed: true}
	if files := run.list(paths); !run.ledger.void {
		run.readAll(files)
	}
	return run.digest()
}

// ledger hashes all on disk that decides what a walk yields: every name, and the
// bytes of every file but a plain one that is not wanted. Times play no part.
type ledger struct {
	all, file hash.Hash
	// void is set once the walk has met something that no digest can stand for.
	void bool
}

func newLedger() *ledger { return &ledger{all: sha256.New(), file: sha256.New()} }

// note enters a file's names.
func (l *ledger) note(role string, file diskFile) {
	if l != nil {
		fmt.Fprintf(l.all, "%s\x00%s\x00%s\x00%t\x00", role, file.name, file.realPath, file.named)
	}
}

func (l *ledger) spoil() {
	if l != nil {
		l.void = true
	}
}

func (w *walk) digest() (d canonical.Digest) {
	if !w.ledger.void && !w.stopped && w.ctx.Err() == nil {
		w.ledger.all.Sum(d[:0])
	}
	return d
}

// enter hashes the current input, of which source has given some or all.
func (w *walk) enter(source *stream) {
	l := w.ledger
	if l == nil || l.void || w.input.unread {
		return
	}
	if !w.input.hashed {
		_, _ = io.Copy(io.Discard, source) // source keeps its failure
	}
	l.void = source.failure != nil || w.input.refusal != nil
	l.note("read", w.input.diskFile)
	l.all.Write(l.file.Sum(nil))
}

// steadily runs read, which takes the current input's bytes in any order. The
// input has a digest only if it is the same before and after.
func (w *walk) steadily(read func() *Error) *Error {
	l, file := w.ledger, w.input.file
	if l == nil || l.void {
		return read()
	}
	state := func() string {
		l.file.Reset()
		info, err := file.Stat()
		if err == nil && info.Size() == w.input.size {
			_, err = io.Copy(l.file, &stream{walk: w, source: io.NewSectionReader(file, 0, info.Size())})
		}
		if l.void = l.void || err != nil || info.Size() != w.input.size; l.void {
			return ""
		}
		return fmt.Sprintf("%s %x", info.ModTime(), l.file.Sum(nil))
	}
	before := state()
	failure := read()
	w.input.hashed = true
	l.void = before != state() || l.void
	return failure
}
