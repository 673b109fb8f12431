package e2e_test

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/vulnstream/vulnstream/e2e/internal/hubtest"
	"github.com/vulnstream/vulnstream/pipeline/lease"
	. "github.com/vulnstream/vulnstream/pipeline/pipelinetest"
	"github.com/vulnstream/vulnstream/projections/tables"
	"github.com/vulnstream/vulnstream/stages/connector"
	"github.com/vulnstream/vulnstream/stages/consensus"
)

// keptRows returns a hash of every table that is backed up.
func keptRows(t *testing.T, hub *hubtest.Hub) (hashes string) {
	t.Helper()
	for _, table := range append(slices.Clone(tables.Kept), tables.Table{Name: tables.Documents}) {
		hashes += table.Name + ":" + Value[string](t, hub.DB, `SELECT count(*) || ':' || coalesce(md5(string_agg(t::text, ';' ORDER BY t::text)), '') FROM `+table.Name+` t`) + "\n"
	}
	return hashes
}

func TestBackupAndRestore(t *testing.T) {
	t.Parallel()
	hub, dir := hubtest.Shared(t), t.TempDir()
	file, other := filepath.Join(dir, "hub.backup"), filepath.Join(dir, "other.key")
	refuses := func(hub *hubtest.Hub, code int, words string, args ...string) {
		t.Helper()
		if got := hub.Try("", args...); got.Code != code || !strings.Contains(got.Stderr, words) {
			t.Errorf("%q gave %+v, want exit code %d and %q", args, got, code, words)
		}
	}
	refuses(hub, 2, "the hub is empty", "backup", file)

	// The first version of the format stays readable.
	hub.Do("restore", "testdata/format-1.backup")
	if shown := hub.Do("show", "CVE-2021-23337", "--history"); !strings.Contains(shown, "2 changes") {
		t.Errorf("the sample's history is not restored:\n%s", shown)
	}

	hub.Ingest(feed(t, 20, 1))
	hub.Do("issuer", "keygen", other)
	hub.Do("key", "trust", other+".pub")
	hub.Do("issuer", "add", "acme", other+".pub")
	Exec(t, hub.DB, `
		INSERT INTO cursors VALUES ('osv', E'np"m\n\\', '\x00ff', now());
		INSERT INTO feed_entries VALUES ('osv', 'é', '', 'A-1', '{"a,b", "NULL", ""}', true);
		INSERT INTO schedules (source, every) VALUES ('osv', '1 day 00:00:00.000001')`)
	hub.Do("backup", file)
	rows, digest := keptRows(t, hub), hub.Do("digest", "--history")
	sound, err := os.ReadFile(file)
	Must(t, err)

	t.Run("a bad file is refused before a hub exists", func(t *testing.T) {
		nowhere, bad := hubtest.Embedded(t, filepath.Join(dir, "nowhere")), filepath.Join(dir, "bad")
		flipped := bytes.Clone(sound)
		flipped[520] ^= 1
		for words, content := range map[string][]byte{"is not what its manifest says": flipped, "cut short": sound[:len(sound)/2], "does not start as": nil} {
			Must(t, os.WriteFile(bad, content, 0o600))
			refuses(nowhere, 2, words, "restore", bad)
			refuses(nowhere, 1, words, "backup", "--verify", bad)
		}
		refuses(nowhere, 2, "it names the key", "restore", "--trust", other+".pub", file)
		nowhere.Do("backup", "--verify", file)
		if _, err := os.Stat(nowhere.Data); err == nil {
			t.Error("a data folder was made")
		}
	})

	t.Run("what a newer program wrote is refused", func(t *testing.T) {
		newer := filepath.Join(dir, "newer")
		Exec(t, hub.DB, `UPDATE format_versions SET version = version + 100 WHERE source = 'osv'`)
		hub.Do("backup", newer)
		Exec(t, hub.DB, `UPDATE format_versions SET version = version - 100 WHERE source = 'osv'; ALTER TABLE scopes ADD novel text`)
		refuses(hub, 2, "of the osv normalizer", "restore", "--replace", newer)
		hub.Do("backup", newer)
		Exec(t, hub.DB, `ALTER TABLE scopes DROP novel`)
		refuses(hub, 2, `the column "novel" of scopes`, "restore", "--replace", newer)
		expectSame(t, "the rows", keptRows(t, hub), rows)
	})

	t.Run("a kill while loading leaves the old hub, which answers meanwhile", func(t *testing.T) {
		refuses(hub, 2, "--replace", "restore", "testdata/format-1.backup")
		obstacle, err := hub.DB.Begin(t.Context())
		Must(t, err)
		Exec(t, obstacle, `LOCK TABLE tokens IN SHARE MODE`)
		restore := hub.Start("restore", "--replace", "testdata/format-1.backup")
		Eventually(t, "the restore has loaded the observations", func() bool {
			return Value[bool](t, hub.DB, `SELECT EXISTS (SELECT FROM pg_locks WHERE relation = 'tokens'::regclass AND NOT granted)`)
		})
		expectSame(t, "the digest meanwhile", hub.Do("digest", "--history"), digest)
		restore.Kill()
		Must(t, obstacle.Rollback(t.Context()))
		expectSame(t, "the rows", keptRows(t, hub), rows)
	})

	t.Run("a restore fences a pass, and after a kill rebuild finishes it", func(t *testing.T) {
		Exec(t, hub.DB, `DELETE FROM workers`) // the killed command's lease
		worker, holding, lost := lease.Worker{Pool: hub.DB, Log: Logger(t), TTL: 4 * time.Second}, make(chan struct{}), make(chan error, 1)
		go func() {
			lost <- worker.Hold(Context(t), connector.Job("osv"), func(ctx context.Context, _ lease.Held) error {
				close(holding)
				<-ctx.Done()
				return nil
			})
		}()
		<-holding
		// A worker that does nothing keeps the rebuild from ending.
		stop := Go(t, func(ctx context.Context) error {
			return worker.Share(ctx, consensus.Name, 16, func(ctx context.Context, _ lease.Held) error { <-ctx.Done(); return nil })
		})
		restore := hub.Start("restore", "--replace", file)
		restore.Await("the backup is loaded")
		restore.Kill()
		if err := <-lost; !errors.Is(err, lease.ErrLost) {
			t.Errorf("the pass ended with %v", err)
		}
		stop()
		Exec(t, hub.DB, `DELETE FROM workers`)
		if output := hub.Do("rebuild"); !strings.Contains(output, "unchanged: "+digest) {
			t.Errorf("rebuild does not compare with the backup's digest: %s", output)
		}
	})

	t.Run("damage stops a backup, and a restore mends it", func(t *testing.T) {
		Exec(t, hub.DB, `UPDATE documents SET body = (SELECT body FROM documents ORDER BY digest LIMIT 1)`)
		refuses(hub, 2, "is damaged", "backup", file)
		Exec(t, hub.DB, `TRUNCATE documents, cursors, feed_entries, schedules, tokens, issuer_keys, trusted_keys`)
		refuses(hub, 2, "lacks document", "backup", file)
		Exec(t, hub.DB, `ALTER TABLE scopes ADD later text NOT NULL DEFAULT ''`)
		hub.Do("restore", "--replace", file)
		Exec(t, hub.DB, `ALTER TABLE scopes DROP later`)
		expectSame(t, "the rows", keptRows(t, hub), rows)
	})

	t.Run("ended trust stays ended, a running pass ends, and drift shows", func(t *testing.T) {
		Exec(t, hub.DB, `INSERT INTO generations (source, origin) VALUES ('osv', 'file'); UPDATE facts SET issuer = 'nobody'`)
		hub.Do("backup", file)
		id := Value[string](t, hub.DB, `SELECT id FROM trusted_keys`)
		hub.Do("key", "distrust", id)
		Exec(t, hub.DB, `UPDATE issuer_keys SET removed_at = now()`)
		refuses(hub, 1, "the digest is not the one that it recorded", "restore", "--replace", file)
		expectSame(t, "the digest", hub.Do("digest", "--history"), digest)
		if strings.Contains(hub.Do("key", "list"), id) || Value[bool](t, hub.DB, `SELECT bool_or(removed_at IS NULL) FROM issuer_keys`) {
			t.Error("a key is trusted again")
		}
		expectSame(t, "the last pass", Value[string](t, hub.DB, `SELECT state FROM generations ORDER BY id DESC LIMIT 1`), "abandoned")
	})
}
