package e2e_test

import (
	"bufio"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/sourcegraph/conc"

	"github.com/vulnstream/vulnstream/e2e/internal/hubtest"
	. "github.com/vulnstream/vulnstream/pipeline/pipelinetest"
	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/fact"
	"github.com/vulnstream/vulnstream/streams/hubclient"
)

type openAPI struct {
	Version string `json:"openapi"`
	Paths   map[string]map[string]struct {
		Security []map[string][]string `json:"security"`
	} `json:"paths"`
	Components struct {
		Schemas map[string]struct {
			Required []string `json:"required"`
			Open     *bool    `json:"additionalProperties"`
		} `json:"schemas"`
	} `json:"components"`
}

// routes returns every operation of the API, with x for each parameter.
func (o openAPI) routes() (all []string) {
	for path, methods := range o.Paths {
		for method := range methods {
			all = append(all, strings.ToUpper(method)+" "+regexp.MustCompile(`\{\w+\}`).ReplaceAllString(strings.TrimPrefix(path, hubclient.Prefix), "x"))
		}
	}
	return all
}

func expectOK(t *testing.T, reply hubtest.Reply) {
	t.Helper()
	if reply.Status != http.StatusOK {
		t.Errorf("got %d %.300s", reply.Status, reply.Body)
	}
}

