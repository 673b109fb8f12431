package archive

import (
	"bufio"
	"context"
	"errors"
	"io"
)

// walk is the state of one call of Walk.
type walk struct {
	Walker
	ctx     context.Context
	yield   func(File, error) bool
	stopped bool    // the caller has left its loop
	ledger  *ledger // nil if no digest is wanted
	packed  bool    // only the digest is wanted, so archives are left packed

	done, total int64
	input       input
	layers      [MaxDepth + 1]layer
}

// part is an input, an entry of an archive, or what either decompresses to.
type part struct {
	name        string // as stored
	contentName string // without the suffixes of the compressions undone so far
	depth       int    // how many archives and compressions enclose it
	archived    bool   // one of them is an archive
}

// open yields the files in one part, whatever its kind.
func (w *walk) open(p part, source *stream) *Error {
	content := w.layers[p.depth].buffer(source)
	head, err := content.Peek(sniffLength)
	if err != nil && !errors.Is(err, io.EOF) {
		return source.failure
	}
	format := sniff(head)
	switch {
	case format == kindPlain:
		return w.openPlain(p, head, content, source)
	case w.packed:
		return nil
	case format == kind7z, format == kindRar:
		return errorf(p.name, "%s archives are not supported; unpack it first", format)
	case p.depth == MaxDepth:
		w.refuse(errorf(w.input.name, "refused: it nests archives and compression more than %d deep", MaxDepth))
		return w.input.refusal
	case format == kindZip:
		return w.openZip(p, content)
	case format == kindTar:
		return w.openTar(p, content)
	default:
		return w.openCompressed(p, format, content)
	}
}

func (w *walk) openPlain(p part, head []byte, content *bufio.Reader, source *stream) *Error {
	promised := promisedKind(p.contentName)
	wanted := w.input.named && !p.archived || w.wants(p.contentName)
	switch {
	case isLFSPointer(head) && (wanted || promised != kindPlain):
		return errorf(p.name, `the file is a Git LFS pointer, not the data itself; run "git lfs pull"`)
	case promised != kindPlain:
		return brokenPromise(p.name, promised, head)
	case wanted:
		w.emit(File{Name: p.contentName, Reader: content}, nil)
	default:
		w.input.unwanted, w.input.unread = !p.archived, p.depth == 0
		w.skip(p.contentName)
	}
	if p.depth > 0 {
		// The enclosing layers verify their checksums at the end of the data.
		_, _ = io.Copy(io.Discard, source) // source keeps its failure
	}
	return source.failure
}

func (w *walk) wants(name string) bool { return w.Wants == nil || w.Wants(name) }

func (w *walk) skip(name string) {
	if w.Skipped != nil {
		w.Skipped(name)
	}
}

func (w *walk) emit(file File, err error) {
	w.stopped = w.stopped || !w.yield(file, err)
}

// halted reports whether reading of the current input must end.
func (w *walk) halted() bool {
	return w.stopped || w.ctx.Err() != nil || w.input.refusal != nil
}

// report yields a failure, if there is one and it is news. Once an input is
// refused or the context has ended, other failures only follow from that.
func (w *walk) report(failure *Error) {
	if w.input.refusal != nil {
		failure = w.input.refusal
	}
	if failure != nil && !failure.reported && w.ctx.Err() == nil {
		failure.reported = true
		w.ledger.spoil()
		w.emit(File{}, failure)
	}
}
