package match

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/vulnstream/vulnstream/schema/product"
	"github.com/vulnstream/vulnstream/schema/text"
)

// MaxComponents is the most that one request may ask about.
const MaxComponents = 100_000

// maxWithin is how many products one component may be within.
const maxWithin = 16

// Request is one question. Its VEX and its trust apply to it alone.
type Request struct {
	// Subject names what the components are part of, for reports.
	Subject    string  `json:"subject,omitempty"`
	Components []Query `json:"components,omitempty"`
	// VEX are OpenVEX documents, which count as the caller's own word.
	VEX   []jsontext.Value `json:"vex,omitempty"`
	Trust Trust            `json:"trust,omitempty"`
	// Explain adds to each finding the statements that were weighed.
	Explain bool `json:"explain,omitzero"`
	// AsOf, if set, asks for what the hub knew then. It is for whoever picks the Knowledge.
	AsOf time.Time `json:"asOf,omitzero"`
}

// Query is one component to answer for.
type Query struct {
	// Purl is a purl, a CPE, or a binary's digest as "sha256:…".
	Purl string `json:"purl"`
	// CPEs are further names, for a component that no purl identifies.
	CPEs []string `json:"cpes,omitempty"`
	// Context is what its SBOM adds to the purl.
	Context product.Context `json:"context,omitzero"`
	// SourceUnknown is set if its SBOM leaves source packages out, so that the lack
	// of one does not show that it has the component's name.
	SourceUnknown bool `json:"sourceUnknown,omitzero"`
	// Within identifies the products around the component, such as its image and
	// its program. PartlyWithin are around only some of its copies, so what is said
	// of them clears nothing.
	Within       []string `json:"within,omitempty"`
	PartlyWithin []string `json:"partlyWithin,omitempty"`
	// Epochs is for an RPM that is asked about apart from the rest of its SBOM.
	Epochs Epochs `json:"rpmEpochs,omitempty" enum:"stated,omitted"`
}

// Answer is the reply to a Request.
type Answer struct {
	// Results has one entry for each component, in order.
	Results []Result `json:"results"`
	// Warnings name the request's VEX statements and weights that came to nothing,
	// sources that are incomplete, and work that is pending.
	Warnings []string `json:"warnings"`
	Subject  string   `json:"subject,omitempty"`
	// AsOf is the moment whose knowledge the answer has.
	AsOf time.Time `json:"asOf"`
	// Sources are those that have completed a pass. With none, the hub is empty.
	// Without one of the kind "kev", that no finding is in KEV means nothing.
	Sources []string `json:"sources"`
	// Pending counts the events that the hub had yet to apply.
	Pending uint64 `json:"pendingEvents,omitzero"`
}

// ErrBadRequest marks an error that lies in the request, not in the knowledge.
var ErrBadRequest = errors.New("cannot match")

func badRequest(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrBadRequest, text.Line(fmt.Sprintf(format, args...)))
}

func (r Request) check() error {
	if len(r.Components) > MaxComponents {
		return badRequest("a request may have at most %d components, and this has %d", MaxComponents, len(r.Components))
	}
	if i := slices.IndexFunc(r.Components, func(q Query) bool { return len(q.Within)+len(q.PartlyWithin) > maxWithin }); i >= 0 {
		return badRequest("a component may be within at most %d products, and component %d is within more", maxWithin, i+1)
	}
	if slices.ContainsFunc(r.Components, func(q Query) bool { return q.Epochs != "" && q.Epochs != EpochsStated && q.Epochs != EpochsOmitted }) {
		return badRequest("rpmEpochs must be stated or omitted")
	}
	return r.Trust.Check()
}

// Check returns ErrBadRequest unless every weight can be used.
func (t Trust) Check() error {
	for _, name := range slices.Sorted(maps.Keys(t)) {
		switch weight := t[name]; {
		case strings.TrimSpace(name) == "":
			return badRequest("a weight names no issuer")
		case weight.Compare(zero) < 0:
			return badRequest("the weight of %.80q must be a number that is not below 0", name)
		}
	}
	return nil
}
