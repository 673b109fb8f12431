package report_test

import (
	"strings"
	"testing"

	"github.com/vulnstream/vulnstream/ops/internal/report"
	"github.com/vulnstream/vulnstream/schema/gate"
	"github.com/vulnstream/vulnstream/schema/match"
	"github.com/vulnstream/vulnstream/schema/scan"
)

func TestOnlyCurrentAndCoveredFindingsReadAsClean(t *testing.T) {
	for want, change := range map[string]func(*scan.Findings){
		"no findings":         func(*scan.Findings) {},
		"is pending":          func(f *scan.Findings) { f.Pending = true },
		"failed: too large":   func(f *scan.Findings) { f.Problem = "too large" },
		"reflect 3 of":        func(f *scan.Findings) { *f.Lag = 3 },
		"not known how far":   func(f *scan.Findings) { f.Lag = nil },
		"could not be asked":  func(f *scan.Findings) { f.Gaps = nil },
		"could not be read":   func(f *scan.Findings) { f.LatestFailed = true },
		"lacking for 2 compo": func(f *scan.Findings) { *f.Gaps = []scan.Gap{{Name: "gem", Coverage: match.Partial, Components: 2}} },
	} {
		f := scan.Findings{Gaps: &[]scan.Gap{}, Sources: []string{"kev"}, Freshness: scan.Freshness{Lag: new(uint64)}}
		f.Project = "shop"
		change(&f)
		verdict := f.Verdict(gate.Policy{FailOn: gate.Threshold{KEV: true}})
		var out strings.Builder
		page := report.NewPage(&out)
		report.ScanTable{}.Write(page, report.Judged{Findings: f, Gate: verdict})
		page.Flush()
		headline, _, _ := strings.Cut(out.String(), "\n")
		clean := want == "no findings"
		if !strings.Contains(headline, want) || strings.Contains(headline, "not known to be clean") == clean || verdict.Outcome == gate.Passed != clean {
			t.Errorf("want %q, got %s and\n%s", want, verdict.Outcome, &out)
		}
	}
}
