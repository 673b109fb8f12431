package api

import (
	"cmp"
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/vulnstream/vulnstream/projections/tenants"
	"github.com/vulnstream/vulnstream/projections/tokens"
	"github.com/vulnstream/vulnstream/schema/formats/upstream"
	"github.com/vulnstream/vulnstream/schema/sbom"
	"github.com/vulnstream/vulnstream/schema/scan"
	"github.com/vulnstream/vulnstream/schema/text"
	"github.com/vulnstream/vulnstream/stages/scans"
	"github.com/vulnstream/vulnstream/streams/hubclient"
)

const scansTag = "Scans"

// desk returns the caller's. A request has no other way to name a tenant.
func (s *Server) desk(ctx context.Context) scans.Desk {
	d := s.Scans
	d.Tenant = caller(ctx).Tenant
	return d
}

// routeDesk adds an operation on the caller's scans. Its scope is tokens.Scan unless set.
func routeDesk[In, Out any](s *Server, e endpoint, handle func(context.Context, scans.Desk, *In) (Out, error)) {
	route(s, forTenants(e), func(ctx context.Context, in *In) (Out, error) { return handle(ctx, s.desk(ctx), in) })
}

func forTenants(e endpoint) endpoint {
	e.Scope, e.Tag = cmp.Or(e.Scope, tokens.Scan), cmp.Or(e.Tag, scansTag)
	return e
}

// OnTarget is exported for the same reason as OnStream.
type OnTarget struct {
	Target string `path:"target" maxLength:"600" doc:"An image's digest, or a project's name."`
}

type scanInput struct {
	OnTarget
	RawBody []byte
}

// ScanRequest is an SBOM with what the tenant's own analysis has found.
type ScanRequest struct {
	SBOM         jsontext.Value      `json:"sbom" doc:"A CycloneDX or SPDX document."`
	Reachability []scan.Reachability `json:"reachability,omitzero" doc:"Leave it out if it was not measured."`
}

type scanReceipt struct {
	Status int
	Body   scan.Receipt
}

// ByName is exported for the same reason as OnStream.
type ByName struct {
	After string `query:"after" maxLength:"256" doc:"The last page's next."`
	Limit int    `query:"limit" minimum:"1" maximum:"1000" default:"200"`
}

type affectedQuery struct {
	ID string `path:"id" maxLength:"256" doc:"Any of the vulnerability's ids."`
	ByName
}

type policyInput struct{ RawBody []byte }

func (s *Server) addScans() {
	s.addTargets("images", "Image", func(digest string) (scan.Target, error) { return scan.ParseTarget(digest, "") })
	s.addTargets("projects", "Project", func(name string) (scan.Target, error) { return scan.ParseTarget("", name) })

	routeDesk(s, endpoint{Route: "GET /scans", ID: "listScans", Summary: "List your images and projects"},
		func(ctx context.Context, d scans.Desk, in *ByName) (scan.ListPage, error) {
			return d.List(ctx, text.Escape(in.After), in.Limit)
		})
	routeDesk(s, endpoint{Route: "GET /scans/vulnerabilities/{id}", ID: "listAffected", Summary: "List your images and projects that a vulnerability affects"},
		func(ctx context.Context, d scans.Desk, in *affectedQuery) (scan.AffectedPage, error) {
			return d.Affected(ctx, in.ID, text.Escape(in.After), in.Limit)
		})

	routeDesk(s, endpoint{Route: "GET /scans/policy", ID: "getPolicy", Summary: "Get your VEX, exceptions and weights"},
		func(ctx context.Context, d scans.Desk, _ *struct{}) (tenants.Policy, error) { return d.Policy(ctx) })
	routeDesk(s, endpoint{
		Route: "PUT /scans/policy", ID: "setPolicy", Summary: "Replace your VEX, exceptions and weights", Takes: jsonOf[scan.Policy](s),
		MaxBody: 4 * scan.MaxPolicyBytes, Errors: []int{http.StatusRequestEntityTooLarge},
	}, func(ctx context.Context, d scans.Desk, in *policyInput) (saved tenants.Policy, err error) {
		body, err := upstream.Text(in.RawBody)
		if err == nil { // with its revision, so that what was read can be sent back
			err = json.Unmarshal(body, &saved, json.RejectUnknownMembers(true))
		}
		if err != nil {
			return saved, badRequest("the body is not a policy, with vex, exceptions and weights: %s", text.Line(err.Error()))
		}
		return d.SetPolicy(ctx, saved.Policy)
	})
}

