// Package doctor examines a hub and names the fix for each thing that is wrong.
// It writes no row, migrates nothing, creates no hub and contacts no feed.
package doctor

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/vulnstream/vulnstream/ops/internal/app"
	"github.com/vulnstream/vulnstream/schema/text"
)

// patience is how long one check may take.
const patience = 30 * time.Second

// Verdict is how a check came out.
type Verdict string

// The verdicts.
const (
	OK      Verdict = "ok"
	Warning Verdict = "warning"
	Failure Verdict = "failure"
	// Skipped: what the check needs is not there, as an earlier finding says.
	Skipped Verdict = "skipped"
)

// Finding is one result of a check. A warning or a failure has a fix.
type Finding struct {
	Check   string  `json:"check"`
	Verdict Verdict `json:"verdict"`
	Detail  string  `json:"detail"`
	Fix     string  `json:"fix,omitempty"`
}

// Report is the result of all checks.
type Report struct {
	Failures int       `json:"failures"`
	Warnings int       `json:"warnings"`
	Findings []Finding `json:"findings"`
}

// examination is what the checks have found, and reached, so far.
type examination struct {
	Report
	hub *app.Hub
	// check names the one that is running.
	check string
	// pool is set once PostgreSQL answers, and current once it holds a hub of this program's schema.
	pool    *pgxpool.Pool
	current bool
	// resting is set if no process has the private cluster open, so that its rows of workers are stale.
	resting bool
	closers []func() error
}

// Examine runs every check that it can. The hub must not have been opened.
func Examine(ctx context.Context, hub *app.Hub) Report {
	e := &examination{hub: hub}
	defer e.close()
	e.run(ctx, "postgres-binaries", e.binaries)
	e.run(ctx, "postgres", e.connect)
	for _, c := range []check{
		{"durability", e.durability}, {"connections", e.connections}, {"takeover", e.takeover}, {"clock", e.clock}, {"schema", e.schema},
	} {
		e.runIf(ctx, e.pool != nil, "no database was reached", c)
	}
	e.nats(ctx)
	for _, c := range []check{
		{"normalizers", e.normalizers}, {"workers", e.workers}, {"lag", e.lag}, {"derived-tables", e.derived},
		{"sources", e.sources}, {"consumers", e.consumers}, {"findings", e.findings},
	} {
		e.runIf(ctx, e.current, "no hub of this program's schema was reached", c)
	}
	e.run(ctx, "capacity", e.capacity)
	e.run(ctx, "signing-key", e.signingKey)
	e.run(ctx, "corpus-folder", e.corpusFolder)
	return e.Report
}

// check makes findings. Its error means that it could not look.
type check struct {
	name string
	look func(context.Context) error
}

func (e *examination) run(ctx context.Context, name string, look func(context.Context) error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	e.check = name
	if err := look(ctx); err != nil {
		e.fail("see that the server is answering and grants this user access, then run doctor again", "could not be checked: %v", err)
	}
}

func (e *examination) runIf(ctx context.Context, possible bool, otherwise string, c check) {
	if possible {
		e.run(ctx, c.name, c.look)
		return
	}
	e.check = c.name
	e.add(Skipped, "", "%s", otherwise)
}

func (e *examination) add(verdict Verdict, fix, format string, args ...any) {
	e.Findings = append(e.Findings, Finding{Check: e.check, Verdict: verdict, Detail: text.Line(fmt.Sprintf(format, args...)), Fix: text.Line(fix)})
}

// ok passes the running check, unless it has found something.
func (e *examination) ok(format string, args ...any) {
	if n := len(e.Findings); n == 0 || e.Findings[n-1].Check != e.check {
		e.add(OK, "", format, args...)
	}
}

func (e *examination) warn(fix, format string, args ...any) {
	e.Warnings++
	e.add(Warning, fix, format, args...)
}

func (e *examination) fail(fix, format string, args ...any) {
	e.Failures++
	e.add(Failure, fix, format, args...)
}

func (e *examination) close() {
	if e.pool != nil {
		e.pool.Close()
	}
	for _, release := range e.closers {
		if err := release(); err != nil {
			e.hub.Log.Warn("a server was not let go of", "error", err)
		}
	}
}
