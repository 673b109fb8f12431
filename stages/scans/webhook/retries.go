package webhook

import (
	"math/rand/v2"
	"time"
)

// Retries say how a failing target is treated.
type Retries struct {
	// Timeout bounds one try, from the lookup of the name to the end of the answer.
	Timeout time.Duration
	// The pause after a failure doubles, from the first to the longest.
	FirstPause, LongestPause time.Duration
	// A webhook is disabled once so many tries in a row have failed, over so long.
	// Time alone would blame a target for days in which the hub was stopped.
	Tries int
	Over  time.Duration
}

var defaultRetries = Retries{Timeout: 15 * time.Second, FirstPause: time.Second, LongestPause: 10 * time.Minute, Tries: 100, Over: 72 * time.Hour}

// pause is up to a fifth shorter at random, so that webhooks which failed together do not return together.
func (p Retries) pause(failures int) time.Duration {
	pause := min(p.FirstPause<<min(failures-1, 20), p.LongestPause)
	return pause - rand.N(pause/5+1)
}