// addTargets adds the operations on one kind of target.
func (s *Server) addTargets(folder, kind string, parse func(string) (scan.Target, error)) {
	path, notFound := " /scans/"+folder+"/{target}", []int{http.StatusNotFound}
	target := func(in OnTarget) (scan.Target, error) {
		t, err := parse(in.Target)
		if err != nil {
			err = badRequest("%s", text.Line(err.Error()))
		}
		return t, err
	}
	takes := jsonOf[ScanRequest](s)
	takes[jsonType].Schema = &huma.Schema{AnyOf: []*huma.Schema{takes[jsonType].Schema, {Type: huma.TypeObject, Description: "A CycloneDX or SPDX document."}}}
	routeHuma(s, forTenants(endpoint{
		Route: "POST" + path, ID: "submit" + kind, Summary: "Submit an SBOM, in place of any earlier one", Intake: true,
		Description: "200 answers a repeat of the current scan. 422 means that the attempt failed: it is stored, and the last good scan stays watched.",
		Status:      http.StatusCreated, MaxBody: sbom.MaxBytes, Takes: takes, TakesEmpty: true, Errors: []int{http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity},
	}), func(ctx context.Context, in *scanInput) (*scanReceipt, error) {
		t, err := target(in.OnTarget)
		if err != nil {
			return nil, err
		}
		return s.submitScan(ctx, t, in.RawBody)
	})

	routeDesk(s, endpoint{Route: "GET" + path, ID: "get" + kind, Summary: "Get the latest attempt and the latest evidence", Errors: notFound},
		func(ctx context.Context, d scans.Desk, in *OnTarget) (detail scan.Detail, err error) {
			t, err := target(*in)
			if err != nil {
				return detail, err
			}
			return d.Detail(ctx, t)
		})
	routeDesk(s, endpoint{Route: "GET" + path + "/findings", ID: "get" + kind + "Findings", Summary: "Get the findings", Errors: notFound},
		func(ctx context.Context, d scans.Desk, in *OnTarget) (findings scan.Findings, err error) {
			t, err := target(*in)
			if err != nil {
				return findings, err
			}
			return d.Findings(ctx, t)
		})
	routeHuma(s, forTenants(endpoint{Route: "DELETE" + path, ID: "delete" + kind, Summary: "Stop watching, and delete every attempt", Errors: notFound}),
		func(ctx context.Context, in *OnTarget) (*struct{}, error) {
			t, err := target(*in)
			if err != nil {
				return nil, err
			}
			return nil, s.desk(ctx).Delete(ctx, t)
		})
}

func (s *Server) submitScan(ctx context.Context, t scan.Target, body []byte) (*scanReceipt, error) {
	submission, err := readScanBody(body)
	if err != nil {
		return nil, err
	}
	submission.Target = t
	switch receipt, err := s.desk(ctx).Submit(ctx, submission); {
	case err != nil:
		return nil, err
	case receipt.State == scan.Failed:
		return nil, hubclient.Problemf(http.StatusUnprocessableEntity, hubclient.ScanFailed, "scan %s failed: %s", receipt.ScanID, receipt.Error)
	case receipt.Unchanged:
		return &scanReceipt{http.StatusOK, receipt}, nil
	default:
		return &scanReceipt{http.StatusCreated, receipt}, nil
	}
}

// readScanBody takes anything but a request for an SBOM, so that a bad one is an attempt that fails.
func readScanBody(body []byte) (scan.Submission, error) {
	data, err := upstream.Text(body)
	if err != nil || !hasSBOMMember(data) {
		return scan.Submission{SBOM: body}, nil //nolint:nilerr // reading it as an SBOM names the fault
	}
	var request ScanRequest
	if err := json.Unmarshal(data, &request, json.RejectUnknownMembers(true), upstream.Lenient); err != nil {
		return scan.Submission{}, badRequest("a request has only sbom and reachability: %s", text.Line(err.Error()))
	}
	return scan.Submission{SBOM: request.SBOM, Reachability: request.Reachability}, nil
}
