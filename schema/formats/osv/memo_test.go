package osv

import (
	"fmt"
	"strings"
	"testing"
)

func TestAMemoAnswersTheQuestionThatIsAsked(t *testing.T) {
	computed := 0
	m := memo[string]{compute: func(a, b string) (string, error) { computed++; return a + "|" + b, nil }}
	ask := func(a, b string) {
		if got, _ := m.get(a, b); got != a+"|"+b {
			t.Fatalf("%q and %q gave %q", a, b, got)
		}
	}
	const questions = 4 * memoSlots // so that many share a slot
	for i := range questions {
		digits := fmt.Sprint(i / 2)
		ask(digits[:i%2], digits[i%2:])
		ask(digits[:i%2], digits[i%2:])
	}
	ask(strings.Repeat("a", maxMemoBytes), "b")
	if computed != questions+1 {
		t.Errorf("%d answers were computed, want %d", computed, questions+1)
	}
}
