package e2e_test

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/nats-io/nats.go"

	"github.com/vulnstream/vulnstream/e2e/internal/hubtest"
	"github.com/vulnstream/vulnstream/pipeline/outbox"
	. "github.com/vulnstream/vulnstream/pipeline/pipelinetest"
	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/scan"
	"github.com/vulnstream/vulnstream/streams"
	"github.com/vulnstream/vulnstream/streams/topology"
)

// operation is one of the OpenAPI document's.
type operation struct {
	method, path string
	Parameters   []struct {
		Name   string `json:"name"`
		In     string `json:"in"`
		Schema struct {
			Type any `json:"type"` // a name, or a list of them
		} `json:"schema"`
	} `json:"parameters"`
	Security []map[string][]string `json:"security"`
}

// operationsOf returns all that the API has: reads, then deletions, then other writes.
func operationsOf(api hubtest.API) (all []operation) {
	for path, methods := range hubtest.Call[struct {
		Paths map[string]map[string]operation `json:"paths"`
	}](api, "GET /openapi.json", "").Paths {
		for method, o := range methods {
			o.method, o.path = strings.ToUpper(method), path
			all = append(all, o)
		}
	}
	rank := map[string]string{http.MethodGet: "0", http.MethodDelete: "1"}
	slices.SortFunc(all, func(a, b operation) int {
		return strings.Compare(rank[a.method]+a.method+a.path, rank[b.method]+b.method+b.path)
	})
	return all
}

var pathParameter = regexp.MustCompile(`\{[^}]+\}`)

// aimedAt returns the operation's paths with every choice of the names for its parameters, and with each name in each text of its query.
func (o operation) aimedAt(names []string) []string {
	paths := []string{o.path}
	for _, parameter := range pathParameter.FindAllString(o.path, -1) {
		var filled []string
		for _, path := range paths {
			for _, name := range names {
				filled = append(filled, strings.Replace(path, parameter, url.PathEscape(name), 1))
			}
		}
		paths = filled
	}
	for _, p := range o.Parameters {
		for _, name := range names {
			if p.In == "query" && p.Schema.Type == "string" {
				paths = append(paths, paths[0]+"?"+url.Values{p.Name: {name}}.Encode())
			}
		}
	}
	return paths
}

// victim is a tenant of which no one else may learn anything.
type victim struct {
	*team
	// names are what others try in their requests, and secrets all that they must not be told.
	names, secrets []string
	position       streams.Position
	hookSecret     string
}

const victimsCVE = "CVE-2099-0001"

// newVictim gives a tenant one of all that a tenant can have.
func newVictim(t *testing.T, hub *hubtest.Hub, scans *pgxpool.Pool, api hubtest.API, receiver string) victim {
	t.Helper()
	const id, project, failed, consumer, private = "zebra-corp", "zebra-checkout", "zebra-broken", "zebra-reader", "zebra-private"
	digest := strings.Repeat("5eb7a", 12) + "5eb7"
	v := victim{team: newTeam(t, id, hub.AsTenant(api, id))}
	document := imageSBOM("pkg:oci/zebra-image", "pkg:npm/pad@1.0.0-zebra.version", "pkg:npm/"+private+"@1.0.0")
	ofImage, ofProject := v.submit("images/sha256:"+digest, document), v.submit("projects/"+project, document)
	v.fail("projects/" + failed)
	v.setPolicy(scan.Policy{Exceptions: []scan.Exception{{ID: "CVE-2099-0002", Until: "2999-01-01", Reason: "zebra-reason"}}})
	hubtest.AwaitFindings(t, scans, v.api)
	v.readFeed()
	v.position = streams.Position{Epoch: hubtest.Call[streams.State](v.api, "GET /scans/feed", "").Epoch, Seq: 1}
	hubtest.Call[streams.Consumer](v.api, "PUT /scans/feed/consumers/"+consumer, string(canonical.Encode(v.position)))
	hook := hubtest.Call[scan.NewWebhook](v.api, "POST /scans/webhooks", fmt.Sprintf(`{"url":"%s/zebra-hook"}`, receiver))

	v.hookSecret = hook.Secret
	v.names = []string{id, hook.ID, v.id.Stream(), "sha256:" + digest, ofProject.Image, project, failed, consumer, v.position.Epoch, victimsCVE}
	v.secrets = slices.AppendSeq([]string{
		id, hex.EncodeToString([]byte(id)), digest, ofProject.Image, project, failed, consumer, v.position.Epoch,
		private, "zebra.version", "zebra-reason", ofImage.ScanID, ofProject.ScanID, hook.ID, "zebra-hook", hook.Secret,
	}, maps.Keys(v.open))
	return v
}

