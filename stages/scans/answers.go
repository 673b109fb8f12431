package scans

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/vulnstream/vulnstream/pipeline/postgres"
	"github.com/vulnstream/vulnstream/projections/tenants"
	"github.com/vulnstream/vulnstream/projections/watched"
	"github.com/vulnstream/vulnstream/schema/gate"
	"github.com/vulnstream/vulnstream/schema/match"
	"github.com/vulnstream/vulnstream/schema/sbom"
	"github.com/vulnstream/vulnstream/schema/scan"
	"github.com/vulnstream/vulnstream/schema/text"
	"github.com/vulnstream/vulnstream/streams"
	"github.com/vulnstream/vulnstream/streams/hubclient"
)

// hubPatience bounds what an answer waits for the hub. Stored findings can be read without it.
const hubPatience = 10 * time.Second

// Detail returns the latest attempt on a digest or a project and its latest evidence, or tenants.ErrNoScan.
func (d Desk) Detail(ctx context.Context, t scan.Target) (scan.Detail, error) {
	return tenants.Detail(ctx, d.Pool, d.Tenant, t)
}

// read runs do on one snapshot, and says how far behind the hub that was when the call began.
func (d Desk) read(ctx context.Context, do func(pgx.Tx) error) (f scan.Freshness, err error) {
	heads, away := Heads(ctx, d.Hub)
	err = postgres.Snapshot(ctx, d.Pool, func(tx pgx.Tx) (err error) {
		if away == nil {
			if f.Lag, err = d.lag(ctx, tx, heads); err != nil {
				return err
			}
		}
		return do(tx)
	})
	switch {
	case away != nil:
		f.Warnings = append(f.Warnings, text.Line("findings may be out of date, since the hub cannot be asked: "+away.Error()))
	case f.Lag == nil:
		f.Warnings = append(f.Warnings, "findings may be out of date, since the scans role has yet to compare them with this hub")
	case *f.Lag > 0:
		f.Warnings = append(f.Warnings, fmt.Sprintf("findings do not yet reflect %d of the hub's events", *f.Lag))
	}
	return f, err
}

// lag includes the hub's own backlog, since an advisory opens no finding until it has passed every stage.
// It is nil while a settled hub has yet to be asked again about what it said with work in flight.
func (d Desk) lag(ctx context.Context, tx pgx.Tx, heads []streams.State) (*uint64, error) {
	lag, err := Lag(ctx, tx, heads, []int{tenants.PartitionOf(d.Tenant)})
	if err != nil || lag == nil {
		return nil, err
	}
	var backlog uint64
	for _, head := range heads {
		backlog = max(backlog, head.Backlog)
	}
	if *lag += backlog; *lag == 0 && heads[0].Settled {
		if owed, err := watched.OwesRecheck(ctx, tx, d.Tenant); err != nil || owed {
			return nil, err
		}
	}
	return lag, nil
}

// Heads returns the states of the hub's streams that findings follow.
func Heads(ctx context.Context, hub hubclient.Client) (heads []streams.State, err error) {
	ctx, cancel := context.WithTimeout(ctx, hubPatience)
	defer cancel()
	for _, stream := range Inputs() {
		state, err := hub.Stream(ctx, stream.Name)
		if err != nil {
			return nil, err
		}
		heads = append(heads, state)
	}
	return heads, nil
}

// Lag counts the events up to the heads that some partitions have yet to apply. It is nil if they cannot go on from where they are.
func Lag(ctx context.Context, db postgres.DB, heads []streams.State, partitions []int) (*uint64, error) {
	var lag uint64
	if watching, err := watched.Any(ctx, db, partitions); err != nil || !watching {
		return &lag, err
	}
	for _, head := range heads {
		at, err := watched.Checkpoint(ctx, db, head.Stream, partitions)
		if err != nil || at.Epoch != head.Epoch {
			return nil, err
		}
		lag += head.Head - min(at.Seq, head.Head)
	}
	return &lag, nil
}

