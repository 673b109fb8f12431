// Package files is the connector for files, folders and archives on disk.
package files

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/formats"
	"github.com/vulnstream/vulnstream/schema/formats/upstream"
	"github.com/vulnstream/vulnstream/schema/vex"
	"github.com/vulnstream/vulnstream/stages/connector"
	"github.com/vulnstream/vulnstream/stages/connector/archive"
)

// Connector reads paths of one source.
type Connector struct {
	Source string
	Format formats.Format
	Paths  []string
	// Complete says that the paths hold all the records of their scopes.
	Complete bool
	// Skipped, if set, is told how many files were not the format's.
	Skipped func(files int)
	// Progress, if set, is as in archive.Walker.
	Progress func(done, total int64)
}

// headBytes is how much of a file is kept to tell what it is, should the format fail on it.
const headBytes = 32 << 10

// Sync implements connector.Connector.
func (c Connector) Sync(ctx context.Context, to connector.Sink) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	return c.sync(ctx, to, func() *reading { return c.start(ctx) })
}

// sync makes the paths one part, so that a record is observed once however many of them hold it.
func (c Connector) sync(ctx context.Context, to connector.Sink, begin func() *reading) error {
	return to.Part("", func(p connector.Part) error {
		part := p.(connector.Repeatable)
		if c.Complete {
			part.Complete()
		}
		skipped, repeated, err := part.Repeat(c.Paths, func() canonical.Digest {
			return archive.Walker{Wants: c.Format.Reads}.Digest(ctx, c.Paths)
		})
		if err == nil && !repeated {
			r := begin()
			if err = r.fill(ctx, part); err == nil {
				skipped = r.skipped
				part.Read(r.digest, skipped)
			}
		}
		if c.Skipped != nil {
			c.Skipped(skipped)
		}
		return err
	})
}

// read passes on each copy, and each failure as an error.
func (c Connector) read(ctx context.Context, walker archive.Walker, yield func(connector.Copy, error) bool) {
	content := bufio.NewReaderSize(nil, headBytes)
	var head []byte
	var explained bool
	for file, err := range walker.Walk(ctx, c.Paths) {
		if err != nil {
			if explained = true; !yield(connector.Copy{}, err) {
				return
			}
			continue
		}
		content.Reset(file)
		start, _ := content.Peek(headBytes) // the walk reports any error
		head = append(head[:0], start...)
		for record, err := range c.Format.Split(c.within(file.Name), content) {
			explained = explained || record.Unreadable == nil
			if _, walks := errors.AsType[*archive.Error](err); walks {
				break // the walk reports it next
			} else if err != nil {
				err = fmt.Errorf("%s: %w", file.Name, cmp.Or(upstream.Foreign(c.Source, head), err))
			}
			if !yield(connector.Copy{Entry: connector.Entry{Name: file.Name}, Record: record}, err) {
				return
			}
		}
	}
	if !explained {
		yield(connector.Copy{}, cmp.Or(upstream.Foreign(c.Source, head), connector.ErrNoRecords))
	}
}

// within returns a file's path inside the archive or folder that holds it, or
// as it was given if there is none.
func (c Connector) within(name string) string {
	// A VEX hub's layout decides whom a document may speak for, so it is kept wherever the walk began.
	if formats.Kind(c.Source) == "openvex" {
		if inHub := vex.HubPath(strings.ReplaceAll(filepath.ToSlash(name), "!", "/")); inHub != "" {
			return inHub
		}
	}
	if i := strings.LastIndexByte(name, '!'); i >= 0 {
		return strings.TrimPrefix(name[i+1:], "./")
	}
	for _, root := range c.Paths {
		if inside, err := filepath.Rel(root, name); err == nil && inside != "." && filepath.IsLocal(inside) {
			return filepath.ToSlash(inside)
		}
	}
	return filepath.ToSlash(filepath.Clean(name))
}
