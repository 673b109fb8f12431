package hubclient

import (
	"context"
	"errors"
	"net/url"
	"strings"

	"github.com/vulnstream/vulnstream/schema/scan"
	"github.com/vulnstream/vulnstream/streams"
)

// No path names a tenant: the token does.
const feedPath, snapshotPath = "/scans/feed", feedPath + "/snapshot"

func isFeed(stream string) bool { return strings.HasPrefix(stream, scan.StreamPrefix) }

// FeedProblem is PositionProblem for a tenant's feed, which is started again from its snapshot.
func FeedProblem(err error) error {
	for _, p := range positionProblems {
		if errors.Is(err, p.cause) && p.code != EpochRequired {
			return Problemf(p.status, p.code, "%s: drop what you derived from the feed, and start again from %s", p.cause, Prefix+snapshotPath)
		}
	}
	return PositionProblem(err)
}

// Snapshot returns a page of the tenant's current scans and open findings: the first, or the one that a NextCursor leads to.
func (c Client) Snapshot(ctx context.Context, t scan.Tenant, cursor string) (streams.Snapshot, error) {
	page, err := Get[streams.Snapshot](ctx, c, snapshotPath+"?"+url.Values{"limit": {"1000"}, "cursor": {cursor}}.Encode())
	if err == nil {
		err = sameStream(t.Stream(), page.Stream)
	}
	return page, err
}
