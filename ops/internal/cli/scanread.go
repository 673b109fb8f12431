package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/vulnstream/vulnstream/ops/internal/report"
	"github.com/vulnstream/vulnstream/schema/scan"
	"github.com/vulnstream/vulnstream/streams/hubclient"
)

// waitFlags bound the wait for findings to become current.
type waitFlags struct {
	Wait    bool          `negatable:"" default:"true" help:"Wait while an evaluation is pending, or the findings lag behind the hub."`
	Timeout time.Duration `default:"1m" help:"The longest wait."`
}

// awaitCurrent asks until there is no doubt of the answer or the time is up, and returns the last answer.
func awaitCurrent[T any](ctx context.Context, s *session, w waitFlags, ask func() (T, error), doubt func(T) string) (T, error) {
	const longestPause = time.Second
	deadline := time.Now().Add(w.Timeout)
	for pause := 10 * time.Millisecond; ; pause = min(pause*3/2, longestPause) {
		answer, err := ask()
		var cause string
		if refusal, ok := errors.AsType[*hubclient.Problem](err); ok && refusal.Status == http.StatusServiceUnavailable {
			cause = refusal.Detail
		} else if err == nil {
			cause = doubt(answer)
		}
		if cause == "" || !w.Wait || !time.Now().Before(deadline) {
			return answer, err
		}
		if pause < longestPause && pause*3/2 >= longestPause {
			s.hub.Log.Info("waiting for the findings", "because", cause)
		}
		select {
		case <-time.After(min(pause, time.Until(deadline))):
		case <-ctx.Done():
			return answer, context.Cause(ctx)
		}
	}
}

func (w waitFlags) findings(ctx context.Context, s *session, hub hubclient.Client, t scan.Target) (scan.Findings, error) {
	return awaitCurrent(ctx, s, w, func() (scan.Findings, error) { return hub.Findings(ctx, t) }, scan.Findings.Doubt)
}

// doubtful returns the error of an answer that was printed, but may be wrong. A reader that leaves early must not hide it.
func doubtful(printing error, doubt string) error {
	switch {
	case printing != nil && !errors.Is(printing, errOutputClosed):
		return printing
	case doubt != "":
		return fmt.Errorf("the answer may be incomplete: %s", doubt)
	}
	return nil
}

// conclude returns the error that gives findings their exit code.
func conclude(printing error, j report.Judged) error {
	if err := doubtful(printing, j.Doubt()); err != nil {
		return err
	}
	if j.Gate.Outcome != "" && j.Outdated() {
		return errors.New("--fail-on cannot be decided: the project's latest SBOM could not be read")
	}
	return gateError(j.Gate)
}

type scanFindingsCommand struct {
	remotely
	targetFlags
	Full bool `help:"List every finding, where the table would sum up a long list."`
	waitFlags
	gateFlags
}

func (c scanFindingsCommand) Run(ctx context.Context, s *session) error {
	target, err := c.target()
	if err != nil {
		return err
	}
	policy, err := c.gate()
	if err != nil {
		return err
	}
	return s.scans(ctx, func(ctx context.Context, hub hubclient.Client) error {
		findings, err := c.findings(ctx, s, hub, target)
		if err != nil {
			return err
		}
		result := report.Judged{Findings: findings, Gate: findings.Verdict(policy)}
		return conclude(emit(s, result, report.ScanTable{Full: c.Full}.Write), result)
	})
}

type scanShowCommand struct {
	remotely
	targetFlags
}

func (c scanShowCommand) Run(ctx context.Context, s *session) error {
	target, err := c.target()
	if err != nil {
		return err
	}
	return s.scans(ctx, func(ctx context.Context, hub hubclient.Client) error {
		detail, err := hub.Scan(ctx, target)
		if err != nil {
			return err
		}
		return emit(s, detail, report.ScanDetail)
	})
}

type scanListCommand struct {
	remotely
	waitFlags
}

func (c scanListCommand) Run(ctx context.Context, s *session) error {
	return s.scans(ctx, func(ctx context.Context, hub hubclient.Client) error {
		all, err := awaitCurrent(ctx, s, c.waitFlags, func() (scan.ListPage, error) { return hub.Scans(ctx) }, scan.ListPage.Doubt)
		if err != nil {
			return err
		}
		return doubtful(emit(s, all, report.ScanList), all.Doubt())
	})
}

type scanAffectedCommand struct {
	remotely
	ID string `arg:"" name:"vulnerability" help:"Any of its ids, such as a CVE or a GHSA."`
	waitFlags
}

func (c scanAffectedCommand) Run(ctx context.Context, s *session) error {
	id := strings.TrimSpace(c.ID)
	if id == "" {
		return errors.New("give a vulnerability's id, such as CVE-2021-44228")
	}
	return s.scans(ctx, func(ctx context.Context, hub hubclient.Client) error {
		all, err := awaitCurrent(ctx, s, c.waitFlags, func() (scan.AffectedPage, error) { return hub.Affected(ctx, id) }, scan.AffectedPage.Doubt)
		if err != nil {
			return err
		}
		return doubtful(emit(s, all, func(p *report.Page, all scan.AffectedPage) { report.ScansAffected(p, id, all) }), all.Doubt())
	})
}
