package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/vulnstream/vulnstream/ops/internal/report"
	"github.com/vulnstream/vulnstream/schema/gate"
	"github.com/vulnstream/vulnstream/schema/severity"
)

// gateFlags let findings fail a build.
type gateFlags struct {
	FailOn         []string       `placeholder:"SEVERITY|kev" help:"Exit 1 if a finding is this severe (negligible, low, medium, high, critical), or in CISA's KEV. Both can be given."`
	UnratedAs      severity.Level `enum:"negligible,low,medium,high,critical" default:"critical" help:"What --fail-on takes a finding with no severity for."`
	AllowUncovered allowance      `help:"Let --fail-on pass without coverage. With =NAME,… only for those: a release (debian:10), an ecosystem (npm), partial, undetermined, source-package, kev, empty-hub."`
}

func (f gateFlags) gate() (p gate.Policy, err error) {
	p.Allowed = f.AllowUncovered
	if p.FailOn, err = gate.ParseThreshold(f.FailOn); err != nil {
		return p, fmt.Errorf("--fail-on: %w", err)
	}
	if f.FailOn != nil && !p.FailOn.IsSet() { // as from a variable that was never set
		return p, errors.New("--fail-on is empty: give a severity or kev")
	}
	p.FailOn.Unrated = f.UnratedAs
	return p, nil
}

// gateError returns the error that gives a verdict its exit code.
func gateError(v gate.Verdict) error {
	switch v.Outcome {
	case gate.Failed:
		return found{errors.New(report.Refusal(v))}
	case gate.Undecided:
		return errors.New(report.Refusal(v))
	}
	return nil
}

// allowance is a flag whose list is optional. Bare, it allows everything.
type allowance []string

func (*allowance) IsBool() bool { return true }

func (a *allowance) Decode(ctx *kong.DecodeContext) error {
	if ctx.Scan.Peek().Type != kong.FlagValueToken {
		*a = append(*a, gate.AllowAll)
		return nil
	}
	value := ctx.Scan.Pop().Value
	items, isList := value.([]any) // a config file's
	if !isList {
		items = []any{value}
	}
	for _, item := range items {
		for name := range strings.SplitSeq(fmt.Sprint(item), ",") {
			if name = strings.TrimSpace(name); name == "true" {
				name = gate.AllowAll
			}
			*a = append(*a, name)
		}
	}
	return nil
}
