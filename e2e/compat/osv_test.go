package compat_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"osv.dev/bindings/go/api"
	"osv.dev/bindings/go/osvdev"
	"osv.dev/bindings/go/osvdevexperimental"

	"github.com/vulnstream/vulnstream/e2e/internal/hubtest"
	. "github.com/vulnstream/vulnstream/pipeline/pipelinetest"
)

const (
	lenient    = "/v1/allow-uncovered"
	cleanQuery = `{"package":{"name":"lantern-kit","ecosystem":"PyPI"},"version":"1.10"}`
)

// served is a hub with its API and a client.
type served struct {
	*hubtest.Hub
	api    hubtest.API
	client *osvdev.OSVClient
}

func TestOSV(t *testing.T) {
	t.Parallel()
	s := served{Hub: hubtest.Shared(t)}
	s.api = s.Serve("up")
	s.client = clientOf(s.api.URL)
	s.expectNoAnswer("no source has been read")

	s.Ingest("testdata/osv")
	for source, path := range map[string]string{
		"osv:ours": "ours", "debian-security-tracker": "debian.json", "alpine-secdb": "alpine.json", "cve": "CVE-2099-0011.json", "csaf:lantern": "csaf.json",
		"redhat-csaf": "erratum.json",
	} {
		s.Do("ingest", source, filepath.Join("testdata", path))
	}
	t.Run("queries", s.testQueries)
	t.Run("records", s.testRecords)
	t.Run("wire", s.testWire)
	t.Run("bad requests", s.testBadRequests)
	t.Run("not covered", s.testNotCovered)
	t.Run("token", s.testToken)
	t.Run("pages", s.testPages)

	Exec(t, s.DB, `UPDATE settings SET rebuilds_started = rebuilds_started + 1`)
	s.expectNoAnswer("rebuilding")
}

func TestFailedDatabase(t *testing.T) {
	t.Parallel()
	s := served{Hub: hubtest.Shared(t)}
	s.Ingest("testdata/osv")
	s.api = s.Serve("run", "api")
	Exec(t, s.DB, `ALTER TABLE advisories RENAME COLUMN names TO lost`)
	s.expectNoAnswer("its log says why")
}

func (s served) expectNoAnswer(why string) {
	const affected = `{"package":{"purl":"pkg:pypi/lantern-kit@1.2"}}`
	for _, base := range []string{"", lenient} {
		s.api.Refuses(503, why, "POST "+base+"/v1/query", affected)
		s.api.Refuses(503, why, "POST "+base+"/v1/querybatch", `{"queries":[`+affected+`]}`)
		s.api.Refuses(503, why, "GET "+base+"/v1/vulns/GHSA-aaaa-aaaa-aaaa", "")
	}
}

