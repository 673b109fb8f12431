package advisories

import (
	"bytes"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/vulnstream/vulnstream/schema/advisory"
	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/coverage"
	"github.com/vulnstream/vulnstream/schema/fact/facttest"
)

func TestColumnsKeepTheirValues(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want, areas := facttest.Any[advisory.Advisory]().Draw(t, "advisory"), rapid.Make[[]coverage.Area]().Draw(t, "areas")
		metadata, covered := packMetadata(&want), packAreas(areas)
		var got advisory.Advisory
		if err := (*Metadata)(&got).ScanBytes(metadata); err != nil || !bytes.Equal(canonical.Encode(got), canonical.Encode(want)) {
			t.Fatalf("got %+v, %v", got, err)
		}
		var gotAreas Areas
		if err := gotAreas.ScanBytes(covered); err != nil || !bytes.Equal(canonical.Encode(gotAreas), canonical.Encode(areas)) {
			t.Fatalf("got %+v, %v", gotAreas, err)
		}
		if cut := rapid.IntRange(0, len(metadata)-1).Draw(t, "cut"); new(Metadata).ScanBytes(metadata[:cut]) == nil {
			t.Fatal("a part was read as the whole")
		}
	})
}

func TestLongMetadataKeepsItsValue(t *testing.T) {
	want := advisory.Advisory{Content: advisory.Content{Vulnerabilities: []string{}, References: strings.Fields(strings.Repeat(string(phrases), 40))}}
	var got advisory.Advisory
	if err := (*Metadata)(&got).ScanBytes(packMetadata(&want)); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %d of %d references, %v", len(got.References), len(want.References), err)
	}
}

func TestStoredRowsKeepTheirMeaning(t *testing.T) {
	if got := canonical.Sum(phrases).String(); got != "sha256:e63aadd474217ae8654fce0dbce38652299726375e807237c5ca5167ed60a797" {
		t.Errorf("the phrases have changed, to %s: stored rows would read as other text", got)
	}
	if got := NameKey("CVE-2021-44228"); got != -2504306925209322214 {
		t.Errorf("a name's key has changed, to %d: stored rows would not be found", got)
	}
}

func FuzzMetadata(f *testing.F) {
	f.Add(packMetadata(new(facttest.Any[advisory.Advisory]().Example(1))))
	f.Add(packMetadata(&advisory.Advisory{}))
	f.Fuzz(func(t *testing.T, packed []byte) {
		var first, second Metadata
		if first.ScanBytes(packed) != nil {
			return
		}
		again := packMetadata((*advisory.Advisory)(&first))
		if err := second.ScanBytes(again); err != nil || !reflect.DeepEqual(first.Content, second.Content) {
			t.Errorf("%+v became %+v, %v", first, second, err)
		}
	})
}
