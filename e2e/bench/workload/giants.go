package workload

import (
	"errors"
	"math/rand/v2"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/vulnstream/vulnstream/schema/formats/upstream"
)

// A giant has more facts than these.
const (
	giantDocument = 15_000
	giantLinkset  = 1_500
)

type advisory struct {
	ID       string  `json:"id"`
	Modified string  `json:"modified"`
	Affected []entry `json:"affected"`
}

type entry struct {
	Package struct {
		Ecosystem string `json:"ecosystem"`
		Name      string `json:"name"`
	} `json:"package"`
	Ranges []struct {
		Type   string           `json:"type"`
		Events []jsontext.Value `json:"events"`
	} `json:"ranges"`
}

// makeGiants returns a giant document and a giant linkset, each an erratum made of real entries.
func makeGiants(random *rand.Rand, models []model, documentTag, linksetTag string) ([]model, error) {
	wide, err := grow(random, models, documentTag, func(m model) int { return giantDocument - m.facts }, func(name string) string { return name })
	if err != nil {
		return nil, err
	}
	deep, err := grow(random, models, linksetTag, func(m model) int { return giantLinkset - m.largestLinkset }, func(string) string { return "giant" })
	return []model{wide, deep}, err
}

// grow adds the entries of random errata to one record, until it is short of nothing.
func grow(random *rand.Rand, models []model, tag string, short func(model) int, rename func(string) string) (m model, err error) {
	giant := advisory{ID: "RHSA-2099:" + tag, Modified: "2099-01-01T00:00:00Z"}
	for draws := 0; short(m) >= 0; {
		for goal := len(giant.Affected) + short(m) + 200; len(giant.Affected) < goal; draws++ {
			if draws > 100*giantDocument {
				return m, errors.New("the sources hold too few of Red Hat's errata to make a giant of")
			}
			drawn := models[random.IntN(len(models))]
			if !strings.HasPrefix(drawn.id, "RHSA-") {
				continue
			}
			erratum, _, err := upstream.Decode[advisory](drawn.document)
			if err != nil {
				return m, err
			}
			for _, e := range erratum.Affected {
				e.Package.Name = rename(e.Package.Name) + "-" + tag
				giant.Affected = append(giant.Affected, e)
			}
		}
		document, err := json.Marshal(giant, jsontext.WithIndent("  "))
		if err != nil {
			return m, err
		}
		if m, err = newModel(giant.ID, document); err != nil {
			return m, err
		}
	}
	return m, nil
}
