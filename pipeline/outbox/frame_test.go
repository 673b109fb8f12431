package outbox

import (
	"reflect"
	"testing"

	"github.com/vulnstream/vulnstream/streams"
)

func FuzzFrames(f *testing.F) {
	f.Add([]byte(`{"a":1}`), "vuln.facts.npm.3", 3)
	f.Add([]byte{0, 0, 0, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 1}, "", -1)
	f.Fuzz(func(t *testing.T, data []byte, text string, n int) {
		_, _ = appendFrames(nil, data) // must not panic

		e := streams.Event{Subject: text, Type: text + "t", About: text + "a", Partition: n, Version: n + 1, Weight: n + 2, Data: append([]byte{}, data...)}
		frames := appendFrame(appendFrame(nil, e), e)
		if got, err := appendFrames(nil, frames); err != nil || !reflect.DeepEqual(got, []streams.Event{e, e}) {
			t.Fatalf("wrote %+v twice, read %+v, %v", e, got, err)
		}
		if _, err := appendFrames(nil, frames[:len(frames)-1]); err == nil {
			t.Fatal("a cut frame was read")
		}
	})
}