// Findings returns those of an image or a project, or tenants.ErrNoScan if it has no scan that succeeded.
func (d Desk) Findings(ctx context.Context, t scan.Target) (answer scan.Findings, err error) {
	var current tenants.Current
	var latest scan.Detail
	freshness, err := d.read(ctx, func(tx pgx.Tx) error {
		target, err := tenants.Resolve(ctx, tx, d.Tenant, t)
		if err != nil {
			return err
		}
		if answer, err = watched.FindingsOf(ctx, tx, d.Tenant, target); err != nil {
			return err
		}
		if latest, err = tenants.Detail(ctx, tx, d.Tenant, t); err != nil {
			return err
		}
		current, err = tenants.Load(ctx, tx, d.Tenant, target)
		return err
	})
	if answer.Freshness = freshness; err != nil {
		return answer, err
	}
	if a := latest.LatestAttempt; a.State == scan.Failed {
		answer.LatestFailed = true
		answer.Warnings = append(answer.Warnings, "these are the findings of an earlier SBOM, since the latest could not be read: "+a.Error)
	}
	if answer.Pending {
		answer.Warnings = append(answer.Warnings, "its evaluation is pending, so findings may be missing")
	} else if err := d.addGaps(ctx, current.SBOM, &answer); err != nil {
		answer.Warnings = append(answer.Warnings, text.Line("coverage is not known: "+err.Error()))
	}
	return answer, nil
}

// addGaps asks the hub now, since coverage changes with no event.
func (d Desk) addGaps(ctx context.Context, stored []byte, to *scan.Findings) error {
	document, err := sbom.Read(stored)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, hubPatience)
	defer cancel()
	answer, err := Match(ctx, d.Hub, match.Request{Components: document.Components})
	if err != nil {
		return err
	}
	matched := gate.Policy{}.Apply(document.Components, answer, time.Time{})
	to.Gaps, to.Sources, to.Warnings = new(scan.GapsOf(&matched)), answer.Sources, slices.Concat(to.Warnings, answer.Warnings, document.Warnings)
	return nil
}

// List returns up to limit of the tenant's images and projects, after a name.
func (d Desk) List(ctx context.Context, after string, limit int) (page scan.ListPage, err error) {
	page.Tenant = d.Tenant
	var doubts watched.Doubts
	freshness, err := d.read(ctx, func(tx pgx.Tx) (err error) {
		if doubts, err = watched.Doubtful(ctx, tx, d.Tenant); err == nil {
			page.Targets, err = watched.List(ctx, tx, d.Tenant, after, limit+1)
		}
		return err
	})
	if page.Freshness = freshness; len(page.Targets) > limit {
		page.Targets, page.Next = page.Targets[:limit], page.Targets[limit-1].Name()
	}
	page.Warnings = append(page.Warnings, outdated(doubts)...)
	return page, err
}

func outdated(doubts watched.Doubts) []string {
	if doubts.Outdated == 0 {
		return nil
	}
	return []string{fmt.Sprintf("%d projects, such as %s, are answered from an earlier SBOM, since their latest could not be read", doubts.Outdated, doubts.FirstOutdated)}
}

// Affected returns up to limit of the images and projects, after a name, that a vulnerability affects. Any of its ids will do.
func (d Desk) Affected(ctx context.Context, id, after string, limit int) (page scan.AffectedPage, err error) {
	var doubts watched.Doubts
	freshness, err := d.read(ctx, func(tx pgx.Tx) (err error) {
		if doubts, err = watched.Doubtful(ctx, tx, d.Tenant); err == nil {
			page.Targets, err = watched.Affected(ctx, tx, d.Tenant, text.Escape(id), after, limit+1)
		}
		return err
	})
	if page.Freshness, page.Pending = freshness, doubts.Pending; len(page.Targets) > limit {
		page.Targets, page.Next = page.Targets[:limit], page.Targets[limit-1].Name()
	}
	if doubts.Pending > 0 {
		page.Warnings = append(page.Warnings, fmt.Sprintf("%d images or projects await their evaluation, and may be affected too", doubts.Pending))
	}
	if doubts.Uncovered > 0 {
		page.Warnings = append(page.Warnings, fmt.Sprintf("%d images or projects had components that the hub does not cover, and may be affected too", doubts.Uncovered))
	}
	page.Warnings = append(page.Warnings, outdated(doubts)...)
	if err == nil && len(page.Targets) == 0 && after == "" && d.hubLacks(ctx, id) {
		page.Warnings = append(page.Warnings, text.Line(fmt.Sprintf("the hub knows no vulnerability by the id %q", id)))
	}
	return page, err
}

// hubLacks reports whether the hub says that no record has an id, as for one that is misspelt.
func (d Desk) hubLacks(ctx context.Context, id string) bool {
	ctx, cancel := context.WithTimeout(ctx, hubPatience)
	defer cancel()
	_, err := d.Hub.Send(ctx, http.MethodGet, "/vulnerabilities/"+url.PathEscape(strings.TrimSpace(id))+"/exploits", nil)
	problem, refused := errors.AsType[*hubclient.Problem](err)
	return refused && problem.Status == http.StatusNotFound
}
