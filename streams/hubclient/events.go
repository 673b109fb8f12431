package hubclient

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/scan"
	"github.com/vulnstream/vulnstream/streams"
)

// The causes for which a position is refused.
const (
	EpochRequired Code = "epoch-required"
	EpochChanged  Code = "epoch-changed"
	BeyondHead    Code = "beyond-head"
	BelowHorizon  Code = "below-horizon"
)

// The causes for which a registration is refused.
const (
	NotHolder        Code = "not-holder"
	TooManyConsumers Code = "too-many-consumers"
)

var positionProblems = []struct {
	cause  error
	status int
	code   Code
}{
	{streams.ErrNoEpoch, http.StatusBadRequest, EpochRequired},
	{streams.ErrEpochChanged, http.StatusConflict, EpochChanged},
	{streams.ErrBeyondHead, http.StatusConflict, BeyondHead},
	{streams.ErrGap, http.StatusGone, BelowHorizon},
}

// PositionProblem returns the problem for an error of streams.Bounds.Check, and any other error as it is.
func PositionProblem(err error) error {
	for _, p := range positionProblems {
		if errors.Is(err, p.cause) {
			problem := Problemf(p.status, p.code, "%s", err)
			if p.code == BelowHorizon {
				problem.Corpus = CurrentCorpus
				problem.Detail += "; the corpus at " + CurrentCorpus + " has that state, and its position"
			}
			return problem
		}
	}
	return err
}

// Is lets errors.Is find the error of package streams that a refused position stands for.
func (p *Problem) Is(target error) bool {
	for _, known := range positionProblems {
		if p.Code == known.code {
			return errors.Is(known.cause, target)
		}
	}
	return false
}

// Lasting reports whether err is a refusal that the same request would get again.
func Lasting(err error) bool {
	p, ok := errors.AsType[*Problem](err)
	return ok && p.Status < http.StatusInternalServerError && p.Status != http.StatusTooManyRequests && p.Status != http.StatusRequestTimeout
}

// errOtherStream keeps any JSON at all, as from a proxy, from passing for a stream with no events.
var errOtherStream = errors.New("the answer is not a hub's: it does not name the stream")

// sameStream returns an error unless an answer is on the stream that was asked for.
func sameStream(asked, answered string) error {
	switch {
	case asked == answered:
		return nil
	case isFeed(asked) && isFeed(answered):
		return fmt.Errorf("the token reads %s, not %s: %w", answered, asked, scan.ErrForeignTenant)
	}
	return errOtherStream
}

func streamPath(stream string) string {
	if isFeed(stream) {
		return feedPath
	}
	return "/streams/" + url.PathEscape(stream)
}

func consumerPath(stream, name string) string {
	return streamPath(stream) + "/consumers/" + url.PathEscape(name)
}

// Stream returns the state of a public stream, or of the feed of the token's tenant.
func (c Client) Stream(ctx context.Context, stream string) (streams.State, error) {
	state, err := Get[streams.State](ctx, c, streamPath(stream))
	if err == nil {
		err = sameStream(stream, state.Stream)
	}
	return state, err
}

// Events returns the next page of the events with the subject, which may be
// empty. At the head it waits for more, for up to the given whole seconds.
func (c Client) Events(ctx context.Context, stream string, after streams.Position, subject string, wait time.Duration) (streams.Page, error) {
	query := url.Values{
		"epoch": {after.Epoch}, "after": {strconv.FormatUint(after.Seq, 10)}, "subject": {subject}, "wait": {strconv.Itoa(int(wait.Seconds()))},
	}
	page, err := Get[streams.Page](ctx, c, streamPath(stream)+"/events?"+query.Encode())
	if err == nil {
		err = sameStream(stream, page.Stream)
	}
	return page, err
}

// Register registers a consumer's position, or renews it.
func (c Client) Register(ctx context.Context, stream, name string, at streams.Position) (streams.Consumer, error) {
	return Call[streams.Consumer](ctx, c, http.MethodPut, consumerPath(stream, name), canonical.Encode(at))
}

// Release ends a consumer's registration.
func (c Client) Release(ctx context.Context, stream, name string) error {
	_, err := c.Send(ctx, http.MethodDelete, consumerPath(stream, name), nil)
	return err
}
