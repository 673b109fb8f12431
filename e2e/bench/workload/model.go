package workload

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/vulnstream/vulnstream/schema/fact"
	"github.com/vulnstream/vulnstream/schema/formats"
	"github.com/vulnstream/vulnstream/schema/formats/osv"
	"github.com/vulnstream/vulnstream/schema/formats/upstream"
	"github.com/vulnstream/vulnstream/stages/connector/archive"
)

// model is a record that copies are made of.
type model struct {
	id       string
	document []byte
	// splices are the offsets at which an id or a package's name ends.
	splices []int

	facts, largestLinkset int
	distribution          bool
}

// appendCopy appends the document with the tag after each id and package name.
func (m model) appendCopy(b []byte, tag string) []byte {
	from := 0
	for _, at := range m.splices {
		b, from = append(append(b, m.document[from:at]...), tag...), at
	}
	return append(b, m.document[from:]...)
}

// readModels returns the first copy of each readable record.
func readModels(ctx context.Context, sources []string) (models []model, err error) {
	seen := map[string]bool{}
	for file, err := range (archive.Walker{Wants: osv.Format{}.Reads}).Walk(ctx, sources) {
		if err != nil {
			return nil, err
		}
		for record, err := range (osv.Format{}).Split(file.Name, file) {
			if err != nil {
				return nil, err
			}
			if record.Unreadable != nil || seen[record.ID] {
				continue
			}
			seen[record.ID] = true
			m, err := newModel(record.ID, bytes.Clone(record.Document))
			if err != nil {
				return nil, fmt.Errorf("%s: %w", file.Name, err)
			}
			models = append(models, m)
		}
	}
	return models, nil
}

func newModel(id string, document []byte) (model, error) {
	set, err := formats.Claims(osv.Format{}, id, document)
	if err != nil {
		return model{}, err
	}
	m := model{id: id, document: document, facts: len(set.Facts)}
	sizes := map[fact.Issue]int{}
	for _, f := range set.Facts {
		sizes[f.Issue()]++
		m.largestLinkset = max(m.largestLinkset, sizes[f.Issue()])
		m.distribution = m.distribution || f.Applicability.Platform.Release != ""
	}
	if m.distribution {
		m.splices, err = findSplices(document)
	}
	return m, err
}

func findSplices(document []byte) (splices []int, err error) {
	d := jsontext.NewDecoder(bytes.NewBuffer(document), upstream.Lenient)
	var members [8]string // the name of the member that is being read, at each depth
	for {
		token, err := d.ReadToken()
		if errors.Is(err, io.EOF) {
			return splices, nil
		} else if err != nil {
			return nil, err
		}
		depth, end := d.StackDepth(), int(d.InputOffset())-1
		if token.Kind() != '"' || depth > 4 {
			continue
		}
		if kind, read := d.StackIndex(depth); kind == '{' && read%2 == 1 {
			members[depth] = token.String()
			continue
		}
		inPackage := depth == 4 && members[1] == "affected" && members[3] == "package"
		switch {
		case depth == 1 && members[1] == "id", depth == 2 && slices.Contains([]string{"aliases", "upstream", "related"}, members[1]),
			inPackage && members[4] == "name":
			splices = append(splices, end)
		case inPackage && members[4] == "purl":
			start := bytes.LastIndexByte(document[:end], '"')
			if i := bytes.IndexAny(document[start:end], "@?"); i >= 0 {
				end = start + i
			}
			splices = append(splices, end)
		}
	}
}
