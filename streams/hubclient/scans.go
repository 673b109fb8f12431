package hubclient

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/formats/upstream"
	"github.com/vulnstream/vulnstream/schema/scan"
)

// segment escapes a name for a path. Dots alone would be read as this folder, or the one above.
func segment(name string) string {
	if name == "." || name == ".." {
		return strings.Repeat("%2E", len(name))
	}
	return url.PathEscape(name)
}

func targetPath(t scan.Target) string {
	if t.Project != "" {
		return "/scans/projects/" + segment(t.Project)
	}
	return "/scans/images/" + segment(t.Image)
}

// errNoScanNamed keeps any JSON at all, as from a proxy, from passing for a scan with no findings.
var errNoScanNamed = errors.New("the answer is not a hub's: it names no scan")

// SubmitScan submits an SBOM for the token's tenant. One that cannot be read is
// stored as a failed attempt, and answered by a problem with the code ScanFailed.
func (c Client) SubmitScan(ctx context.Context, s scan.Submission) (scan.Receipt, error) {
	receipt, err := Call[scan.Receipt](ctx, c, http.MethodPost, targetPath(s.Target), scanBody(s))
	if err == nil && receipt.ScanID == "" {
		err = errNoScanNamed
	}
	return receipt, err
}

// scanBody is a request around the SBOM. What is not JSON fits in none, and goes bare for the hub to refuse.
func scanBody(s scan.Submission) []byte {
	document, err := upstream.Text(s.SBOM)
	if err != nil || !jsontext.Value(document).IsValid(upstream.Lenient) {
		return s.SBOM
	}
	var reachability []byte
	if s.Reachability != nil {
		reachability = append([]byte(`,"reachability":`), canonical.Encode(s.Reachability)...)
	}
	return slices.Concat([]byte(`{"sbom":`), document, reachability, []byte(`}`))
}

// Scan returns the latest attempt on an image or a project, and its latest evidence.
func (c Client) Scan(ctx context.Context, t scan.Target) (scan.Detail, error) {
	detail, err := Get[scan.Detail](ctx, c, targetPath(t))
	if err == nil && detail.LatestAttempt.ScanID == "" {
		err = errNoScanNamed
	}
	return detail, err
}

// Findings returns those of an image or a project as they are now. See scan.Findings.Doubt.
func (c Client) Findings(ctx context.Context, t scan.Target) (scan.Findings, error) {
	findings, err := Get[scan.Findings](ctx, c, targetPath(t)+"/findings")
	if err == nil && findings.ScanID == "" {
		err = errNoScanNamed
	}
	return findings, err
}

// DeleteScan ends the watch on an image or a project, and deletes its attempts.
func (c Client) DeleteScan(ctx context.Context, t scan.Target) error {
	_, err := c.Send(ctx, http.MethodDelete, targetPath(t), nil)
	return err
}

// eachPage passes every page of a list to take, which returns the name to ask after.
func eachPage[T any](ctx context.Context, c Client, path string, take func(T) (next string)) error {
	for after := ""; ; {
		page, err := Get[T](ctx, c, path+"?"+url.Values{"after": {after}, "limit": {"1000"}}.Encode())
		if err != nil {
			return err
		}
		if after = take(page); after == "" {
			return nil
		}
	}
}

// Scans returns all the tenant's images and projects as one page, which is as fresh as its stalest part.
func (c Client) Scans(ctx context.Context) (all scan.ListPage, err error) {
	all.Lag = new(uint64)
	err = eachPage(ctx, c, "/scans", func(page scan.ListPage) string {
		all.Tenant, all.Targets, all.Freshness = page.Tenant, append(all.Targets, page.Targets...), all.With(page.Freshness)
		return page.Next
	})
	return all, err
}

// Affected is Scans for those that a vulnerability affects. Any of its ids will do.
func (c Client) Affected(ctx context.Context, id string) (all scan.AffectedPage, err error) {
	all.Lag = new(uint64)
	err = eachPage(ctx, c, "/scans/vulnerabilities/"+segment(id), func(page scan.AffectedPage) string {
		all.Pending, all.Targets, all.Freshness = max(all.Pending, page.Pending), append(all.Targets, page.Targets...), all.With(page.Freshness)
		return page.Next
	})
	return all, err
}

// Policy returns the tenant's.
func (c Client) Policy(ctx context.Context) (scan.SavedPolicy, error) {
	return Get[scan.SavedPolicy](ctx, c, "/scans/policy")
}

// SetPolicy replaces the tenant's whole policy.
func (c Client) SetPolicy(ctx context.Context, p scan.Policy) (scan.SavedPolicy, error) {
	return Call[scan.SavedPolicy](ctx, c, http.MethodPut, "/scans/policy", canonical.Encode(p))
}
