package cli

import (
	"context"
	"errors"

	"github.com/vulnstream/vulnstream/ops/internal/report"
	"github.com/vulnstream/vulnstream/schema/scan"
	"github.com/vulnstream/vulnstream/streams/hubclient"
)

type scanPolicyCommand struct {
	Show scanPolicyShowCommand `cmd:"" help:"Show the policy that applies to all your scans."`
	Set  scanPolicySetCommand  `cmd:"" help:"Replace the whole policy: whatever is not given again is dropped."`
}

type scanPolicyShowCommand struct{ remotely }

func (scanPolicyShowCommand) Run(ctx context.Context, s *session) error {
	return s.scans(ctx, func(ctx context.Context, hub hubclient.Client) error {
		policy, err := hub.Policy(ctx)
		if err != nil {
			return err
		}
		return emit(s, policy, report.ScanPolicy)
	})
}

// scanPolicySetCommand takes its flags from no variable or file: those are set for match, and would replace a policy unasked.
type scanPolicySetCommand struct {
	remotely
	VEX    []string `name:"vex" env:"-" config:"-" sep:"none" placeholder:"FILE" help:"An OpenVEX document. Repeatable."`
	Ignore []string `env:"-" config:"-" sep:"none" placeholder:"FILE" help:"A YAML or JSON list of exceptions, each with id, until, reason and perhaps package. Repeatable."`
	Weight []string `env:"-" config:"-" placeholder:"ISSUER=N" help:"An issuer's trust, where a vendor has 1 and 0 is none. Repeatable."`
	Clear  bool     `env:"-" config:"-" help:"Leave no policy at all."`
}

func (c scanPolicySetCommand) Run(ctx context.Context, s *session) error {
	policy, err := c.policy(ctx)
	if err != nil {
		return err
	}
	return s.scans(ctx, func(ctx context.Context, hub hubclient.Client) error {
		old, err := hub.Policy(ctx)
		if err != nil {
			return err
		}
		saved, err := hub.SetPolicy(ctx, policy)
		if err != nil {
			return err
		}
		return emit(s, saved, func(p *report.Page, saved scan.SavedPolicy) { report.ScanPolicyReplaced(p, old, saved) })
	})
}

func (c scanPolicySetCommand) policy(ctx context.Context) (p scan.Policy, err error) {
	if c.Clear {
		if len(c.VEX)+len(c.Ignore)+len(c.Weight) > 0 {
			err = errors.New("--clear leaves no policy, so it cannot go with --vex, --ignore or --weight")
		}
		return p, err
	}
	if p.VEX, p.Weights, err = readOwnWord(ctx, c.VEX, c.Weight); err != nil {
		return p, err
	}
	ignores, err := readIgnores(ctx, c.Ignore)
	if err != nil {
		return p, err
	}
	for _, ignore := range ignores {
		p.Exceptions = append(p.Exceptions, scan.ExceptionOf(ignore))
	}
	if len(p.VEX)+len(p.Exceptions)+len(p.Weights) == 0 {
		return p, errors.New("this would replace the whole policy with nothing: give --vex, --ignore or --weight, or --clear if you mean that")
	}
	return p, nil
}
