package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/vulnstream/vulnstream/ops/internal/report"
	"github.com/vulnstream/vulnstream/schema/scan"
	"github.com/vulnstream/vulnstream/streams/hubclient"
)

type scanSubmitCommand struct {
	remotely
	SBOM string `arg:"" name:"sbom" help:"A CycloneDX or SPDX SBOM in JSON; - is standard input."`
	targetFlags
	Reachability *string `placeholder:"FILE" help:"A JSON list of your own analysis's results, each with vulnerabilityId, purl and state: reachable, unreachable or unknown."`
	waitFlags
	gateFlags
}

func (c scanSubmitCommand) Run(ctx context.Context, s *session) error {
	policy, err := c.gate()
	if err != nil {
		return err
	}
	if policy.FailOn.IsSet() && !c.Wait {
		return errors.New("--fail-on needs the findings, so it cannot go with --no-wait")
	}
	submission, err := c.submission(ctx)
	if err != nil {
		return err
	}
	return s.scans(ctx, func(ctx context.Context, hub hubclient.Client) error {
		receipt, err := hub.SubmitScan(ctx, submission)
		if refusal, ok := errors.AsType[*hubclient.Problem](err); ok && refusal.Code == hubclient.ScanFailed {
			return fmt.Errorf("%s: %s", fileName(c.SBOM), refusal.Detail)
		} else if err != nil {
			return err
		}
		result := report.Submitted{Receipt: receipt}
		if !c.Wait {
			return emit(s, result, report.ScanReceipt)
		}
		findings, err := c.findings(ctx, s, hub, submission.Target)
		if err == nil && findings.ScanID != receipt.ScanID {
			err = fmt.Errorf("scan %s has replaced it", findings.ScanID)
		}
		if err != nil {
			return fmt.Errorf("scan %s was taken, but its findings cannot be read: %w", receipt.ScanID, err)
		}
		result.Evaluation = &report.Judged{Findings: findings, Gate: findings.Verdict(policy)}
		return conclude(emit(s, result, report.ScanReceipt), *result.Evaluation)
	})
}

// submission leaves the SBOM for the hub to read, so that one which cannot be is recorded as an attempt.
func (c scanSubmitCommand) submission(ctx context.Context) (s scan.Submission, err error) {
	if s.Target, err = c.target(); err != nil {
		return s, err
	}
	if c.Reachability != nil {
		if *c.Reachability == "-" && c.SBOM == "-" {
			return s, errors.New("the SBOM and --reachability cannot both be standard input")
		}
		if s.Reachability, err = parseFile(ctx, *c.Reachability, maxInputBytes, scan.ReadReachability); err != nil {
			return s, fmt.Errorf("--reachability: %w", err)
		}
	}
	s.SBOM, err = parseFile(ctx, c.SBOM, maxInputBytes, func(data []byte) ([]byte, error) { return data, nil })
	return s, err
}

type scanDeleteCommand struct {
	remotely
	targetFlags
}

func (c scanDeleteCommand) Run(ctx context.Context, s *session) error {
	target, err := c.target()
	if err != nil {
		return err
	}
	return s.scans(ctx, func(ctx context.Context, hub hubclient.Client) error {
		if err := hub.DeleteScan(ctx, target); err != nil {
			return err
		}
		return emit(s, report.Deleted{Name: target.Name()}, report.ScanDeleted)
	})
}