// secretsIn returns those that a text has, plain or in hex.
func (v victim) secretsIn(text string) []string {
	return slices.DeleteFunc(slices.Clone(v.secrets), func(secret string) bool {
		return !strings.Contains(text, secret) && !strings.Contains(text, hex.EncodeToString([]byte(secret)))
	})
}

// walk tries the operations on the victim's names, and returns by request the secrets that the caller was told and had not
// itself supplied.
func (v victim) walk(caller hubtest.API, operations []operation) map[string][]string {
	v.t.Helper()
	learnt, stored := map[string][]string{}, ""
	for _, o := range operations {
		bodies := []string{""}
		if o.method != http.MethodGet && o.method != http.MethodDelete {
			bodies = []string{"{}", imageSBOM("pkg:oci/other", "pkg:npm/pad@1.1.0"), string(canonical.Encode(v.position)), `{"epoch":"","seq":0}`}
		}
	paths:
		for _, path := range o.aimedAt(v.names) {
			for _, body := range bodies {
				reply := hubtest.Send(caller, o.method, path, body, "X-Tenant-Id", string(v.id))
				asked, _ := url.PathUnescape(path)
				request, supplied := o.method+" "+path+" "+body, v.secretsIn(strings.ToLower(asked)+body+stored)
				if reply.Status >= http.StatusInternalServerError && reply.Status != http.StatusServiceUnavailable {
					v.t.Errorf("%s: %+v", request, reply)
				}
				if reply.Status/100 == 2 && body != "" {
					stored += asked
				}
				for _, secret := range v.secretsIn(fmt.Sprint(reply)) {
					if !slices.Contains(supplied, secret) {
						learnt[request] = append(learnt[request], secret)
					}
				}
				if reply.Status == http.StatusUnauthorized || reply.Status == http.StatusForbidden && strings.Contains(reply.Body, " scope") {
					break paths // neither name nor body plays a part in that
				}
			}
		}
	}
	return learnt
}

// rowsAsText returns the rows of every table that meet a condition on r, which is the row as JSON.
func rowsAsText(t *testing.T, db *pgxpool.Pool, condition string, args ...any) (dump string) {
	t.Helper()
	for _, table := range Value[[]string](t, db, `SELECT array_agg(relid::regclass::text ORDER BY relname) FROM pg_stat_user_tables`) {
		dump += Value[string](t, db, `SELECT coalesce(string_agg(r::text || E'\n', '' ORDER BY r), '') FROM (SELECT to_jsonb(t) AS r FROM `+table+` t) t WHERE `+condition, args...)
	}
	return dump
}

