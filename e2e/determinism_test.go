package e2e_test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/vulnstream/vulnstream/e2e/internal/hubtest"
	"github.com/vulnstream/vulnstream/pipeline/packed"
	. "github.com/vulnstream/vulnstream/pipeline/pipelinetest"
	"github.com/vulnstream/vulnstream/projections/corpus"
	"github.com/vulnstream/vulnstream/projections/migrations"
	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/event"
)

// revised returns a hub whose records went A, B, A, C.
func revised(t *testing.T, records int) *hubtest.Hub {
	hub := hubtest.Shared(t)
	for _, seed := range []uint64{1, 2, 1, 3} {
		hub.Ingest(feed(t, records, seed))
	}
	return hub
}

func TestReplayWritesNothingAndEmitsNothing(t *testing.T) {
	t.Parallel()
	hub := revised(t, 90)
	hub.Do("publish")
	const tables = migrations.Derived + ", outbox, streams, publications"
	before := rowVersions(t, hub, tables)
	if Value[int](t, hub.DB, `SELECT count(*) FROM fact_history`) == 0 {
		t.Fatal("the revisions left no history")
	}
	type result struct {
		Stages []struct {
			Events int `json:"events"`
		} `json:"stages"`
		Emitted int `json:"emitted"`
	}
	for _, args := range [][]string{{}, {"--batch-events=3"}, {"fact-write", "--from=20"}} {
		got := hubtest.JSON[result](hub, "", append([]string{"replay"}, args...)...)
		for _, stage := range got.Stages {
			if stage.Events == 0 || got.Emitted != 0 {
				t.Errorf("replay %q: %+v", args, got)
			}
		}
		expectSame(t, "row versions after a replay", rowVersions(t, hub, tables), before)
	}
	checkStreams(t, hub)
}

func TestIngestingTheSameFilesAgainWritesNothing(t *testing.T) {
	t.Parallel()
	hub := hubtest.Shared(t)
	// Most records have two different copies here, one of which is passed over.
	a, b := feed(t, 60, 1), feed(t, 60, 2)
	hub.Ingest(a, b)
	const tables = migrations.Derived + ", documents, records, observations, passed_over, outbox, streams"
	before := rowVersions(t, hub, tables)
	if n := Value[int](t, hub.DB, `SELECT count(*) FROM observations`); n != 60 {
		t.Errorf("%d observations of 60 records", n)
	}
	for _, args := range [][]string{{a, b}, {b, a, "--batch-events=7"}, {a}, {b, "--complete"}} {
		if got := hub.Ingest(args...).Records; got.Unchanged != 60 || got.New+got.Changed+got.Refused != 0 {
			t.Errorf("ingest %q: %+v", args, got)
		}
		expectSame(t, "row versions", rowVersions(t, hub, tables), before)
	}

	other := hubtest.Shared(t)
	other.Ingest(b, a, "--batch-events=11", "--partitions=3")
	expectSame(t, "the digest with the files in another order", other.Do("digest", "--history"), hub.Do("digest", "--history"))
}

func TestRebuildKeepsTheDigestWithHistoryAtAnyBatchSize(t *testing.T) {
	t.Parallel()
	hub := revised(t, 24)
	live, history := hub.Do("digest"), hub.Do("digest", "--history")

	direct := hubtest.Shared(t)
	direct.Ingest(feed(t, 24, 3))
	expectSame(t, "the digest of the last revision alone", direct.Do("digest"), live)
	if direct.Do("digest", "--history") == history {
		t.Error("the history is not in its digest")
	}

	for _, size := range []string{"1", "7", "4000"} {
		epoch := Value[string](t, hub.DB, `SELECT epoch FROM streams WHERE name = 'VULN_FACTS'`)
		hub.Do("rebuild", "--batch-events", size)
		expectSame(t, "the digest after a rebuild in batches of "+size, hub.Do("digest", "--history"), history)
		if Value[string](t, hub.DB, `SELECT epoch FROM streams WHERE name = 'VULN_FACTS'`) == epoch {
			t.Error("the rebuild kept the epoch")
		}
		checkStreams(t, hub)
	}
}

