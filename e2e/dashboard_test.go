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
	"github.com/vulnstream/vulnstream/projections/query"
)

const markup = `<img src=/x onerror=document.title=1><b id=injected>bold</b>`

func sbomListing(purls ...string) string {
	var components []string
	for _, purl := range purls {
		components = append(components, fmt.Sprintf(`{"type":"library","name":"x","purl":%q}`, purl))
	}
	return `{"bomFormat":"CycloneDX","specVersion":"1.5","components":[` + strings.Join(components, ",") + `]}`
}

func TestDashboard(t *testing.T) {
	t.Parallel()
	browsertest.Run(t, useTheDashboard)
}

func useTheDashboard(t *testing.T, tab *browsertest.Tab) {
	hub := hubtest.Shared(t)
	api := hub.Serve("run", "api")
	// Unlike a keyboard, chromedp types the shortcut's character even though the page takes the key.
	search := func(words string) { tab.Do(chromedp.KeyEvent("/" + kb.Backspace + words + kb.Enter)) }
	upload := func(name, content string) {
		tab.Do(chromedp.SetUploadFiles(chromedp.CSS("input[type=file]"), []string{saved(t, name, content)}))
	}

	// An empty hub, whose stages have no workers until another process brings them.
	tab.Do(chromedp.Navigate(api.URL))
	tab.Await("#notices", "The hub is empty")
	tab.Await("[data-stage=consensus]", "no worker")
	workers := hub.Start("run", "normalize", "fact-write", "consensus", "relay")
	tab.Await("[data-stage=consensus]", "caught up", "leases")

	hub.Ingest(
		saved(t, "a.json", strings.Replace(npmAdvisory("GHSA-2222-3333-4444", `"CVE-2099-0001"`, "pad", "2.0.0"), "{",
			fmt.Sprintf(`{"summary":%q,"references":[{"type":"WEB","url":"javascript:alert(1)"},{"type":"WEB","url":"https://example.org/a"}],`, markup), 1)),
		saved(t, "b.json", npmAdvisory("TEST-1", `"CVE-2099-0001"`, "pad", "2.1.0")),
		saved(t, "c.json", npmAdvisory("TEST-2", `"CVE-2099-0002"`, "trim", "3.0.0")))
	hub.Do("ingest", "kev", saved(t, "kev.json",
		`{"catalogVersion":"2099.01.01","dateReleased":"2024-01-01T00:00:00Z","count":1,"vulnerabilities":[{"cveID":"CVE-2099-0002","dateAdded":"2024-01-01"}]}`))
	head := hubtest.Call[query.Pulse](api, "GET /pulse", "").Streams[2].Head
	api.Token = hub.Token("read")
	expectOK(t, api.Try("PUT /streams/VULN_FACTS/consumers/tickets", fmt.Sprintf(`{"epoch":%q,"seq":1}`, head.Epoch)))
	tab.Await("[data-stream=VULN_FACTS]", "vuln.facts 3")
	tab.Await("[data-stage=publication]", "no worker")
	tab.Await(".panels", "osv healthy", "tickets vuln.facts", "behind 2")
	tab.Await("#totals", "Facts 3")
	expectSame(t, "the notices of a hub with data", tab.Text("#notices"), "")

	// A vulnerability, found by keyboard, and again by its address.
	search("ghsa-2222-3333-4444")
	tab.Await("h1", "GHSA-2222-3333-4444")
	tab.Do(chromedp.Reload())
	tab.Await(".summary", markup)
	tab.Await(".product", "pkg:npm/pad", "name different fixes")
	tab.Await(".issuer:first-child", "github", "< 2.0.0")
	tab.Await(".issuer:last-child", "TEST-1", "< 2.1.0")
	tab.Await(".timeline", "added TEST-1")
	tab.Do(chromedp.Click(chromedp.CSS(".entries .digest")))
	tab.Await("dialog pre", markup)
	expectSame(t, "elements made of an advisory's text", tab.Value(`document.querySelectorAll('#injected, main img, dialog img').length`), "0")
	expectSame(t, "the links that leave", tab.Value(`[...document.links].filter(a => a.origin !== origin).map(a => a.href)`), "https://example.org/a")
	tab.Do(chromedp.KeyEvent(kb.Escape))

	// Scans.
	tab.Do(chromedp.Click(chromedp.CSS(`nav a[href="#/scan"]`)))
	upload("app.json", sbomListing("pkg:npm/pad@1.0.0", "pkg:npm/trim@1.0.0", "pkg:pypi/other@1.0"))
	tab.Await("#report", "2 findings in 2 components", "1 of 3 components could not be fully checked")
	tab.Await("#report .card:nth-of-type(1)", "Exploited or malicious", "CVE-2099-0002 KEV", "3.0.0")
	tab.Await("#report .card:nth-of-type(2)", "Fix available", "CVE-2099-0001", markup)
	upload("uncovered.json", sbomListing("pkg:npm/pad@9.0.0", "pkg:pypi/other@1.0"))
	tab.Await("#report", "Not known to be clean", "pypi/other@1.0 not covered")
	expectSame(t, "good news about an uncovered component", tab.Text("#report .good"), "")
	search("pkg:npm/pad@9.0.0")
	tab.Await("main .notice.good", "No known vulnerability")

	expectSame(t, "the console's errors", strings.Join(tab.Complaints(), "\n"), "")
	requests := tab.Requests()
	if len(requests) == 0 {
		t.Error("no request was seen")
	}
	for _, address := range requests {
		if !strings.HasPrefix(address, api.URL+"/") && !strings.HasPrefix(address, "data:") {
			t.Errorf("the page asked for %s", address)
		}
	}
	expectSame(t, "parsing a string as HTML", tab.Value(`(() => { try { document.body.innerHTML = '<p>' } catch (e) { return e.name } })()`), "TypeError")

	// Mistakes.
	search("CVE-2099-9999")
	tab.Await("main .notice.bad", "Not found")
	tab.Do(chromedp.Click(chromedp.CSS(`nav a[href="#/scan"]`)))
	upload("cut.json", `{"bomFormat":`)
	tab.Await("#report .notice.bad", "No answer")

	// Behind a proxy, and under its prefix, reads need a token.
	target, err := url.Parse(api.URL)
	Must(t, err)
	proxy := httptest.NewServer(http.StripPrefix("/hub", httputil.NewSingleHostReverseProxy(target)))
	defer proxy.Close()
	tab.Do(chromedp.Navigate(proxy.URL + "/hub/"))
	tab.Await("#token", "needs a token")
	tab.Do(chromedp.KeyEvent("wrong" + kb.Enter))
	tab.Await("#refused", "unknown")
	tab.Do(chromedp.KeyEvent(api.Token + kb.Enter))
	tab.Await("#totals", "Facts 3")
	expectSame(t, "what outlasts the tab", tab.Value(`localStorage.length + document.cookie + location.search`), "0")

	// No number outlives its truth.
	workers.Stop()
	_, err = hub.DB.Exec(Context(t), `UPDATE checkpoints SET seq = 0 WHERE stage = 'consensus'; TRUNCATE facts`)
	Must(t, err)
	tab.Await("[data-stage=consensus]", "no worker", "lag 3")
	tab.Await(".chart:last-child .legend", "consensus 3")
	tab.Await("#notices", "lost derived tables")
	tab.Await("#totals", "Facts –")
	_, err = hub.DB.Exec(Context(t), `UPDATE settings SET rebuilds_started = 1`)
	Must(t, err)
	tab.Await("#notices", "The hub is rebuilding")
	api.Process.Stop()
	tab.Await("#notices", "The hub is unreachable")
	expectSame(t, "the numbers of a hub that is gone", tab.Text("main"), "")
}
