// Package topology names the hub's streams, and gives each event its subject
// and partition.
package topology

import (
	"context"
	"fmt"
	"hash/fnv"
	"slices"
	"strconv"

	"github.com/hashicorp/go-hclog"

	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/event"
	"github.com/vulnstream/vulnstream/streams"
)

// The streams.
var (
	Raw        = streams.Stream{Name: "VULN_RAW", Subject: "vuln.raw"}
	Claims     = streams.Stream{Name: "VULN_CLAIMS", Subject: "vuln.claims"}
	Facts      = streams.Stream{Name: "VULN_FACTS", Subject: "vuln.facts", Public: true}
	Advisories = streams.Stream{Name: "VULN_ADVISORIES", Subject: "vuln.advisories", Public: true}
	Consensus  = streams.Stream{Name: "VULN_CONSENSUS", Subject: "vuln.consensus", Public: true}
	Corpus     = streams.Stream{Name: "VULN_CORPUS", Subject: "vuln.corpus", Public: true}
)

// All returns the streams in the order of flow.
func All() []streams.Stream {
	return []streams.Stream{Raw, Claims, Facts, Advisories, Consensus, Corpus}
}

// Public returns the streams that subscribers may read.
func Public() []streams.Stream { return []streams.Stream{Facts, Advisories, Consensus, Corpus} }

// Partitions is the number of partitions, which a database fixes for good.
type Partitions int

// Of returns the partition of a record's name or a vulnerability's id.
func (n Partitions) Of(key string) int {
	h := fnv.New64a()
	_, _ = h.Write([]byte(key))
	return int(h.Sum64() >> 16 % uint64(n)) // FNV's lowest bits mix poorly
}

// route returns an event on <stream>.<kind>.<partition of key>.
func (n Partitions) route(s streams.Stream, kind, key, eventType string, data []byte) streams.Event {
	partition := n.Of(key)
	return streams.Event{
		Subject: s.Subject + "." + kind + "." + strconv.Itoa(partition), Partition: partition,
		Type: eventType, Version: event.Version, Data: data,
	}
}

// Decode returns the data of the events that have one of the types, in the
// version that this program reads. The others are skipped, and counted in a
// warning to the context's logger.
func Decode[T any](ctx context.Context, batch []streams.Event, types ...string) ([]T, error) {
	return DecodeWith(ctx, batch, canonical.Decode[T], types...)
}

// DecodeWith is Decode with a decoder of the caller's.
func DecodeWith[T any](ctx context.Context, batch []streams.Event, decode func([]byte) (T, error), types ...string) ([]T, error) {
	decoded := make([]T, 0, len(batch))
	for _, e := range batch {
		if e.Version != event.Version || !slices.Contains(types, e.Type) {
			continue
		}
		data, err := decode(e.Data)
		if err != nil {
			return nil, fmt.Errorf("decode %s at %s: %w", e.Stream, e.Position, err)
		}
		decoded = append(decoded, data)
	}
	if skipped := len(batch) - len(decoded); skipped > 0 {
		hclog.FromContext(ctx).Warn("skipped events of an unknown type or version", "stream", batch[0].Stream, "events", skipped)
	}
	return decoded, nil
}
