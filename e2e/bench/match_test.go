package bench_test

import (
	"net/http"
	"os"
	"slices"
	"testing"
	"time"

	. "github.com/vulnstream/vulnstream/pipeline/pipelinetest"
	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/corpustest"
	"github.com/vulnstream/vulnstream/schema/match"
	"github.com/vulnstream/vulnstream/schema/sbom"
)

func readSBOM(b *testing.B, name string) []byte {
	data, err := os.ReadFile(corpustest.Path(b, "sbom", name))
	Must(b, err)
	return data
}

func componentsOf(b *testing.B, name string) []match.Query {
	document, err := sbom.Read(readSBOM(b, name))
	Must(b, err)
	return document.Components
}

// match times a warm request, from the first byte of an SBOM to the last of its
// answer. The hub keeps no answer between requests.
func (l loaded) match(b *testing.B) {
	const requests = 21
	api := l.hub(b).Serve("up", "--nats-listen=127.0.0.1:0", "--publish-every=0")
	for _, name := range []string{"npm-juice-shop.cdx.json", "debian-image.syft.cdx.json", "python-image.syft.cdx.json"} {
		b.Run(name, func(b *testing.B) {
			body := readSBOM(b, name)
			send := func() []byte {
				answer, err := api.Send(b.Context(), http.MethodPost, "/match", body)
				Must(b, err)
				return answer
			}
			answer, err := canonical.Decode[match.Answer](send())
			Must(b, err)
			findings := 0
			for _, r := range answer.Results {
				findings += len(r.Findings)
			}
			if want := len(componentsOf(b, name)); len(answer.Results) != want || findings == 0 {
				b.Fatalf("got %d results with %d findings, want %d with some", len(answer.Results), findings, want)
			}
			times := make([]time.Duration, requests)
			for i := range times {
				start := time.Now()
				send()
				times[i] = time.Since(start)
			}
			slices.Sort(times)
			b.ReportMetric(times[requests/2].Seconds()*1000, "median-ms")
			b.ReportMetric(times[requests-1].Seconds()*1000, "slowest-ms")
			b.ReportMetric(float64(len(answer.Results)), "components")
			b.ReportMetric(float64(findings), "findings")
		})
	}
}
