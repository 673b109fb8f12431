package e2e_test

import (
	"archive/tar"
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/vulnstream/vulnstream/e2e/internal/hubtest"
	"github.com/vulnstream/vulnstream/pipeline/outbox"
	"github.com/vulnstream/vulnstream/pipeline/packed"
	. "github.com/vulnstream/vulnstream/pipeline/pipelinetest"
	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/scan"
)

// addTenantsDatabase gives a hub one, and returns a connection to it.
func addTenantsDatabase(t *testing.T, hub *hubtest.Hub) *pgxpool.Pool {
	t.Helper()
	url := DatabaseURL(t)
	hub.Env = append(hub.Env, "VULNSTREAM_SCANS_POSTGRES_URL="+url)
	return Connect(t, url)
}

func advisoryFileOn(t *testing.T, id, name string) string {
	t.Helper()
	return saved(t, id+".json", fmt.Sprintf(`{"id":%q,"modified":"2026-01-01T00:00:00Z","affected":[{"package":{"ecosystem":"npm","name":%q},
		"ranges":[{"type":"SEMVER","events":[{"introduced":"0"},{"fixed":"2.0.0"}]}]}]}`, id, name))
}

// submitProject submits an SBOM of two packages, left and right, with a description.
func submitProject(t *testing.T, api hubtest.API, name, description string) {
	t.Helper()
	if reply := api.Try("POST /scans/projects/"+name, `{"bomFormat":"CycloneDX","specVersion":"1.5","components":[
		{"type":"library","name":"left","purl":"pkg:npm/left@1.0.0","description":"`+description+`"},
		{"type":"library","name":"right","purl":"pkg:npm/right@1.0.0"}]}`); reply.Status != http.StatusCreated {
		t.Fatalf("submit %s: %d %s", name, reply.Status, reply.Body)
	}
}

// awaitFindings returns a project's findings, once they are current and so many.
func awaitFindings(t *testing.T, api hubtest.API, name string, count int) string {
	t.Helper()
	var got scan.Findings
	Eventually(t, fmt.Sprint(name, " has ", count, " findings"), func() bool {
		got = hubtest.Call[scan.Findings](api, "GET /scans/projects/"+name+"/findings", "")
		return !got.Pending && got.Lag != nil && *got.Lag == 0 && len(got.Findings) == count
	})
	return string(canonical.Encode(got.Findings))
}

