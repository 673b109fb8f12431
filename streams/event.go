package streams

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
)

// MaxEventBytes bounds an event's data, leaving room for headers within NATS's
// default payload limit.
const MaxEventBytes = 768 << 10

// MaxLocalEventBytes is the bound in a stream that NATS never carries.
const MaxLocalEventBytes = 16 << 20

// Event is one message of a stream.
type Event struct {
	Subject string
	// Partition decides which worker of a stage takes the event.
	Partition int
	Type      string
	Version   int
	// About is the CloudEvents subject: what the event concerns.
	About string
	// Weight is the size of any data that the event only refers to. It counts
	// towards a batch's limit.
	Weight int
	// Data is JSON.
	Data []byte

	// The outbox sets the rest when the event commits.
	Stream   string
	Position Position
	Time     time.Time
}

// Same reports whether two events are one: the same content, committed at the
// same moment to the same position.
func (e Event) Same(other Event) bool {
	return e.Position == other.Position && e.Time.Equal(other.Time) &&
		e.Subject == other.Subject && e.Type == other.Type && bytes.Equal(e.Data, other.Data)
}

// Admits returns an error unless the stream can carry the event.
func (s Stream) Admits(e Event) error {
	const maxAttributeBytes = 2 << 10
	tokens, inside := strings.CutPrefix(e.Subject, s.Subject+".")
	switch {
	case !inside || tokens == "" || tokens[0] == '.' || tokens[len(tokens)-1] == '.' || strings.Contains(tokens, "..") ||
		strings.ContainsFunc(tokens, func(r rune) bool { return r <= ' ' || r > '~' || r == '*' || r == '>' }):
		return fmt.Errorf("%.200q is not a subject of %s", e.Subject, s.Name)
	case len(e.Data) > MaxLocalEventBytes || !s.Local && len(e.Data) > MaxEventBytes || len(e.Subject)+len(e.Type)+len(e.About) > maxAttributeBytes:
		return fmt.Errorf("a %s event on %.200q is too large, with %d bytes of data", e.Type, e.About, len(e.Data))
	}
	return nil
}

// attributes keeps an event's attributes in CloudEvents binary mode. It is
// filled again for each event of a run, most of whose values stay as they are.
type attributes struct {
	nats.Header
	at time.Time
}

func (h *attributes) set(name, value string) {
	switch values := h.Header[name]; {
	case value == "":
		delete(h.Header, name)
	case values == nil:
		h.Header[name] = []string{value}
	default:
		values[0] = value
	}
}

func (h *attributes) fill(e *Event) {
	if h.Header == nil {
		h.Header = nats.Header{"ce-specversion": {"1.0"}, "ce-source": {"/streams/" + e.Stream}, "ce-datacontenttype": {"application/json"}}
	}
	if h.at.IsZero() || !h.at.Equal(e.Time) {
		h.at = e.Time
		h.set("ce-time", e.Time.UTC().Format(time.RFC3339Nano))
	}
	id := e.Position.Epoch + ":" + strconv.FormatUint(e.Position.Seq, 10)
	h.set("ce-id", id)
	h.set("ce-epoch", e.Position.Epoch)
	h.set("ce-sequence", id[len(e.Position.Epoch)+1:])
	h.set("ce-type", e.Type)
	h.set("ce-partition", strconv.Itoa(e.Partition))
	h.set("ce-dataversion", strconv.Itoa(e.Version))
	h.set("ce-subject", url.PathEscape(e.About))
	if h.set("ce-weight", ""); e.Weight != 0 {
		h.set("ce-weight", strconv.Itoa(e.Weight))
	}
}

// Parse reads an event of the named stream from a NATS message's parts.
func Parse(stream, subject string, h nats.Header, data []byte) (Event, error) {
	seq, seqErr := strconv.ParseUint(h.Get("ce-sequence"), 10, 64)
	at, timeErr := time.Parse(time.RFC3339Nano, h.Get("ce-time"))
	partition, partitionErr := strconv.ParseUint(h.Get("ce-partition"), 10, 16)
	version, versionErr := strconv.Atoi(h.Get("ce-dataversion"))
	weight, weightErr := strconv.Atoi(cmp.Or(h.Get("ce-weight"), "0"))
	about, aboutErr := url.PathUnescape(h.Get("ce-subject"))
	if err := errors.Join(seqErr, timeErr, partitionErr, versionErr, weightErr, aboutErr); err != nil {
		return Event{}, fmt.Errorf("%w on %q: %w", ErrForeign, subject, err)
	}
	return Event{
		Subject: subject, Partition: int(partition), Type: h.Get("ce-type"), Version: version,
		About: about, Weight: weight, Data: data,
		Stream: stream, Position: Position{Epoch: h.Get("ce-epoch"), Seq: seq}, Time: at,
	}, nil
}

// ErrForeign means that a message was not published by a relay.
var ErrForeign = errors.New("a message without an event's headers")
