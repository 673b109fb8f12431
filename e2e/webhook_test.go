package e2e_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/vulnstream/vulnstream/e2e/internal/hubtest"
	. "github.com/vulnstream/vulnstream/pipeline/pipelinetest"
	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/scan"
	"github.com/vulnstream/vulnstream/streams"
)

type webhookRequest struct {
	header http.Header
	body   []byte
	answer chan<- int
}

// verifiedByTheRecipe runs the code in the documentation.
func (r webhookRequest) verifiedByTheRecipe(t *testing.T, secret string) bool {
	t.Helper()
	page, err := os.ReadFile("../docs/webhooks.md")
	Must(t, err)
	recipe := regexp.MustCompile("(?s)```python\n(.*?)```").FindSubmatch(page)[1]
	python := exec.Command("python3", "-c", string(recipe)+`
import sys
print(verify(sys.argv[1], dict(zip(["webhook-id", "webhook-timestamp", "webhook-signature"], sys.argv[2:])), sys.stdin.buffer.read()))`,
		secret, r.header.Get("webhook-id"), r.header.Get("webhook-timestamp"), r.header.Get("webhook-signature"))
	python.Stdin, python.Stderr = strings.NewReader(string(r.body)), t.Output()
	verdict, err := python.Output()
	Must(t, err)
	return string(verdict) == "True\n"
}

func TestAWebhookIsAllowedSignedAndOutlastsAKillAndARestore(t *testing.T) {
	t.Parallel()
	requests := make(chan webhookRequest)
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // the test decodes it
		answer := make(chan int, 1)
		for queue := requests; ; queue = nil {
			select {
			case queue <- webhookRequest{r.Header, body, answer}:
			case status := <-answer:
				w.WriteHeader(status)
				return
			case <-r.Context().Done():
				return
			}
		}
	}))
	t.Cleanup(receiver.Close)
	next := func(eventType string) (r webhookRequest) {
		t.Helper()
		select {
		case r = <-requests:
		case <-Context(t).Done():
		}
		if e, err := canonical.Decode[streams.Envelope](r.body); err != nil || e.Type != eventType || !strings.Contains(string(e.Data), "TEST-1") {
			t.Fatalf("got %s, want %s", r.body, eventType)
		}
		return r
	}

	hub, advisory := hubtest.Shared(t), filepath.Join(t.TempDir(), "TEST-1.json")
	hub.Env = append(hub.Env, "VULNSTREAM_SCANS_POSTGRES_URL="+DatabaseURL(t), "VULNSTREAM_LEASE_TTL=2s")
	Must(t, os.WriteFile(advisory, []byte(`{"id": "TEST-1", "affected": [{"package": {"ecosystem": "npm", "name": "pad"}, "versions": ["1.0.0"]}]}`), 0o600))
	token := hub.Do("token", "create", "--scope", "scan", "--tenant", "red")
	command := func(args ...string) []string { return append([]string{"scan", "webhook", "--token", token}, args...) }
	target := receiver.URL + "/hooks/red"
	if out := hub.Try("", command("add", target)...); out.Code != 2 || !strings.Contains(out.Stderr, "--allow-webhook") {
		t.Errorf("by default: %+v", out)
	}

	up := []string{"up", "--allow-webhook", receiver.URL + "/hooks"}
	api := hub.Serve(up...)
	api.Refuses(http.StatusUnauthorized, "scan", "GET /scans/webhooks", "")
	api.Token = token
	api.Refuses(http.StatusForbidden, "--allow-webhook", "POST /scans/webhooks", fmt.Sprintf(`{"url": %q}`, receiver.URL+"/hooksmith"))
	api.Refuses(http.StatusBadRequest, "segment", "POST /scans/webhooks", fmt.Sprintf(`{"url": %q}`, receiver.URL+"/hooks/../x"))
	added := hubtest.JSON[scan.NewWebhook](hub, "", command("add", target)...) // with no --server, and no list of its own
	api.Refuses(http.StatusConflict, "already", "POST /scans/webhooks", fmt.Sprintf(`{"url": %q}`, target))
	other := api
	other.Token = hub.Do("token", "create", "--scope", "scan", "--tenant", "blue")
	other.Refuses(http.StatusNotFound, "no webhook", "DELETE /scans/webhooks/"+added.ID, "")
	if own, others := api.Try("GET /scans/webhooks", "").Body, other.Try("GET /scans/webhooks", "").Body; !strings.Contains(own, added.ID) ||
		strings.Contains(own, "whsec_") || strings.TrimSpace(others) != `{"webhooks":[]}` {
		t.Errorf("the lists are %s and %s", own, others)
	}

	hub.Ingest(advisory)
	hubtest.Call[scan.Receipt](api, "POST /scans/projects/shop",
		`{"bomFormat": "CycloneDX", "specVersion": "1.5", "components": [{"type": "library", "name": "pad", "purl": "pkg:npm/pad@1.0.0"}]}`)
	first := next(scan.TypeFindingOpened)
	api.Process.Kill()
	api = hub.Serve(up...)
	api.Token = token
	again := next(scan.TypeFindingOpened)
	if again.header.Get("webhook-id") != first.header.Get("webhook-id") || string(again.body) != string(first.body) {
		t.Errorf("after the kill %v became %v", first.header, again.header)
	}
	again.answer <- http.StatusOK
	api.Try("DELETE /scans/projects/shop", "")
	next(scan.TypeFindingResolved).answer <- http.StatusTeapot
	retry := next(scan.TypeFindingResolved)
	if list := hub.Do(command("list", "--server", api.URL)...); !strings.Contains(list, "retrying") || !strings.Contains(list, "it answered 418") {
		t.Errorf("the list is:\n%s", list)
	}
	api.Process.Stop()
	backup := filepath.Join(t.TempDir(), "hub.backup")
	hub.Do("backup", backup)
	hub.Do("restore", backup, "--replace")
	api = hub.Serve(up...)
	api.Token = token
	restored := next(scan.TypeFindingResolved)
	if restored.header.Get("webhook-id") != retry.header.Get("webhook-id") {
		t.Errorf("after the restore %v became %v", retry.header, restored.header)
	}
	restored.answer <- http.StatusOK
	hub.Do(command("resume", added.ID, "--server", api.URL)...)
	hub.Do(command("delete", added.ID, "--server", api.URL)...)
	api.Refuses(http.StatusNotFound, "no webhook", "POST /scans/webhooks/"+added.ID+"/resume", "")

	t.Run("the recipe", func(t *testing.T) {
		if _, err := exec.LookPath("python3"); err != nil {
			t.Skip("python3 is not installed")
		}
		forged := restored
		forged.body = first.body
		if !restored.verifiedByTheRecipe(t, added.Secret) || forged.verifiedByTheRecipe(t, added.Secret) {
			t.Error("it does not tell a request from a forgery")
		}
	})
}
