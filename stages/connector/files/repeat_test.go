package files_test

import (
	"fmt"
	"io"
	"iter"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	. "github.com/vulnstream/vulnstream/pipeline/pipelinetest"
	"github.com/vulnstream/vulnstream/projections/tables"
	"github.com/vulnstream/vulnstream/schema/formats"
	"github.com/vulnstream/vulnstream/schema/formats/osv"
	"github.com/vulnstream/vulnstream/schema/record"
	"github.com/vulnstream/vulnstream/stages/connector/connectortest"
	"github.com/vulnstream/vulnstream/stages/connector/files"
)

func TestMain(m *testing.M) { os.Exit(Run(m)) }

// watched is the OSV format, and notes that it has split a file.
type watched struct {
	osv.Format
	version int
	split   bool
}

func (w *watched) Version() int { return w.version }

func (w *watched) Split(name string, r io.Reader) iter.Seq2[formats.Record, error] {
	w.split = true
	return w.Format.Split(name, r)
}

type hub struct {
	*connectortest.Hub
	format *watched
}

func newHub(t *testing.T) hub {
	format := &watched{}
	return hub{connectortest.New(t, "osv", format), format}
}

type load struct {
	folder                   string
	origin                   record.Origin
	complete, rewind, accept bool
}

// ingest describes the pass's result, and reports whether it parsed anything.
func (h hub) ingest(l load) (result string, parsed bool) {
	var skipped int
	h.format.split = false
	h.Pass.Origin, h.Pass.Rewind, h.Pass.AcceptRemovals = l.origin, l.rewind, l.accept
	r := h.Run(files.Connector{Source: "osv", Format: h.format, Paths: []string{l.folder}, Complete: l.complete, Skipped: func(n int) { skipped = n }})
	return fmt.Sprintf("%s %+v %v, %d skipped", r.State, r.Outcome, r.Unreadable, skipped), h.format.split
}

func (h hub) truth(t *testing.T) string {
	return Value[string](t, h.Stage.Pool, `SELECT concat_ws(E'\n',
		(SELECT string_agg(ROW(r.id, generation, origin, document, rewind, name)::text, E'\n' ORDER BY generation, r.id, origin)
		 FROM observations JOIN records r ON row = record),
		(SELECT string_agg(ROW(document, winner, generation)::text, E'\n' ORDER BY document, winner) FROM passed_over),
		(SELECT string_agg(s::text, E'\n' ORDER BY scope) FROM scopes s))`)
}

func advisory(id, day int) string {
	return fmt.Sprintf(`{"id":"X-%d","modified":"2024-01-0%dT00:00:00Z","affected":[{"package":{"ecosystem":"%s"}}]}`, id, day, []string{"npm", "Hex"}[id%2])
}

// write gives every file the same time.
func write(t *testing.T, folder, name, content string) {
	path := filepath.Join(folder, name)
	Must(t, os.WriteFile(path, []byte(content), 0o644))
	Must(t, os.Chtimes(path, time.Unix(1e9, 0), time.Unix(1e9, 0)))
}

func TestWhatMakesUnchangedFilesBeParsedAgain(t *testing.T) {
	t.Parallel()
	h, l, other := newHub(t), load{folder: t.TempDir(), origin: record.File}, load{folder: t.TempDir(), origin: record.File}
	write(t, l.folder, "a.json", advisory(1, 1))
	write(t, l.folder, "bad.json", "{")
	write(t, other.folder, "a.json", advisory(2, 1))
	for _, step := range []struct {
		what   string
		do     func()
		parsed bool
	}{
		{"the start", func() {}, true},
		{"a change that keeps size and time", func() { write(t, l.folder, "a.json", advisory(1, 2)) }, true},
		{"an observation", func() { h.ingest(other) }, true},
		{"a pass that observed nothing", func() { h.ingest(other) }, false},
		{"a newer format", func() { h.format.version++ }, true},
		{"a rewind", func() { l.rewind = true }, true},
		{"a mended file", func() { write(t, l.folder, "bad.json", advisory(3, 1)) }, true},
		{"a claim to be complete", func() { l.complete = true }, true},
		{"a restore", func() {
			Must(t, pgx.BeginFunc(t.Context(), h.Stage.Pool, func(tx pgx.Tx) error { return tables.Clear(t.Context(), tx) }))
		}, true},
	} {
		step.do()
		if result, parsed := h.ingest(l); parsed != step.parsed {
			t.Errorf("after %s: parsed is %t: %s", step.what, parsed, result)
		}
		if result, parsed := h.ingest(l); parsed {
			t.Errorf("after %s, the second pass parsed too: %s", step.what, result)
		}
	}
}

func TestARepeatedPassEndsAsAFullReadingDoes(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(7, 7))
	quick, full, folders := newHub(t), newHub(t), []string{t.TempDir(), t.TempDir()}
	for i, folder := range folders {
		write(t, folder, "0.json", advisory(i, 2))
	}
	spared, before := 0, load{folder: folders[0], origin: record.File}
	for step := range 16 {
		l := load{
			folder: folders[random.IntN(2)], origin: []record.Origin{record.File, record.File, record.File, record.Connector}[random.IntN(4)],
			complete: random.IntN(2) == 0, rewind: random.IntN(4) == 0, accept: random.IntN(2) == 0,
		}
		Must(t, os.RemoveAll(filepath.Join(l.folder, "cut.json")))
		for range random.IntN(3) {
			name, content := fmt.Sprint(random.IntN(4), ".json"), advisory(random.IntN(4), 1+random.IntN(4))
			switch random.IntN(16) {
			case 0:
				content = "{" // refused
			case 1:
				name, content = "cut.json", "[{" // fails the pass
			case 2:
				name += ".txt"
			}
			write(t, l.folder, name, content)
		}
		// The load before comes back, to meet what this one has observed.
		for pass, l := range []load{l, l, before} {
			Exec(t, full.Stage.Pool, `DELETE FROM readings`)
			want, read := full.ingest(l)
			got, parsed := quick.ingest(l)
			if got, want := got+"\n"+quick.truth(t), want+"\n"+full.truth(t); got != want {
				t.Fatalf("step %d, pass %d of %+v:\n%s\nwant\n%s", step, pass, l, got, want)
			}
			if read && !parsed {
				spared++
			}
		}
		before = l
	}
	if spared < 10 {
		t.Errorf("only %d passes were spared their reading", spared)
	}
}
