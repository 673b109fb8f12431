package api

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/vulnstream/vulnstream/projections/query"
	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/export"
	"github.com/vulnstream/vulnstream/schema/formats/upstream"
	"github.com/vulnstream/vulnstream/schema/gate"
	"github.com/vulnstream/vulnstream/schema/match"
	"github.com/vulnstream/vulnstream/schema/sbom"
	"github.com/vulnstream/vulnstream/schema/text"
	"github.com/vulnstream/vulnstream/streams/hubclient"
)

const sarifType = "application/sarif+json"

// MatchRequest lists components in one or more ways. They are answered in the
// order components, purls, sbom.
type MatchRequest struct {
	match.Request
	Purls []string       `json:"purls,omitempty" doc:"Package URLs or CPEs."`
	SBOM  jsontext.Value `json:"sbom,omitempty" doc:"A CycloneDX or SPDX document."`
}

type matchInput struct {
	Format  string   `query:"format" enum:"json,sarif,openvex" default:"json"`
	Explain bool     `query:"explain" doc:"Add to each finding the statements that were weighed."`
	AsOf    string   `query:"asOf" doc:"Answer from what the hub knew then: RFC 3339, or a date, which means its start in UTC."`
	Weight  []string `query:"weight,explode" doc:"ISSUER=N: an issuer's trust for this request."`
	RawBody []byte
}

func (s *Server) addMatching() {
	takes, gives := jsonOf[MatchRequest](s), jsonOf[match.Answer](s)
	takes[jsonType].Schema = &huma.Schema{AnyOf: []*huma.Schema{takes[jsonType].Schema, {Type: huma.TypeObject, Description: "A CycloneDX or SPDX document."}}}
	gives[jsonType].Schema = &huma.Schema{AnyOf: []*huma.Schema{gives[jsonType].Schema, jsonOf[export.VEX](s)[jsonType].Schema}}
	gives[sarifType] = &huma.MediaType{Schema: &huma.Schema{Type: huma.TypeObject, Description: "A SARIF 2.1.0 log."}}
	routeHuma(s, endpoint{
		Route: "POST /match", ID: "match", Tag: "Matching", Summary: "Say what affects components",
		Description: "The body is an SBOM or a request. A request's VEX and weights apply to it alone, and nothing is stored. " +
			"No findings means clean only where coverage is covered. As OpenVEX, an answer with no statement and a gap in coverage is a 422.",
		Errors: []int{http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity}, MaxBody: sbom.MaxBytes, Takes: takes, Gives: gives,
	}, s.match)
	s.addVEX()
}

func (s *Server) match(ctx context.Context, in *matchInput) (*raw, error) {
	request, warnings, err := in.request()
	if err != nil {
		return nil, err
	}
	answer, err := s.answer(ctx, request)
	if err != nil {
		return nil, err
	}
	answer.Warnings = append(answer.Warnings, warnings...)
	if in.Format == "json" {
		return &raw{jsonType, canonical.Encode(answer)}, nil
	}
	report := gate.Policy{}.Apply(request.Components, answer, time.Time{})
	if in.Format == "sarif" {
		return &raw{sarifType, canonical.Encode(export.SARIF(&report, ""))}, nil
	}
	document := export.OpenVEX(&report)
	if len(document.Statements) == 0 && len(report.Gaps) > 0 {
		return nil, notKnownClean(report.Gaps[0].Cause())
	}
	return &raw{jsonType, canonical.Encode(document)}, nil
}

func (s *Server) answer(ctx context.Context, request match.Request) (match.Answer, error) {
	return get(ctx, s, request.AsOf.IsZero(), func(snapshot query.Snapshot) (match.Answer, error) { return snapshot.Match(ctx, request) })
}

// request returns what the body and the parameters ask, and what the SBOM's reader warns of.
func (in *matchInput) request() (r match.Request, warnings []string, err error) {
	body, document, err := readMatchBody(in.RawBody)
	if err != nil {
		return r, nil, badRequest("%s", text.Line(err.Error()))
	}
	r = body.Request
	switch count := len(r.Components) + len(body.Purls) + len(document.Components); {
	case count == 0:
		return r, nil, badRequest("the request names no component: give purls, components or sbom, or an SBOM as the body")
	case count > match.MaxComponents:
		return r, nil, hubclient.Problemf(http.StatusRequestEntityTooLarge, "", "a request may have at most %d components", match.MaxComponents)
	}
	r.Components = append(append(r.Components, queries(body.Purls)...), document.Components...)
	r.Subject, r.Explain = cmp.Or(r.Subject, document.Name), r.Explain || in.Explain

	weights, err := match.ParseTrust(in.Weight)
	if err != nil {
		return r, nil, badRequest("weight: %s", err)
	}
	trust := match.Trust{}
	maps.Copy(trust, r.Trust)
	maps.Copy(trust, weights)
	asOf, err := match.ParseAsOf(in.AsOf)
	if err != nil {
		return r, nil, badRequest("asOf: %s", err)
	}
	r.Trust, r.AsOf = trust, cmp.Or(asOf, r.AsOf)
	return r, document.Warnings, nil
}

func queries(purls []string) []match.Query {
	all := make([]match.Query, len(purls))
	for i, purl := range purls {
		all[i].Purl = purl
	}
	return all
}

// readMatchBody reads a request or an SBOM. It tries the request first, since an
// SBOM fails as one at its first member, and so is parsed only once.
func readMatchBody(data []byte) (body MatchRequest, document sbom.Document, err error) {
	if data, err = upstream.Text(data); err != nil {
		return body, document, err
	}
	notRequest := json.Unmarshal(data, &body, json.RejectUnknownMembers(true), upstream.Lenient)
	if notRequest == nil {
		if body.SBOM != nil && body.SBOM.Kind() != 'n' {
			document, err = sbom.Read(body.SBOM)
		}
		return body, document, err
	}
	document, err = sbom.Read(data)
	if fault, ok := errors.AsType[*json.SemanticError](notRequest); ok && (errors.Is(err, sbom.ErrNotSBOM) || hasSBOMMember(data)) {
		if errors.Is(fault, json.ErrUnknownName) {
			return body, document, errors.New("the body is not an SBOM, and a request has no member " + string(fault.JSONPointer))
		}
		return body, document, errors.New("the request has the wrong kind of value at " + cmp.Or(string(fault.JSONPointer), "its top"))
	}
	return MatchRequest{}, document, err
}

// hasSBOMMember tells a faulty request, whose sbom the SBOM's reader would take while it dropped the rest.
func hasSBOMMember(data []byte) bool {
	var body struct {
		SBOM jsontext.Value `json:"sbom"`
	}
	return bytes.Contains(data, []byte(`"sbom"`)) && json.Unmarshal(data, &body, upstream.Lenient) == nil && body.SBOM != nil
}