// testQueries asks each query alone and in a batch, and fetches each record as osv-scanner does.
func (s served) testQueries(t *testing.T) {
	const lantern, derived = "GHSA-aaaa-aaaa-aaaa PYSEC-2099-1", "x_VULNSTREAM-CVE-2099-"
	cases := []struct{ ecosystem, name, version, want string }{
		{"PyPI", "Lantern_Kit", "1.9", lantern},
		{"PyPI", "lantern-kit", "0.5", "PYSEC-2099-1"},
		{"PyPI", "lantern-kit", "1.10", ""},
		{"PyPI", "lantern-kit", "", lantern},
		{"PyPI", "lantern-kit", "not a version?#@\x00", lantern},
		{"PyPI", "unheard of", "1", ""},
		{"PyPI", "inverted", "9", "GHSA-uuuu-uuuu-uuuu"},
		{"", "pkg:pypi/lantern-kit@1.9", "", lantern},
		{"", "pkg:pypi/lantern-kit?file_name=x.whl", "1.10", ""},
		{"", "pkg:npm/@lantern/core", "2.0.0", "OURS-1"},
		{"npm", "@lantern/core", "1.0.0+build", "GHSA-nnnn-nnnn-nnnn OURS-1"},
		{"npm", "@lantern/core", "", "GHSA-nnnn-nnnn-nnnn OURS-1"},
		{"npm", "our-fork", "1.0.0", "GHSA-nnnn-nnnn-nnnn"},
		{"Maven", "org.lantern:core", "1.0", "GHSA-mmmm-mmmm-mmmm"},
		{"Debian:12", "wick", "1:2.0-1+deb12u1", "DSA-9999-1 " + derived + "0011 " + derived + "0012"},
		{"Debian:12", "wick", "1:2.0-1+deb12u3", derived + "0012"},
		{"Debian", "wick", "", "DSA-9999-1 " + derived + "0011 " + derived + "0012"},
		{"", "pkg:deb/debian/wick?arch=source&distro=bookworm", "1:2.0-1+deb12u3", derived + "0012"},
		{"Alpine:v3.20", "wick", "2.0-r0", derived + "0011"},
		{"Alpine:v3.20", "wick", "2.0-r1", ""},
		{"PyPI", "wick", "2.0", derived + "0011"},
		{"npm", "taper", "1.0.0", derived + "0020"},
		{"Ubuntu:22.04:LTS", "wick", "2.0-1", "UBUNTU-CVE-2099-0010"},
		{"Red Hat:enterprise_linux:9::appstream", "wick", "0:2.0-1.el9", "RHSA-2099:0001"},
		{"Red Hat:enterprise_linux:9::baseos", "wick", "0:2.0-3.el9", ""},
		{"Red Hat:enterprise_linux:9::baseos", "snuffer", "0:1.0-1.el9", "x_VULNSTREAM-RHSA-2099:0003"},
		{"Red Hat:rhel_eus:9.2::baseos", "wick", "0:2.0-1.el9", "RHSA-2099:0002"},
	}
	var queries []*api.Query
	for _, c := range cases {
		queries = append(queries, ask(c.ecosystem, c.name, c.version))
	}
	// The client cuts this into a batch of exactly 1,000, and the rest.
	queries = slices.Repeat(queries, 40)
	batch, err := s.client.QueryBatch(t.Context(), queries)
	Must(t, err)
	if len(batch.GetResults()) != len(queries) {
		t.Fatalf("got %d results for %d queries", len(batch.GetResults()), len(queries))
	}
	for i, result := range batch.GetResults() {
		if c, got := cases[i%len(cases)], strings.Join(idsOf(result), " "); got != c.want {
			t.Fatalf("%q is %q in a batch", c, got)
		}
	}
	for i, c := range cases {
		list, err := s.client.Query(t.Context(), queries[i])
		Must(t, err)
		if got := strings.Join(idsOf(list), " "); got != c.want {
			t.Fatalf("%q is %q", c, got)
		}
		for j, stub := range batch.GetResults()[i].GetVulns() {
			whole, err := s.client.GetVulnByID(t.Context(), stub.GetId())
			Must(t, err)
			if !proto.Equal(whole, list.GetVulns()[j]) || !proto.Equal(whole.GetModified(), stub.GetModified()) ||
				stub.GetModified().GetSeconds() <= 0 || whole.GetWithdrawn() != nil || len(stub.GetAffected()) > 0 {
				t.Errorf("%q: the batch has %v, the query %v, and the id gives %v", c, stub, list.GetVulns()[j], whole)
			}
		}
	}
}

func (s served) testRecords(t *testing.T) {
	for id, parts := range map[string][]string{
		"GHSA-wwww-wwww-wwww": {`"withdrawn":"2024-02-01T00:00:00Z"`},
		"PYSEC-2099-1": {
			`"modified":"2024-04-01T10:00:00Z"`, `"aliases":["CVE-2099-0001"]`, `{"type":"ECOSYSTEM","events":[{"introduced":"0"},{"fixed":"1.10"}]}`,
			`"/reviewed_by":"thesecurityteam"`, `"/references/0/type":"BLOG"`,
		},
		"GHSA-nnnn-nnnn-nnnn": {`"modified":"2024-03-01T00:00:00Z"`, `"name":"@lantern/core"`, `"name":"our-fork"`},
		"x_VULNSTREAM-CVE-2099-0011": {
			`"aliases":["CVE-2099-0011"]`, `"summary":"Overflowinwick"`, `"type":"CVSS_V3"`, `https://lantern.example/11`,
			`"ecosystem":"Alpine:v3.20"`, `"ecosystem":"Debian:12"`, `{"fixed":"1:2.0-1+deb12u3"}`, `[{"introduced":"1.0"},{"fixed":"2.1"}]`,
		},
		"x_VULNSTREAM-RHSA-2099:0003": {`"upstream":["CVE-2099-0030"]`, `"ecosystem":"RedHat:enterprise_linux:9"`},
		"x_VULNSTREAM-CVE-2099-0012":  {`"status":"under_investigation"`},
	} {
		record, err := s.client.GetVulnByID(t.Context(), id)
		Must(t, err)
		encoded, err := protojson.Marshal(record)
		Must(t, err)
		for _, part := range parts {
			if !strings.Contains(strings.ReplaceAll(string(encoded), " ", ""), part) {
				t.Errorf("%s lacks %s", encoded, part)
			}
		}
	}
	for id, message := range map[string]string{
		"CVE-2099-0001":              "carry it: GHSA-aaaa-aaaa-aaaa PYSEC-2099-1",
		"CVE-2099-0012":              "carry it: x_VULNSTREAM-CVE-2099-0012",
		"CVE-2099-0030":              "carry it: x_VULNSTREAM-RHSA-2099:0003",
		"pysec-2099-1":               "carry it: PYSEC-2099-1",
		"x_VULNSTREAM-CVE-2099-0013": `"message":"no OSV record has the id`,
		"x_VULNSTREAM-~00":           `"message":"no OSV record has the id`,
		"%00%ff":                     `"message":"no OSV record has the id`,
	} {
		_, err := s.client.GetVulnByID(t.Context(), id)
		expectError(t, err, "404 Not Found", message)
	}
}

