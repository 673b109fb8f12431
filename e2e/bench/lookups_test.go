package bench_test

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/vulnstream/vulnstream/e2e/internal/hubtest"
	. "github.com/vulnstream/vulnstream/pipeline/pipelinetest"
	"github.com/vulnstream/vulnstream/pipeline/postgres"
	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/fact"
	"github.com/vulnstream/vulnstream/streams/hubclient"
)

const (
	lookupRate    = 5000
	lookupTime    = 5 * time.Second
	lookupClients = 64
	lookupKeys    = 200_000
)

// lookup is a request, with text that its answer must have.
type lookup struct{ route, body, want string }

// lookups asks, with a token, for issues that are drawn evenly from the whole hub, and for a real project's packages one at a time.
func (l loaded) lookups(b *testing.B) {
	hub := l.hub(b)
	token := hub.Token("read")
	api := hub.Serve("up", "--nats-listen=127.0.0.1:0", "--publish-every=0")
	api.Token = token
	sample, err := postgres.Select(b.Context(), privateDatabase(b, l.data), pgx.RowToStructByPos[fact.Issue],
		`SELECT DISTINCT vulnerability, product FROM facts WHERE hashtext(vulnerability || product) % $1 = 0`, 1+l.Facts/lookupKeys)
	Must(b, err)
	rand.New(rand.NewPCG(*workloadSeed, 0)).Shuffle(len(sample), func(i, j int) { sample[i], sample[j] = sample[j], sample[i] })
	purls := componentsOf(b, "npm-juice-shop.cdx.json")
	var asked atomic.Int64
	issue := func() fact.Issue { return sample[int(asked.Add(1))%len(sample)] }
	for _, kind := range []struct {
		name string
		next func() lookup
	}{
		{"pair", func() lookup {
			i := issue()
			return lookup{route: "GET /issues?" + url.Values{"vulnerability": {i.Vulnerability}, "product": {string(i.Product)}}.Encode(), want: `"issues":[{`}
		}},
		{"key", func() lookup {
			key := issue().Key()
			return lookup{route: "GET /issues?issueKey=" + key, want: key}
		}},
		{"evidence", func() lookup { return lookup{route: "GET /issues/" + issue().Key(), want: `"provenance":[{`} }},
		{"purl", func() lookup {
			purl := canonical.Encode(purls[int(asked.Add(1))%len(purls)].Purl)
			return lookup{route: "POST /match", body: fmt.Sprintf(`{"purls":[%s]}`, purl), want: `"coverage":"covered"`}
		}},
	} {
		b.Run(kind.name, func(b *testing.B) {
			drive(b, api, kind.next, 0, time.Second) // opens the hub's connections
			_, most := drive(b, api, kind.next, 0, lookupTime)
			times, rate := drive(b, api, kind.next, lookupRate, lookupTime)
			b.ReportMetric(most, "most/s")
			b.ReportMetric(rate, "paced/s")
			b.ReportMetric(times[len(times)/2].Seconds()*1000, "paced-p50-ms")
			b.ReportMetric(times[len(times)*99/100].Seconds()*1000, "paced-p99-ms")
		})
	}
}

// drive makes requests for a while, and returns their sorted times and how many were answered a second. With a
// rate, each is timed from when it was due, however late it is sent. With none, each client asks as fast as it can.
func drive(b *testing.B, api hubtest.API, next func() lookup, rate int, length time.Duration) ([]time.Duration, float64) {
	var clients errgroup.Group
	var sent atomic.Int64
	times := make([][]time.Duration, lookupClients)
	start := time.Now()
	for i := range times {
		clients.Go(func() error {
			conn, err := (&net.Dialer{}).DialContext(b.Context(), "tcp", strings.TrimPrefix(api.URL, "http://"))
			if err != nil {
				return err
			}
			defer conn.Close()
			c := client{Conn: conn, answers: bufio.NewReader(conn), token: api.Token}
			for time.Since(start) < length {
				due := time.Now()
				if rate > 0 {
					due = start.Add(time.Duration(sent.Add(1)) * time.Second / time.Duration(rate))
					time.Sleep(time.Until(due))
				}
				if err := c.ask(next()); err != nil {
					return err
				}
				times[i] = append(times[i], time.Since(due))
			}
			return nil
		})
	}
	Must(b, clients.Wait())
	took, all := time.Since(start), slices.Concat(times...)
	slices.Sort(all)
	return all, float64(len(all)) / took.Seconds()
}

// client is one kept-alive connection. It shares the hub's cores, and takes less of them than an http.Client.
type client struct {
	net.Conn
	answers *bufio.Reader
	token   string
	body    bytes.Buffer
}

func (c *client) ask(l lookup) error {
	method, path, _ := strings.Cut(l.route, " ")
	if _, err := fmt.Fprintf(c, "%s %s%s HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n%s",
		method, hubclient.Prefix, path, c.token, len(l.body), l.body); err != nil {
		return err
	}
	response, err := http.ReadResponse(c.answers, nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	c.body.Reset()
	if _, err := io.Copy(&c.body, response.Body); err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK || !bytes.Contains(c.body.Bytes(), []byte(l.want)) {
		return fmt.Errorf("%s %s: got %d %.500s, want %s", l.route, l.body, response.StatusCode, c.body.Bytes(), l.want)
	}
	return nil
}