func TestNoOneLearnsOrChangesAnythingOfAnotherTenant(t *testing.T) {
	t.Parallel()
	hub, scans := hubtest.Watching(t)
	var mu sync.Mutex
	var overheard bytes.Buffer
	bus := hub.NATS.Connect()
	_, err := bus.Subscribe(">", func(m *nats.Msg) {
		mu.Lock()
		defer mu.Unlock()
		fmt.Fprintf(&overheard, "%s %s %s\n", m.Subject, m.Header, m.Data)
	})
	Must(t, err)
	Must(t, bus.Flush())
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(receiver.Close)
	api := hub.Serve("up", "--health-listen=127.0.0.1:0", "--allow-webhook", receiver.URL)
	hub.Ingest(saved(t, "pad.json", npmAdvisory("TEST-1", `"`+victimsCVE+`"`, "pad", "2.0.0")+npmAdvisory("TEST-2", `"CVE-2099-0002"`, "pad", "2.0.0")))
	v := newVictim(t, hub, scans, api, receiver.URL)
	rowsOfVictim := func() string {
		return rowsAsText(t, scans, `r->>'tenant' = $1 OR r->>'id' = $1 OR r->>'stream' = $2 OR r->>'name' = $2 AND r ? 'head'
			OR r->>'watched' IN (SELECT id::text FROM watched WHERE tenant = $1)`, string(v.id), v.id.Stream())
	}
	before := rowsOfVictim()
	operations := operationsOf(api)
	reads := slices.DeleteFunc(slices.Clone(operations), func(o operation) bool { return o.method != http.MethodGet })

	// The walk does find what there is to find. A failed project, a consumer and a webhook's secret are listed nowhere.
	known := fmt.Sprint(slices.Collect(maps.Values(v.walk(v.api, reads))), "zebra-broken", "zebra-reader", v.hookSecret)
	expectSame(t, "what the tenant can read of itself", fmt.Sprint(v.secretsIn(known)), fmt.Sprint(v.secrets))

	other, operator := newTeam(t, "other", hub.AsTenant(api, "other")), api
	operator.Token = hub.Token("read,ingest,operate")
	other.submit("projects/own", imageSBOM("pkg:oci/other", "pkg:npm/pad@1.1.0"))
	// An answer may repeat a name that it was asked for, so it must also be the answer for a name that no one has.
	for _, o := range reads {
		for _, name := range v.names {
			unknown := strings.NewReplacer("zebra", "okapi", "7a", "7b", "sha256:"+name[min(7, len(name)-1):], "sha256:"+strings.Repeat("0", 64)).Replace(name)
			got, want := hubtest.Send(other.api, o.method, o.aimedAt([]string{name})[0], ""), hubtest.Send(other.api, o.method, o.aimedAt([]string{unknown})[0], "")
			if got.Status != want.Status {
				t.Errorf("%s tells that %s exists: %+v", o.path, name, got)
			}
		}
	}
	// The other tenant comes last, since it then has things of its own under the same names.
	for i, caller := range []hubtest.API{api, operator, other.api} {
		if caller.Token == other.api.Token {
			operations = append(operations, reads...)
		}
		for request, secrets := range v.walk(caller, operations) {
			t.Errorf("%s learns %q from %s", []string{"anyone", "the operator", "another tenant"}[i], secrets, request)
		}
	}
	hubtest.AwaitFindings(t, scans, v.api, other.api)
	expectSame(t, "the tenant's rows", rowsOfVictim(), before)
	v.check(api)

	var events bytes.Buffer
	for _, stream := range topology.All() {
		for seq := uint64(0); seq < headOf(t, hub, stream).Seq; {
			run, err := outbox.Read(t.Context(), hub.DB, stream.Name, seq)
			Must(t, err)
			for _, e := range run {
				events.Write(e.Data)
				seq = e.Position.Seq
			}
		}
	}
	Must(t, bus.Flush())
	mu.Lock()
	defer mu.Unlock()
	probes := string(healthOf(api.Process))
	for place, text := range map[string][2]string{ // each with something that it must have
		"the hub's database": {rowsAsText(t, hub.DB, `true`), victimsCVE},
		"the hub's events":   {events.String(), victimsCVE},
		"NATS":               {overheard.String(), victimsCVE},
		"the metrics":        {hubtest.Get(t, probes+"/metrics").Body, "vulnstream_"},
		"the readiness":      {hubtest.Get(t, probes+"/readyz").Body, "ready"},
		"the status":         {hub.Do("status", "--json"), "osv"},
	} {
		if leaked := v.secretsIn(text[0]); len(leaked) > 0 || !strings.Contains(text[0], text[1]) {
			t.Errorf("%s has %q, and should have only such as %q", place, leaked, text[1])
		}
	}
}
