package subscriber

import (
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/vulnstream/vulnstream/schema/event"
	"github.com/vulnstream/vulnstream/schema/scan"
	"github.com/vulnstream/vulnstream/streams"
)

// Event is an event with its data decoded into the one field that its Type calls for.
type Event struct {
	streams.Envelope
	Fact      *event.Fact      // event.FactUpserted and event.FactTombstoned
	Consensus *event.Consensus // event.ConsensusChanged
	Advisory  *event.Advisory  // event.AdvisoryChanged
	Exploit   *event.Exploit   // event.ExploitChanged
	Corpus    *event.Corpus    // event.CorpusCompleted

	Completed *scan.Completed     // scan.TypeCompleted
	Deleted   *scan.Deleted       // scan.TypeDeleted
	Policy    *scan.PolicyChanged // scan.TypePolicyChanged
	Finding   *scan.FindingEvent  // scan.TypeFindingOpened, scan.TypeFindingChanged and scan.TypeFindingResolved
}

// decoders has an entry for each known type of the hub's streams.
var decoders = map[string]func(*Event) error{
	event.FactUpserted:     func(e *Event) error { return into(&e.Fact, e) },
	event.FactTombstoned:   func(e *Event) error { return into(&e.Fact, e) },
	event.ConsensusChanged: func(e *Event) error { return into(&e.Consensus, e) },
	event.AdvisoryChanged:  func(e *Event) error { return into(&e.Advisory, e) },
	event.ExploitChanged:   func(e *Event) error { return into(&e.Exploit, e) },
	event.CorpusCompleted:  func(e *Event) error { return into(&e.Corpus, e) },
}

func into[T any](field **T, e *Event) error {
	*field = new(T)
	if err := json.Unmarshal(e.Data, *field); err != nil {
		return fmt.Errorf("decode %s at %s: %w", e.Stream, e.Position, err)
	}
	return nil
}
