package e2e_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/vulnstream/vulnstream/e2e/internal/browsertest"
	"github.com/vulnstream/vulnstream/e2e/internal/hubtest"
	. "github.com/vulnstream/vulnstream/pipeline/pipelinetest"
	"github.com/vulnstream/vulnstream/schema/scan"
)

func TestDashboardShowsATenantsScans(t *testing.T) {
	t.Parallel()
	browsertest.Run(t, useTheScansPages)
}

func useTheScansPages(t *testing.T, tab *browsertest.Tab) {
	hub := hubtest.Shared(t)
	hub.Env = append(hub.Env, "VULNSTREAM_SCANS_POSTGRES_URL="+DatabaseURL(t))
	hub.Ingest(
		saved(t, "a.json", strings.Replace(npmAdvisory("GHSA-2222-3333-4444", `"CVE-2099-0001"`, "pad", "2.0.0"), "{", fmt.Sprintf(`{"summary":%q,`, markup), 1)),
		saved(t, "b.json", npmAdvisory("TEST-2", `"CVE-2099-0002"`, "trim", "3.0.0")),
		saved(t, "c.json", npmAdvisory("TEST-3", `"CVE-2099-0003"`, "wrap", "3.0.0")),
		saved(t, "d.json", npmAdvisory("TEST-4", `"CVE-2099-0004"`, "unused", "3.0.0")))
	api := hub.Serve("run", "api")
	api.Token = hub.Do("token", "create", "--scope", "scan", "--tenant", "payments")
	other := api
	other.Token = hub.Do("token", "create", "--scope", "scan", "--tenant", "search")

	click := func(selector string) { tab.Do(chromedp.Click(chromedp.CSS(selector))) }
	visit := func(address string) { tab.Value(fmt.Sprintf("location.hash = %q", address)) }
	connect := func(secret string) {
		tab.Await("main .gate:focus-within", "Scans need a tenant’s token", "--tenant")
		tab.Do(chromedp.KeyEvent(secret + kb.Enter))
	}
	neverClean := func(what string) { expectSame(t, "good news about "+what, tab.Text("main .notice.good"), "") }
	project, digest := "shop/"+markup, "sha256:"+strings.Repeat("ab", 32)
	submit := func(as hubtest.API, path, body string) { hubtest.Call[scan.Receipt](as, "POST /scans/"+path, body) }
	submit(api, "projects/"+url.PathEscape(project), `{"reachability":[{"vulnerabilityId":"CVE-2099-0002","purl":"pkg:npm/trim@1.0.0","state":"reachable"}],"sbom":`+
		sbomListing("pkg:npm/pad@1.0.0", "pkg:npm/trim@1.0.0", "pkg:npm/wrap@1.0.0", "pkg:pypi/other@1.0")+`}`)
	submit(api, "images/"+digest, sbomListing("pkg:npm/pad@9.0.0"))
	submit(api, "projects/uncovered", sbomListing("pkg:pypi/other@1.0"))
	expectOK(t, api.Try("PUT /scans/policy", `{"exceptions":[{"id":"CVE-2099-0003","until":"2099-01-01","reason":"not exposed"}]}`))

	// A bookmark outlasts the asking for a token. With no scans role, nothing is evaluated.
	tab.Do(chromedp.Navigate(api.URL + "/#/image/" + digest))
	connect("vstt_wrong")
	tab.Await("main [role=alert]", "unknown")
	connect(api.Token)
	tab.Await("main", digest, "Not evaluated yet", "Fix available ?", "Not fully checked ?")
	neverClean("a pending image")
	tab.Await(".figures", "the hub has not read KEV")
	hub.Do("ingest", "kev", saved(t, "kev.json",
		`{"catalogVersion":"2099.01.01","dateReleased":"2024-01-01T00:00:00Z","count":1,"vulnerabilities":[{"cveID":"CVE-2099-0002","dateAdded":"2024-01-01"}]}`))
	visit("#/affected/CVE-2099-0001")
	tab.Await("main", "Not known yet", "3 images or projects await")
	click(`nav a[href="#/scans"]`)
	tab.Await(".images", project+" project not evaluated yet", "uncovered project not evaluated yet")

	// The open page follows the evaluation.
	watcher := hub.Start("run", "scans")
	tab.Await(".images", project+" project 2 unrated", "image none open", "uncovered project not known to be clean 1 component")
	click(`.images a[href^="#/project/shop"]`)
	tab.Await("main .notice.bad", "2 open findings in 2 components", "1 component could not be fully checked")
	tab.Await("main .card:nth-of-type(1)", "Exploited or malicious", "CVE-2099-0002 KEV", "3.0.0 reachable")
	tab.Await("main .card:nth-of-type(2)", "Fix available", "CVE-2099-0001", markup)
	tab.Await("main .card:nth-of-type(3)", "Not fully checked", "not covered 1")
	tab.Await("main .card:nth-of-type(4)", "Excepted", "CVE-2099-0003")
	expectSame(t, "elements made of a tenant's text", tab.Value(`document.querySelectorAll('#injected, main img').length`), "0")

	// Links lead both ways, and the hub's own pages work though the token lacks the read scope.
	click(`main a[href="#/vulnerability/CVE-2099-0002"]`)
	tab.Await("#yours", "Open in 1 image or project", project, "npm/trim@1.0.0")
	click("#yours .target")
	tab.Await("h1", project)
	click(`nav a[href="#/scans"]`)
	tab.Await(".images", project) // the page has stopped moving
	click(".affects input")
	tab.Do(chromedp.KeyEvent("ghsa-2222-3333-4444" + kb.Enter))
	tab.Await("main", "Open in 1 image or project", project, "as CVE-2099-0001")
	for id, verdict := range map[string]string{"CVE-2099-0003": "Affected, but excepted", "CVE-2099-0004": "No finding in your images, but", "CVE-2099-9999": "does not know this id"} {
		visit("#/affected/" + id)
		tab.Await("main .notice", verdict)
		neverClean(id)
	}

	// An image is clean only until a submission fails, or its findings lag.
	visit("#/image/" + digest)
	tab.Await("main .notice.good", "No known vulnerability")
	tab.Await(".figures", "Exploited or malicious 0")
	watcher.Stop()
	api.Refuses(http.StatusUnprocessableEntity, "failed", "POST /scans/projects/uncovered", `{"bomFormat":`)
	api.Refuses(http.StatusUnprocessableEntity, "failed", "POST /scans/projects/broken", `{"bomFormat":`)
	hub.Ingest(saved(t, "e.json", npmAdvisory("TEST-5", `"CVE-2099-0005"`, "pad", "10.0.0")))
	tab.Do(chromedp.Reload())
	tab.Await("main", "Not known to be clean", "do not yet reflect")
	neverClean("findings that lag")
	visit("#/project/broken")
	tab.Await("main", "The latest submission failed", "nothing is watched")
	visit("#/project/uncovered")
	tab.Await("main", "The latest submission failed", "an earlier SBOM")

	// Nothing of one tenant is left for the next, whose list has two pages.
	click("#forget")
	for i := range 51 {
		submit(other, fmt.Sprintf("projects/p%02d", i), sbomListing("pkg:npm/pad@1.0.0"))
	}
	expectSame(t, "what is left of a tenant", tab.Value(`/payments|uncovered|shop/.test(document.documentElement.outerHTML + location.href + JSON.stringify(sessionStorage))`), "false")
	connect(other.Token)
	tab.Await("main", "What search ships", "p49")
	click("a[rel=next]")
	tab.Await("main .card", "p50", "First page")
	expectSame(t, "the second page", tab.Text(".target"), "p50")
	for _, complaint := range tab.Complaints() {
		if !strings.Contains(complaint, "the server responded with a status of 40") {
			t.Errorf("the console: %s", complaint)
		}
	}

	// Behind a proxy that token opens Scans alone, until it is revoked.
	target, err := url.Parse(api.URL)
	Must(t, err)
	proxy := httptest.NewServer(httputil.NewSingleHostReverseProxy(target))
	defer proxy.Close()
	tab.Do(chromedp.Navigate(proxy.URL))
	tab.Await("#token", "needs a token")
	tab.Do(chromedp.KeyEvent(other.Token + kb.Enter))
	tab.Await("#refused", "lacks the read scope")
	click(`#token a`)
	tab.Await("main", "p49")
	hub.Do("token", "revoke", other.Token)
	tab.Await("main [role=alert]", "unknown")
	expectSame(t, "the images of a revoked token", tab.Text(".target"), "")

	connect(api.Token)
	tab.Await(".images", project)
	api.Process.Stop()
	tab.Await("main .notice.bad", "No answer")
	expectSame(t, "the images of a hub that is gone", tab.Text(".target"), "")
}
