package e2e_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/sourcegraph/conc"

	"github.com/vulnstream/vulnstream/e2e/internal/hubtest"
	"github.com/vulnstream/vulnstream/schema/scan"
)

func TestAttemptsAndEvidence(t *testing.T) {
	t.Parallel()
	hub, _ := hubtest.Watching(t)
	api := hub.Serve("run", "api")
	red := newTeam(t, "red", hub.AsTenant(api, "  ReD "))
	digest, document := "sha256:"+strings.Repeat("ab", 32), imageSBOM("pkg:oci/shop", "pkg:npm/pad@1.0.0")
	image, shouted := "images/"+digest, "images/"+strings.ToUpper(digest)
	expectDetail := func(state scan.State, evidence string, events int) {
		t.Helper()
		d, got := hubtest.Call[scan.Detail](red.api, "GET /scans/"+shouted, ""), ""
		if d.Evidence != nil {
			got = fmt.Sprint(d.Evidence.Tenant, " ", d.Evidence.ScanID)
		}
		if published := len(red.api.FeedAfter(0)); d.LatestAttempt.State != state || d.LatestAttempt.Image != digest || got != evidence || published != events {
			t.Fatalf("got %+v, the evidence %q and %d events; want %s, %q and %d", d.LatestAttempt, got, published, state, evidence, events)
		}
	}

	red.api.Refuses(http.StatusNotFound, "no scan", "GET /scans/"+image, "")
	red.fail(shouted)
	expectDetail(scan.Failed, "", 0)
	if body := red.api.Try("GET /scans/"+image, "").Body; !strings.Contains(body, `"latestSuccessfulEvidence":null`) {
		t.Error(body)
	}
	red.api.Refuses(http.StatusNotFound, "no scan", "GET /scans/"+image+"/findings", "")

	// Of retries that race, one is the first success.
	var retries conc.WaitGroup
	receipts := make([]scan.Receipt, 6)
	for i := range receipts {
		retries.Go(func() {
			receipts[i] = hubtest.Call[scan.Receipt](red.api, "POST /scans/"+[]string{image, shouted}[i%2], document)
		})
	}
	retries.Wait()
	first := slices.DeleteFunc(receipts, func(r scan.Receipt) bool { return r.Unchanged })
	if len(first) != 1 {
		t.Fatalf("the first successes are %+v", first)
	}
	evidence := "red " + first[0].ScanID
	expectDetail(scan.Succeeded, evidence, 1)
	red.fail(image)
	expectDetail(scan.Failed, evidence, 1)
	hubtest.Call[scan.Receipt](hub.AsTenant(api, "RED"), "POST /scans/"+image, document)
	expectDetail(scan.Succeeded, evidence, 1)

	// A request that names a tenant is no attempt.
	for _, name := range []string{"tenant", "tenantId"} {
		red.api.Refuses(http.StatusBadRequest, name, "POST /scans/"+image, fmt.Sprintf(`{%q:"blue","sbom":%s}`, name, document))
		red.api.Refuses(http.StatusBadRequest, name, "PUT /scans/policy", fmt.Sprintf(`{%q:"blue"}`, name))
		for _, route := range []string{"POST /scans/" + image, "GET /scans", "GET /scans/feed/events"} {
			red.api.Refuses(http.StatusBadRequest, name, route+"?"+name+"=blue", document)
		}
	}
	expectDetail(scan.Succeeded, evidence, 1)
	red.delete(shouted)
	red.api.Refuses(http.StatusNotFound, "no scan", "GET /scans/"+image, "")
}

func TestTenantsScopesAreSeparate(t *testing.T) {
	t.Parallel()
	hub, _ := hubtest.Watching(t)
	api := hub.Serve("run", "api")
	holders := map[string]string{
		"scan": hub.Do("token", "create", "--scope=scan", "--tenant=red"), "scan-feed": hub.Do("token", "create", "--scope=scan-feed", "--tenant=red"),
		"read,ingest,operate": hub.Token("read,ingest,operate"), "": "",
	}
	guarded := map[string]int{}
	for _, o := range operationsOf(api) {
		scope := o.Security[0]["token"][0]
		if guarded[scope]++; strings.Contains(o.path, "/scans") != strings.HasPrefix(scope, "scan") || strings.Contains(o.path, "/scans/feed") != (scope == "scan-feed") {
			t.Errorf("%s %s takes the scope %s", o.method, o.path, scope)
		}
		for scopes, token := range holders {
			caller, want := api, map[bool]int{true: http.StatusUnauthorized, false: http.StatusForbidden}[token == ""]
			if caller.Token = token; slices.Contains(strings.Split(scopes, ","), scope) || token == "" && scope == "read" {
				continue
			}
			if reply := hubtest.Send(caller, o.method, o.aimedAt([]string{"x"})[0], "{}"); reply.Status != want {
				t.Errorf("%s %s with the scopes %q: %+v", o.method, o.path, scopes, reply)
			}
		}
	}
	if guarded["scan"] == 0 || guarded["scan-feed"] == 0 {
		t.Errorf("the operations by scope are %v", guarded)
	}

	own := hub.DB.Config().ConnString()
	for _, refused := range [][]string{ // the words, and then the command
		{"tenant", "token", "create", "--scope=scan"},
		{"tenant", "token", "create", "--scope=scan", "--tenant= "},
		{"tenant", "token", "create", "--scope=scan,operate", "--tenant=red"},
		{"one of its own", "token", "create", "--scope=scan", "--tenant=red", "--scans-postgres-url", own},
		{"one of its own", "up", "--scans-postgres-url", own},
	} {
		if out := hub.Try("", refused[1:]...); out.Code != 2 || !strings.Contains(out.Stderr, refused[0]) {
			t.Errorf("%q: %+v", refused[1:], out)
		}
	}
}