func TestTokensGuardTheAPI(t *testing.T) {
	t.Parallel()
	hub := hubtest.Shared(t)
	api := hub.Serve("run", "api")
	with := func(api hubtest.API, token string) hubtest.API {
		api.Token = token
		return api
	}
	reader, ingester := hub.Do("token", "create", "--scope=read", "--name=ci"), hub.Token("ingest")

	for _, host := range []string{"localhost", "LOCALHOST:1", "127.0.0.1:1", "[::1]:1"} {
		expectOK(t, api.Try("GET /issues", "", "Host", host))
	}
	for _, header := range [][]string{{"Host", "hub.example"}, {"Host", "localhost.example"}, {"Host", "127.0.0.1.example"}, {"X-Forwarded-For", "192.0.2.1"}} {
		api.Refuses(http.StatusUnauthorized, "read scope", "GET /issues", "", header...)
		expectOK(t, with(api, reader).Try("GET /issues", "", header...))
	}
	api.Refuses(http.StatusUnauthorized, "operate scope", "GET /digest", "")
	with(api, reader).Refuses(http.StatusForbidden, "operate scope", "GET /digest", "")
	with(api, ingester).Refuses(http.StatusForbidden, "read scope", "GET /issues", "")
	with(api, reader+"x").Refuses(http.StatusUnauthorized, "unknown", "GET /issues", "")
	with(api, hub.Do("token", "create", "--scope=read", "--lifetime=1us")).Refuses(http.StatusUnauthorized, "expired", "GET /issues", "")

	secret := reader[strings.LastIndexByte(reader, '_')+1:]
	if kept := Value[string](t, hub.DB, `SELECT string_agg(t::text || encode(hash, 'escape'), '') FROM tokens t`) + hub.Do("token", "list") + api.Process.Output(); strings.Contains(kept, secret) {
		t.Errorf("a secret is kept: %s", kept)
	}

	// Off loopback every operation needs a token, however it is addressed.
	issuer := httptest.NewTLSServer(nil)
	issuer.Close()
	key, err := x509.MarshalPKCS8PrivateKey(issuer.TLS.Certificates[0].PrivateKey)
	Must(t, err)
	public := hub.Serve("run", "api", "--listen=0.0.0.0:0",
		"--tls-cert", saved(t, "cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: issuer.Certificate().Raw}))),
		"--tls-key", saved(t, "key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))))
	public.URL, public.HTTP = "https://127.0.0.1"+public.URL[strings.LastIndexByte(public.URL, ':'):], issuer.Client()
	document := hubtest.Call[openAPI](public, "GET /openapi.json", "")
	expectSame(t, "the security of a read and a write", fmt.Sprint(document.Paths[hubclient.Prefix+"/issues"]["get"], document.Paths[hubclient.Prefix+"/submissions"]["post"]),
		"{[map[token:[read]] map[]]} {[map[token:[ingest]]]}")
	for name, schema := range document.Components.Schemas {
		if schema.Open != nil && !*schema.Open {
			t.Errorf("%s could never gain a field", name)
		}
	}
	for _, name := range []string{"Resolved", "FactsOfTuple"} {
		if fields := document.Components.Schemas[name].Required; !slices.Contains(fields, "product") {
			t.Errorf("%s has only %q", name, fields)
		}
	}
	routes := document.routes()
	if len(routes) < 16 {
		t.Errorf("the OpenAPI document has only %q", routes)
	}
	for _, route := range routes {
		public.Refuses(http.StatusUnauthorized, "needs a bearer token", route, "{}")
	}
	expectOK(t, with(public, reader).Try("GET /issues", ""))
	hub.Do("token", "revoke", "ci")
	hub.Env = append(hub.Env, "VULNSTREAM_SCANS_POSTGRES_URL="+DatabaseURL(t))
	for _, tenant := range []string{"red", "blue"} {
		hub.Do("token", "create", "--scope=scan", "--name=shared", "--tenant="+tenant)
	}
	with(public, reader).Refuses(http.StatusUnauthorized, "revoked", "GET /issues", "")

	for args, words := range map[string]string{
		"token create --scope=all": "must be one of", "token revoke nobody": "no token has", "token revoke shared": "different tenants",
		"run api --tls-cert=/dev/null": "--tls-key", "run api --listen=" + strings.TrimPrefix(api.URL, "http://"): "--listen",
		"status --server=" + public.URL: "certificate", "status --server=localhost": "must be like",
	} {
		if out := hub.Try("", strings.Fields(args)...); out.Code != 2 || !strings.Contains(out.Stderr, words) {
			t.Errorf("%s: %+v", args, out)
		}
	}
}

func TestAPIFailsLoudlyAndRecovers(t *testing.T) {
	t.Parallel()
	hub := hubtest.Shared(t)
	original := npmAdvisory("TEST-1", `"CVE-2099-0001"`, "pad", "2.0.0")
	hub.Ingest(saved(t, "pad.json", original))
	api := hub.Serve("run", "api")
	key := fact.Issue{Vulnerability: "CVE-2099-0001", Product: "pkg:npm/pad"}.Key()
	reads := map[string]string{
		"GET /issues": "", "GET /issues/" + key: "", "GET /issues/" + key + "/facts": "", "GET /products/pkg:npm%2Fpad/issues": "",
		"GET /vulnerabilities/TEST-1": "", "GET /vulnerabilities/TEST-1/history": "", "GET /consensus/totals": "",
		"POST /issues:resolve": keys("TEST-1", "pkg:npm/pad"), "POST /issues/facts:batch": keys("TEST-1", "pkg:npm/pad"),
		"POST /match": `{"components":[{"purl":"pkg:npm/pad@1.0.0"}]}`,
	}
	allFail := func(code hubclient.Code, detail string) {
		t.Helper()
		want := string(canonical.Encode(hubclient.Problemf(http.StatusServiceUnavailable, code, "%s", detail)))
		for route, body := range reads {
			if reply := api.Try(route, body); reply.Status != http.StatusServiceUnavailable || strings.TrimSpace(reply.Body) != want || reply.Header.Get("Retry-After") == "" {
				t.Errorf("%s: got %+v, want %s", route, reply, want)
			}
		}
	}
	const discreet = "the hub cannot answer now; its log says why"

	Exec(t, hub.DB, `ALTER TABLE facts RENAME vulnerability TO lost; ALTER VIEW fact_revisions RENAME vulnerability TO lost`)
	allFail(hubclient.Unavailable, discreet)
	api.Process.Await(`column \\?"vulnerability\\?" does not exist`)
	Exec(t, hub.DB, `ALTER TABLE facts RENAME lost TO vulnerability; ALTER VIEW fact_revisions RENAME lost TO vulnerability`)

	Exec(t, hub.DB, `UPDATE settings SET rebuilds_started = 1`)
	reads["GET /readiness"], reads["GET /sources"], reads["GET /vulnerabilities/TEST-1/exploits"] = "", "", ""
	allFail(hubclient.Rebuilding, "the hub is rebuilding, and has no whole answer until it is done")
	Exec(t, hub.DB, `UPDATE settings SET rebuilds_finished = 1`)

	admin, name := Connect(t, DatabaseURL(t)), hub.DB.Config().ConnConfig.Database
	allow := `ALTER DATABASE ` + pgx.Identifier{name}.Sanitize() + ` ALLOW_CONNECTIONS `
	hub.DB.Reset()
	Exec(t, admin, allow+`false`)
	Exec(t, admin, `SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE datname = $1`, name)
	reads["GET /status"], reads["GET /documents/"+canonical.Sum([]byte(original)).String()] = "", ""
	allFail(hubclient.Unavailable, discreet)
	Exec(t, admin, allow+`true`)
	for route, body := range reads {
		expectOK(t, api.Try(route, body))
	}

	// A key that consensus may not have reached is not said to be missing.
	Exec(t, hub.DB, `UPDATE checkpoints SET seq = 0 WHERE stage = 'consensus'; DELETE FROM linksets`)
	api.Refuses(http.StatusServiceUnavailable, "in flight", "GET /issues/"+key, "")
	api.Refuses(http.StatusRequestEntityTooLarge, "at most", "POST /issues:resolve", strings.Repeat(" ", 6<<20), "Expect", "100-continue")

	narrow := hub.Serve("run", "api", "--max-requests=1", "--request-timeout=4s")
	// A client that is slow to send its body holds no turn.
	slow, err := (&net.Dialer{}).DialContext(t.Context(), "tcp", strings.TrimPrefix(narrow.URL, "http://"))
	Must(t, err)
	defer slow.Close()
	_, err = fmt.Fprintf(slow, "POST %s/match HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\nExpect: 100-continue\r\n\r\n", hubclient.Prefix)
	Must(t, err)
	asked, err := bufio.NewReader(slow).ReadString('\n')
	Must(t, err)
	expectSame(t, "the hub's call for the body", strings.TrimSpace(asked), "HTTP/1.1 100 Continue")
	expectOK(t, narrow.Try("GET /refusals", ""))

	// One request is stuck behind a lock until its time is up, and another finds no room.
	lock, err := hub.DB.Begin(t.Context())
	Must(t, err)
	defer func() { Must(t, lock.Rollback(t.Context())) }()
	Exec(t, lock, `LOCK TABLE facts`)
	var stuck conc.WaitGroup
	defer stuck.Wait()
	stuck.Go(func() { narrow.Refuses(http.StatusServiceUnavailable, "took longer", "GET /issues", "") })
	Eventually(t, "a request waits for the lock", func() bool {
		return Value[bool](t, hub.DB, `SELECT EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'relation')`)
	})
	narrow.Refuses(http.StatusServiceUnavailable, "more requests", "GET /refusals", "")
}