func TestBackupAndRestoreOfTenants(t *testing.T) {
	t.Parallel()
	const tenant = scan.Tenant("acme-tenant")
	hub, dir := hubtest.Shared(t), t.TempDir()
	file, bare := filepath.Join(dir, "all.backup"), filepath.Join(dir, "bare.backup")
	says := func(output, words string) {
		t.Helper()
		if !strings.Contains(output, words) {
			t.Errorf("no %q in:\n%s", words, output)
		}
	}
	hub.Ingest(advisoryFileOn(t, "GHSA-left", "left"))
	says(hub.Do("backup", bare), "not included, since it was written without --scans-postgres-url")

	db := addTenantsDatabase(t, hub)
	token := func(tenant scan.Tenant) string {
		return hub.Do("token", "create", "--scope", "scan", "--tenant", string(tenant))
	}
	own, revoked := token(tenant), token(tenant)
	api := hub.Serve("up")
	api.Token = own
	noise := make([]byte, 5<<20) // so that one row is above a run of the file, and a batch of the load
	_, _ = rand.Read(noise)
	submitProject(t, api, "shop", base64.StdEncoding.EncodeToString(noise))
	findings := awaitFindings(t, api, "shop", 1)
	// A key that was inherited cannot be derived again.
	Exec(t, db, `UPDATE findings SET key = sha256(key)`)
	if inherited := awaitFindings(t, api, "shop", 1); inherited != findings {
		findings = inherited
	} else {
		t.Fatal("the key has not changed")
	}
	Exec(t, db, `INSERT INTO checkpoints SELECT 'webhook/slow', name, 0, epoch, 1 FROM streams`)

	stored := func(db *pgxpool.Pool) string {
		return Value[string](t, db, `SELECT concat_ws(E'\n',
			(SELECT string_agg(md5(t::text), ' ' ORDER BY target) FROM scans t), (SELECT string_agg(t::text, ' ' ORDER BY key) FROM findings t),
			(SELECT string_agg(md5(t::text), ' ' ORDER BY id) FROM outbox t), (SELECT head FROM streams WHERE name = $1),
			(SELECT seq FROM checkpoints c JOIN streams s ON s.name = c.stream AND s.epoch = c.epoch WHERE stage = 'webhook/slow'))`, tenant.Stream())
	}
	epoch := func(db *pgxpool.Pool) string {
		head, err := outbox.Head(t.Context(), db, tenant.Stream())
		Must(t, err)
		return head.Epoch
	}
	says(hub.Do("backup", file), "1 tenant, 1 scan, 1 finding")
	rows, oldEpoch := stored(db), epoch(db)
	if info, err := os.Stat(file); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the file is %v, %v", info, err)
	}

	t.Run("a seed holds nothing of a tenant", func(t *testing.T) {
		seed := filepath.Join(dir, "seed")
		hub.Do("seed", "export", seed)
		content := unpackedMembers(t, seed)
		if !bytes.Contains(content, []byte("GHSA-left")) || bytes.Contains(content, []byte(tenant)) || !bytes.Contains(unpackedMembers(t, file), []byte(tenant)) {
			t.Error("the seed must have the advisory, and only the backup the tenant")
		}
	})

	t.Run("a running hub goes back, announces nothing, and watches on", func(t *testing.T) {
		hub.Do("token", "revoke", revoked)
		latecomer := api
		latecomer.Token = token("latecomer")
		submitProject(t, api, "later", "")
		hub.Ingest(advisoryFileOn(t, "GHSA-right", "right"))
		awaitFindings(t, api, "shop", 2)

		says(hub.Do("restore", "--replace", file), "each feed has a new epoch")
		expectSame(t, "the findings", awaitFindings(t, api, "shop", 1), findings)
		expectSame(t, "the rows, with the feed and the webhook's cursor", stored(db), rows)
		if epoch(db) == oldEpoch {
			t.Error("the feed has kept its epoch")
		}
		api.Refuses(http.StatusNotFound, "", "GET /scans/projects/later", "")
		ended := api
		ended.Token = revoked
		ended.Refuses(http.StatusUnauthorized, "", "GET /scans", "")

		submitProject(t, latecomer, "new", "")
		hub.Ingest(advisoryFileOn(t, "GHSA-right", "right"))
		awaitFindings(t, api, "shop", 2)
		awaitFindings(t, latecomer, "new", 2)
	})
	api.Process.Stop()

	t.Run("a backup without tenants leaves them", func(t *testing.T) {
		before := stored(db)
		says(hub.Do("restore", "--replace", bare), "left as they were")
		says(hub.Do("restore", "--replace", "--without-scans", file), "not restored")
		expectSame(t, "the rows", stored(db), before)
	})

	t.Run("a new hub needs a database for them, and a kill between the two is repeated", func(t *testing.T) {
		fresh := hubtest.Shared(t)
		says(fresh.Try("", "restore", file).Stderr, "give --scans-postgres-url, or --without-scans")
		db := addTenantsDatabase(t, fresh)
		obstacle, err := fresh.DB.Begin(t.Context())
		Must(t, err)
		Exec(t, obstacle, `LOCK TABLE horizons IN SHARE MODE`)
		restore := fresh.Start("restore", file)
		restore.Await(`(the tenants' database is restored)`)
		restore.Kill()
		Must(t, obstacle.Rollback(t.Context()))
		Exec(t, fresh.DB, `DELETE FROM workers`) // the killed command's lease
		says(fresh.Try("", "restore", file).Stderr, "the tenants' database is not empty: add --replace")
		fresh.Do("restore", "--replace", file)
		expectSame(t, "the rows", stored(db), rows)

		// An SBOM that cannot be indexed again is a problem, and no reason to resolve anything.
		Exec(t, db, `UPDATE scans SET sbom = $1`, packed.Pack([]byte("{")))
		api := fresh.Serve("up")
		api.Token = own
		var got scan.Findings
		Eventually(t, "the problem shows", func() bool {
			got = hubtest.Call[scan.Findings](api, "GET /scans/projects/shop/findings", "")
			return got.Problem != "" || !got.Pending
		})
		expectSame(t, "the findings", string(canonical.Encode(got.Findings)), findings)
	})
}

// unpackedMembers returns all the items of a seed or a backup.
func unpackedMembers(t *testing.T, path string) (all []byte) {
	t.Helper()
	archive := tar.NewReader(strings.NewReader(textOf(t, path)))
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return all
		}
		Must(t, err)
		content, err := io.ReadAll(archive)
		if Must(t, err); strings.HasSuffix(header.Name, ".zst") {
			all, err = packed.AppendUnpacked(all, content)
			Must(t, err)
		}
	}
}