func TestVerifyFindsDriftWithoutWritingAndRebuildMendsIt(t *testing.T) {
	t.Parallel()
	hub := revised(t, 12)
	want := hub.Do("digest", "--history")
	for damage, complaint := range map[string]string{
		`UPDATE facts SET says = set_byte(says, 0, 3) WHERE id = (SELECT id FROM facts LIMIT 1)`:                "is not what its document says",
		`DELETE FROM facts WHERE id = (SELECT id FROM facts LIMIT 1)`:                                           "is missing",
		`INSERT INTO facts SELECT * FROM facts LIMIT 1`:                                                         "are stored",
		`DELETE FROM linksets WHERE issue = (SELECT issue FROM linksets LIMIT 1)`:                               "is not the summary of its facts",
		`UPDATE linksets SET summary = set_byte(summary, 1, 9) WHERE issue = (SELECT min(issue) FROM linksets)`: "is not the summary of its facts",
		`UPDATE advisories SET metadata = (SELECT metadata FROM advisories LIMIT 1)`:                            "stored advisory",
		`UPDATE advisories SET names = names[2:]`:                                                               "does not lead to its record",
		`UPDATE tallies SET amount = amount + 1`:                                                                "the tally",
		`DELETE FROM coverage`:                                                                                  "is miscounted",
		`DELETE FROM outbox WHERE stream = 'VULN_FACTS'`:                                                        "gapless",
	} {
		hub.Do("verify")
		Exec(t, hub.DB, damage)
		before := rowVersions(t, hub, migrations.Derived)
		if got := hub.Try("", "verify"); got.Code != 1 || !strings.Contains(got.Stdout, complaint) {
			t.Errorf("after %s: %+v", damage, got)
		}
		expectSame(t, "row versions after verify", rowVersions(t, hub, migrations.Derived), before)
		hub.Do("rebuild")
		expectSame(t, "the digest after a rebuild", hub.Do("digest", "--history"), want)
	}
	Exec(t, hub.DB, `UPDATE documents SET body = $1 WHERE digest = (SELECT digest FROM documents LIMIT 1)`, packed.Pack([]byte("{}")))
	if got := hub.Try("", "verify"); got.Code != 1 || !strings.Contains(got.Stdout, "is damaged") {
		t.Errorf("with a damaged document: %+v", got)
	}
	if got := hub.Try("", "rebuild"); got.Code != 2 || !strings.Contains(got.Stderr, "nothing was dropped") {
		t.Errorf("a rebuild with a damaged document: %+v", got)
	}
	expectSame(t, "the digest after a refused rebuild", hub.Do("digest", "--history"), want)
}

func TestTheSameDocumentsPublishTheSameCorpus(t *testing.T) {
	t.Parallel()
	hub, other := revised(t, 45), hubtest.Shared(t)
	facts := other.Ingest(feed(t, 45, 3), "--partitions=2").Facts.Total
	published := hubtest.JSON[event.Corpus](hub, "", "publish")
	expectSame(t, "another hub's manifest", hubtest.JSON[event.Corpus](other, "", "publish").Manifest.String(), published.Manifest.String())

	folder := corpus.Folder(hub.Data + "/corpus")
	manifest, err := folder.ReadManifest(published.Manifest)
	Must(t, err)
	section, err := manifest.Section("matcher-rows")
	Must(t, err)
	compressed, err := os.ReadFile(folder.SectionPath(section.Digest))
	Must(t, err)
	rows, err := packed.Unpack(compressed)
	Must(t, err)
	lines := slices.Collect(bytes.Lines(rows))
	if section.Name != "matcher-rows" || canonical.Sum(rows) != section.Digest || len(lines) != facts || !slices.IsSortedFunc(lines, bytes.Compare) {
		t.Errorf("section %+v has %d lines for %d facts, or another digest or order", section, len(lines), facts)
	}

	hub.Do("publish")
	if events := hub.Do("tail", "vuln.corpus", "--no-follow"); strings.Count(events, "completed  "+published.Manifest.String()) != 1 {
		t.Errorf("publishing twice gave the events:\n%s", events)
	}
	if got := hub.Try("", "publish", "--lease-ttl=1s", "--corpus-dir", folder.ManifestPath(published.Manifest)); got.Code != 2 {
		t.Errorf("publishing into a file: %+v", got)
	}
	for seed := range uint64(2) {
		hub.Ingest(feed(t, 45, 4+seed))
		hub.Do("publish")
	}
	if files, err := filepath.Glob(string(folder) + "/*.manifest.json"); err != nil || len(files) != 2 {
		t.Errorf("want the files of the newest two corpora, got %v, %v", files, err)
	}
}
