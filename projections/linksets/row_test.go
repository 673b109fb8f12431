package linksets

import (
	"cmp"
	"reflect"
	"testing"

	"pgregory.net/rapid"

	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/fact/facttest"
)

func TestASummaryIsReadAsItWasWritten(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := facttest.Any[Row]().Draw(t, "linkset")
		c := want.Statuses
		want.Facts = c.Affected + c.NotAffected + c.Fixed + c.UnderInvestigation + c.Unknown
		got := Row{Issue: want.Issue}
		got.Hash = want.Hash
		if err := got.readSummary(want.appendSummary(nil)); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %+v, %v; want %+v", got, err, want)
		}
	})
}

func TestSlotsSortAsDigestsDo(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a, b := facttest.Any[canonical.Digest]().Draw(t, "a"), facttest.Any[canonical.Digest]().Draw(t, "b")
		if cmp.Compare(slot(a), slot(b)) != a.Compare(b) {
			t.Fatalf("%s and %s change places", a, b)
		}
	})
}
