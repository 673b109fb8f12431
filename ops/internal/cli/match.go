package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/vulnstream/vulnstream/ops/internal/report"
	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/export"
	"github.com/vulnstream/vulnstream/schema/gate"
	"github.com/vulnstream/vulnstream/schema/match"
	"github.com/vulnstream/vulnstream/schema/text"
)

type matchCommand struct {
	remotely
	Inputs []string `arg:"" name:"purl|cpe|file" sep:"none" help:"Package URLs or CPEs, with versions; or a file: a CycloneDX or SPDX SBOM in JSON, or a purl a line. - is standard input."`

	Format  string   `enum:"table,json,sarif,openvex" default:"table" help:"One of ${enum}."`
	Full    bool     `help:"List every finding, where the table would sum up a long list."`
	Explain bool     `help:"Give the statements and documents behind each finding, suppressed ones too."`
	VEX     []string `name:"vex" sep:"none" placeholder:"FILE" help:"An OpenVEX document that applies to this run alone. Repeatable."`
	Weight  []string `placeholder:"ISSUER=N" help:"An issuer's trust for this run, where a vendor has 1 and 0 is none. Repeatable."`
	AsOf    string   `placeholder:"TIME" help:"Answer from what the hub knew then: RFC 3339, or a date, which means its start in UTC."`

	corpusFlags

	gateFlags
	OnlyFixed bool     `help:"Hide findings that have no fix, other than malware."`
	Ignore    []string `sep:"none" placeholder:"FILE" help:"A YAML or JSON list of accepted findings, each with id, until, reason and perhaps package. Repeatable."`
}

func (c matchCommand) Run(ctx context.Context, s *session) error {
	if err := c.checkCorpusFlags(s); err != nil {
		return err
	}
	policy, err := c.policy(ctx)
	if err != nil {
		return err
	}
	request, err := c.options(ctx)
	if err != nil {
		return err
	}
	in, err := readInputs(ctx, c.Inputs)
	if err != nil {
		return err
	}
	request.Subject, request.Components, policy.Inventory = in.Name, in.Components, in.isSBOM
	answer, used, err := c.answer(ctx, s, request)
	if err != nil {
		return err
	}
	if len(answer.Results) != len(request.Components) {
		return fmt.Errorf("the hub answered for %d of %d components", len(answer.Results), len(request.Components))
	}
	answer.Warnings = append(answer.Warnings, in.Warnings...)
	result := policy.Apply(request.Components, answer, time.Now())
	// A reader that leaves early must not change the exit code.
	if err := c.print(s, report.Match{Report: &result, Corpus: used}, in); err != nil && !errors.Is(err, errOutputClosed) {
		return err
	}
	for _, r := range result.Results {
		if r.Product == "" && !in.isSBOM {
			return fmt.Errorf("%.200q is not a package URL, such as pkg:npm/lodash@4.17.20", r.Purl)
		}
	}
	return gateError(result.Gate)
}

func (c matchCommand) policy(ctx context.Context) (p gate.Policy, err error) {
	if p, err = c.gate(); err == nil {
		p.OnlyFixed = c.OnlyFixed
		p.Ignores, err = readIgnores(ctx, c.Ignore)
	}
	return p, err
}

// options returns a request with all but its components.
func (c matchCommand) options(ctx context.Context) (r match.Request, err error) {
	r.Explain = c.Explain
	if r.AsOf, err = match.ParseAsOf(c.AsOf); err != nil {
		return r, fmt.Errorf("--as-of: %w", err)
	}
	r.VEX, r.Trust, err = readOwnWord(ctx, c.VEX, c.Weight)
	return r, err
}

func (c matchCommand) print(s *session, result report.Match, in inputs) error {
	var document []byte
	switch c.Format {
	case "json":
		document = canonical.Encode(result)
	case "sarif":
		document = canonical.Encode(export.SARIF(result.Report, in.path))
	case "openvex":
		document = canonical.Encode(export.OpenVEX(result.Report))
	default:
		return emit(s, result, report.MatchTable{Inventory: in.isSBOM, Full: c.Full, Explain: c.Explain}.WriteMatch)
	}
	if c.Format != "json" { // few readers of these formats show what they lack
		if !result.Corpus.IsZero() {
			s.hub.Log.Info(result.Corpus.String())
		}
		for _, limit := range result.Limits() {
			s.hub.Log.Warn(text.Escape(limit))
		}
	}
	_, _ = s.out.Write(append(document, '\n')) // Flush reports it
	return s.out.Flush()
}