func (s served) testWire(t *testing.T) {
	for _, c := range []struct{ path, body, want string }{
		{"query", cleanQuery, `{}`},
		{"query", "\ufeff" + `{"package":{"name":"lantern-kit","ecosystem":"PyPI","purl":"","x":1},"version":1.10,"commit":null,"pageToken":"","y":[]}`, `{}`},
		{"querybatch", `{}`, `{"results":[]}`},
		{
			"querybatch", `{"queries":[` + cleanQuery + `,{"package":{"purl":"pkg:pypi/inverted@1"}}],"z":true}`,
			`{"results":[{},{"vulns":[{"id":"GHSA-uuuu-uuuu-uuuu","modified":"2024-03-01T00:00:00Z"}]}]}`,
		},
	} {
		reply := s.api.Try("POST /v1/"+c.path, c.body, "Content-Type", "application/x-www-form-urlencoded")
		if reply.Status != http.StatusOK || reply.Body != c.want || reply.Header.Get("Content-Type") != "application/json" {
			t.Errorf("%s: got %+v, want %s", c.body, reply, c.want)
		}
	}
}

func (s served) testBadRequests(*testing.T) {
	for body, words := range map[string]string{
		`{"package":{"purl":"pkg:pypi/a@1"},"version":"1"}`:          "given twice",
		`{"package":{"name":"a","ecosystem":"Cheeseshop"}}`:          `"Cheeseshop": OSV has no such ecosystem`,
		`{"package":{"name":"a"},"version":"1"}`:                     "needs a name and an ecosystem",
		`{"package":{"name":"a","purl":"pkg:pypi/b"}}`:               "not both",
		`{"package":{"purl":"lantern-kit"}}`:                         "not a usable purl",
		`{"package":{"purl":"pkg:pypi/a"},"version":["1"]}`:          "/version is not text",
		`{"package":{"purl":"pkg:pypi/a"},"page_token":"osv.dev's"}`: "page token",
		`{"package":{"purl":"pkg:pypi/a"},"pageToken":"YQ"}`:         "page token",
		`{"package":{"name":"a\u0000","ecosystem":"npm"}}`:           "control character",
		`{"package":]`: "malformed JSON",
	} {
		s.api.Refuses(400, words, "POST /v1/query", body)
		s.api.Refuses(400, words, "POST "+lenient+"/v1/querybatch", `{"queries":[`+cleanQuery+`,`+body+`]}`)
	}
	s.api.Refuses(400, "queries[1]", "POST /v1/querybatch", `{"queries":[`+cleanQuery+`,{}]}`)
	s.api.Refuses(400, "a batch is", "POST /v1/querybatch", cleanQuery)
	s.api.Refuses(400, "at most 1000", "POST /v1/querybatch", `{"queries":[`+strings.Repeat(cleanQuery+",", 1000)+cleanQuery+`]}`)
}

