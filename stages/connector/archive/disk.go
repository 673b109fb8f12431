package archive

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// diskFile is a file or pipe that the walk is going to read.
type diskFile struct {
	name     string
	realPath string // free of links, so the same by every route
	size     int64
	regular  bool
	named    bool // given by the caller, not found in a folder
}

// probe tests that path can be read. It leaves a pipe closed: opening one waits
// for its writer, and closing it again would end that writer.
func probe(path string) error {
	info, err := stat(path)
	if err != nil || !info.IsDir() && !info.Mode().IsRegular() {
		return err
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return file.Close()
}

// stat is os.Stat, but tells a dangling link from a missing file.
func stat(path string) (fs.FileInfo, error) {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		if _, err := os.Readlink(path); err == nil {
			return nil, errors.New("the link points to a file that does not exist")
		}
	}
	return info, err
}

// resolve returns path without links, or as it is if it has no such form, as a
// pipe behind /dev/stdin has not.
func resolve(path string) string {
	if !filepath.IsAbs(path) {
		if directory, err := os.Getwd(); err == nil {
			path = join(directory, path)
		}
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}

// join is filepath.Join without the cleaning, which would change the meaning of
// "link/..".
func join(folder, name string) string {
	switch {
	case folder == ".":
		return name
	case os.IsPathSeparator(folder[len(folder)-1]):
		return folder + name
	default:
		return folder + string(filepath.Separator) + name
	}
}

// listing gathers the files before any is read, so that progress has a total.
type listing struct {
	*walk
	files   []diskFile
	entered map[string]bool // folders, by real path
}

func (w *walk) list(paths []string) []diskFile {
	l := listing{walk: w, entered: map[string]bool{}}
	for _, path := range paths {
		l.add(diskFile{name: path, realPath: resolve(path), named: true})
	}
	return l.files
}

func (l *listing) add(file diskFile) {
	info, err := stat(file.name)
	switch {
	case err != nil:
		l.report(diskError(file.name, err))
	case info.IsDir():
		l.addFolder(file)
	case info.Mode().IsRegular():
		file.size, file.regular = info.Size(), true
		l.files = append(l.files, file)
		l.ledger.note("listed", file)
	case file.named:
		l.ledger.spoil()
		l.files = append(l.files, file)
	case l.wants(file.name):
		l.report(errorf(file.name, "not a regular file; a pipe is read only when it is named directly"))
	}
}

func (l *listing) addFolder(folder diskFile) {
	if l.entered[folder.realPath] {
		return
	}
	l.entered[folder.realPath] = true

	entries, err := os.ReadDir(folder.name)
	if err != nil {
		l.report(diskError(folder.name, err))
	}
	for _, entry := range entries {
		if l.halted() {
			return
		}
		file := diskFile{name: join(folder.name, entry.Name()), realPath: join(folder.realPath, entry.Name())}
		switch {
		case isMacMetadata(entry.Name()):
		case isHidden(entry.Name()):
			if entry.Type().IsRegular() {
				l.skip(file.name)
				l.ledger.note("hidden", file)
			}
		case entry.Type() == fs.ModeSymlink:
			file.realPath = resolve(file.realPath)
			l.add(file)
		default:
			l.add(file)
		}
	}
}

// input is the state of reading one diskFile.
type input struct {
	diskFile
	file     *os.File
	position int64  // how far into the file reading has come
	unpacked int64  // what has been charged to its budget
	refusal  *Error // the limit that it has passed, if any
	unwanted bool   // it is a single file, and was skipped for its name
	unread   bool   // and is not compressed, so its bytes decide nothing more
	hashed   bool   // the ledger has seen all of it
}

func (w *walk) readAll(files []diskFile) {
	for _, file := range files {
		w.total += file.size
	}
	// A file skipped under one name may yet be wanted under another.
	taken := map[string]bool{}
	for _, file := range files {
		w.input = input{diskFile: file}
		if w.halted() {
			return
		}
		if !taken[file.realPath] {
			w.report(w.readInput())
			taken[file.realPath] = !w.input.unwanted
		}
		w.reach(file.size)
	}
}

func (w *walk) readInput() *Error {
	file, err := os.Open(w.input.name)
	if err != nil {
		return diskError(w.input.name, err)
	}
	defer file.Close()
	if !w.input.regular {
		// Closing is what interrupts a read from a silent pipe.
		stop := context.AfterFunc(w.ctx, func() { file.Close() })
		defer stop()
	}
	w.input.file = file
	root := part{name: w.input.name, contentName: w.input.name}
	var content io.Reader = &diskReader{walk: w}
	if w.ledger != nil && !w.ledger.void {
		w.ledger.file.Reset()
		content = io.TeeReader(content, w.ledger.file)
	}
	source := &stream{walk: w, name: root.name, source: content}
	failure := w.open(root, source)
	if failure == nil {
		w.enter(source)
	}
	return failure
}

// reach records that the current input has been read up to position.
func (w *walk) reach(position int64) {
	in := &w.input
	if position <= in.position {
		return
	}
	if position > in.size {
		w.total += position - in.size
		in.size = position
	}
	w.done += position - in.position
	in.position = position
	if w.Progress != nil && !w.stopped {
		w.Progress(w.done, w.total)
	}
}

// diskReader reads the current input from its start, reporting progress.
type diskReader struct {
	walk   *walk
	offset int64
}

func (r *diskReader) Read(p []byte) (int, error) {
	n, err := r.walk.input.file.Read(p)
	r.offset += int64(n)
	r.walk.reach(r.offset)
	if err != nil && err != io.EOF {
		return n, diskError(r.walk.input.name, err)
	}
	return n, err
}
