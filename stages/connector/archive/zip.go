package archive

import (
	"archive/zip"
	"bufio"
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/klauspost/compress/flate"
)

const (
	zipEncryptedFlag = 1
	maxLinkLength    = 4096
)

// openZip reads a zip in place if it is a file on disk, and otherwise from a
// copy, since its directory is at its end.
func (w *walk) openZip(p part, content *bufio.Reader) *Error {
	if p.depth == 0 && w.input.regular {
		return w.steadily(func() *Error { return w.readZip(p, w.input.file, w.input.size) })
	}
	spool, err := os.CreateTemp(w.TempDir, "vulnstream-*.zip")
	if err != nil {
		return spoolError(p, err)
	}
	defer spool.Close()
	if err := os.Remove(spool.Name()); err != nil {
		return spoolError(p, err)
	}
	size, err := content.WriteTo(spoolWriter{w, spool})
	if err != nil {
		return spoolError(p, err)
	}
	return w.readZip(p, spool, size)
}

func spoolError(p part, err error) *Error {
	if failure, ok := errors.AsType[*Error](err); ok {
		return failure
	}
	return errorf(p.name, "cannot make a temporary copy of the zip: %w", err)
}

// spoolWriter charges for the disk that it fills.
type spoolWriter struct {
	walk *walk
	file *os.File
}

func (s spoolWriter) Write(p []byte) (int, error) {
	s.walk.charge(spoolCost * int64(len(p)))
	return s.file.Write(p)
}

func (w *walk) readZip(p part, file *os.File, size int64) *Error {
	data := &readAhead{name: p.name, file: file}
	archive, err := zip.NewReader(data, size)
	if failure, ok := errors.AsType[*Error](err); ok {
		return failure
	}
	if err != nil {
		return errorf(p.name, "the archive is cut short or is not a zip file")
	}
	archive.RegisterDecompressor(zip.Deflate, reusedInflater())

	entries, failure := w.layOut(p, archive, data, size)
	if failure != nil {
		return failure
	}
	// One line is enough for a zip whose every entry has a password.
	toldOfPassword := false
	for _, entry := range entries {
		if w.halted() {
			break
		}
		if p.depth == 0 {
			w.reach(entry.end)
		}
		if entry.UncompressedSize64 == 0 && strings.HasSuffix(strings.ReplaceAll(entry.Name, `\`, "/"), "/") {
			continue
		}
		member, ok := w.entry(p, entry.Name)
		switch {
		case !ok:
		case entry.Flags&zipEncryptedFlag == 0:
			w.report(w.openZipEntry(p, member, entry.File))
		case !toldOfPassword:
			toldOfPassword = true
			w.report(errorf(member.name, "the entry is encrypted; unpack the zip with its password first"))
		}
	}
	return nil
}

func (w *walk) openZipEntry(archive, p part, entry *zip.File) *Error {
	content, err := entry.Open()
	if errors.Is(err, zip.ErrAlgorithm) {
		return errorf(p.name, "zip compression method %d is not supported; unpack the zip first", entry.Method)
	}
	if err != nil {
		return decodeError(p.name, kindZip, err)
	}
	defer content.Close()

	if entry.Mode().Type() == fs.ModeSymlink {
		target, err := io.ReadAll(io.LimitReader(content, maxLinkLength))
		if err != nil {
			return decodeError(p.name, kindZip, err)
		}
		return w.checkSymlink(archive, p, string(target))
	}
	return w.open(p, &stream{walk: w, name: p.name, format: kindZip, source: content, unpacks: true})
}

// reusedInflater returns a decompressor for entries that are read one at a time.
func reusedInflater() zip.Decompressor {
	buffered := bufio.NewReader(nil)
	inflater := flate.NewReader(buffered)
	return func(packed io.Reader) io.ReadCloser {
		buffered.Reset(packed)
		_ = inflater.(flate.Resetter).Reset(buffered, nil) // it reads nothing, so cannot fail
		return inflater
	}
}