func (s served) testNotCovered(t *testing.T) {
	affected := ask("PyPI", "lantern-kit", "0.5")
	for named, q := range map[string]*api.Query{
		"crates.io":            ask("crates.io", "wick", "1.0.0"),
		"RubyGems":             ask("RubyGems", "wick", ""),
		"Hex":                  ask("Hex", "wick", "no version"),
		"Debian:11":            ask("Debian:11", "wick", "1.0"),
		"alpine:3.19":          ask("", "pkg:apk/alpine/wick@1.0-r0?distro=3.19.1", ""),
		"ConanCenter":          ask("ConanCenter", "wick", "1.0"),
		"NuGet":                ask("NuGet", "Other", "1.0"), // one record that it shares with Maven is no database
		"repository's history": {Param: &api.Query_Commit{Commit: strings.Repeat("a", 40)}},
		"repositories":         ask("GIT", "https://lantern.example/wick.git", "v1"),
	} {
		_, err := s.client.Query(t.Context(), q)
		expectError(t, err, "400 Bad Request", `"code":"not-covered"`, named, lenient)
		_, err = s.client.QueryBatch(t.Context(), []*api.Query{affected, q})
		expectError(t, err, "400 Bad Request", named)

		batch, err := clientOf(s.api.URL+lenient).QueryBatch(t.Context(), []*api.Query{q, affected})
		Must(t, err)
		if results := batch.GetResults(); len(results) != 2 || len(results[0].GetVulns()) != 0 || len(results[1].GetVulns()) != 1 {
			t.Errorf("allowing %s: %v", named, batch)
		}
	}
	_, err := clientOf(s.api.URL+lenient).GetVulnByID(t.Context(), "PYSEC-2099-1")
	Must(t, err)
}

// proxied makes requests look as if they came from another machine.
type proxied struct{}

func (proxied) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Forwarded", "for=unknown")
	return http.DefaultTransport.RoundTrip(r)
}

func (s served) testToken(t *testing.T) {
	query := func(credentials string) (*api.VulnerabilityList, error) {
		client := clientOf(strings.Replace(s.api.URL, "://", "://"+credentials, 1))
		client.HTTPClient = &http.Client{Transport: proxied{}}
		return client.Query(t.Context(), ask("PyPI", "lantern-kit", "0.5"))
	}
	for _, credentials := range []string{"", "osv:wrong@"} {
		_, err := query(credentials)
		expectError(t, err, "401 Unauthorized")
	}
	if list, err := query("osv:" + s.Token("read") + "@"); err != nil || len(list.GetVulns()) != 1 {
		t.Errorf("with a token: %v, %v", list, err)
	}
}

// testPages shows that many records are one page, and that only their size makes two.
func (s served) testPages(t *testing.T) {
	const many, large = 1100, 5
	var records strings.Builder
	for i := range many + large {
		name, details := "many", ""
		if i >= many {
			name, details = "large", strings.Repeat("x", 8<<20)
		}
		fmt.Fprintf(&records, `{"id":"PAGE-%04d","details":"%s","affected":[{"package":{"ecosystem":"npm","name":%q},"versions":["1.0.0"]}]}`+"\n", i, details, name)
	}
	path := filepath.Join(t.TempDir(), "records.jsonl")
	Must(t, os.WriteFile(path, []byte(records.String()), 0o600))
	s.Ingest(path)

	list, err := s.client.Query(t.Context(), ask("npm", "many", "1.0.0"))
	Must(t, err)
	if len(list.GetVulns()) != many || list.GetNextPageToken() != "" {
		t.Errorf("got %d small records and the token %q", len(list.GetVulns()), list.GetNextPageToken())
	}
	q := ask("npm", "large", "1.0.0")
	first, err := s.client.Query(t.Context(), q)
	Must(t, err)
	all, err := osvdevexperimental.QueryPaging(t.Context(), s.client, q)
	Must(t, err)
	if ids := idsOf(all); len(first.GetVulns()) != large-1 || len(ids) != large || len(slices.Compact(ids)) != large {
		t.Errorf("the first page has %q, and all have %q", idsOf(first), idsOf(all))
	}

	resumed := ask("npm", "large", "1.0.0")
	resumed.PageToken = first.GetNextPageToken()
	batch, err := s.client.QueryBatch(t.Context(), []*api.Query{resumed, ask("npm", "large", "1.0.0")})
	Must(t, err)
	if results := batch.GetResults(); len(results[0].GetVulns()) != 1 || len(results[1].GetVulns()) != large {
		t.Errorf("each query of a batch must page by itself: %v", batch)
	}
}
