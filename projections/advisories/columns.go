package advisories

import (
	"github.com/vulnstream/vulnstream/projections/column"
	"github.com/vulnstream/vulnstream/schema/advisory"
	"github.com/vulnstream/vulnstream/schema/coverage"
)

func packMetadata(a *advisory.Advisory) []byte { return pack(make(column.Writer, 0, 1024).Advisory(a)) }

// Metadata is the scan target of the column of that name. The advisory's strings share one allocation.
type Metadata advisory.Advisory

// ScanBytes implements pgtype.BytesScanner.
func (a *Metadata) ScanBytes(packed []byte) error {
	return unpack(packed, func(in *column.Reader) {
		if *a = Metadata(in.Advisory()); a.Vulnerabilities == nil {
			a.Vulnerabilities = []string{} // as from JSON, which always has this list
		}
	})
}

func packAreas(areas []coverage.Area) []byte { return pack(make(column.Writer, 0, 128).Areas(areas)) }

// Areas is the scan target of a record's coverage column.
type Areas []coverage.Area

// ScanBytes implements pgtype.BytesScanner.
func (a *Areas) ScanBytes(packed []byte) error {
	return unpack(packed, func(in *column.Reader) { *a = in.Areas() })
}
