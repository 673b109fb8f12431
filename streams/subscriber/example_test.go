package subscriber_test

import (
	"context"
	"log"
	"os"

	"github.com/vulnstream/vulnstream/schema/scan"
	"github.com/vulnstream/vulnstream/streams/hubclient"
	"github.com/vulnstream/vulnstream/streams/subscriber"
)

// openFindings is kept in memory. A copy that lasts stores each checkpoint in the transaction that holds its effects.
type openFindings map[string]scan.Finding

func (o openFindings) Reset(context.Context, subscriber.Checkpoint) error {
	clear(o)
	return nil
}

func (o openFindings) Apply(_ context.Context, batch subscriber.Batch) error {
	for _, e := range batch.Events {
		switch e.Type {
		case scan.TypeFindingOpened, scan.TypeFindingChanged:
			o[e.Finding.Key] = e.Finding.Finding
		case scan.TypeFindingResolved:
			delete(o, e.Finding.Key)
		}
	}
	if batch.Checkpoint.Whole {
		log.Println(len(o), "findings are open")
	}
	return nil
}

func ExampleScans() {
	s := subscriber.Subscription{
		Hub:    hubclient.Client{URL: "http://127.0.0.1:8420", Token: os.Getenv("VULNSTREAM_TOKEN")},
		Stream: subscriber.Scans("payments"),
	}
	log.Println(s.Run(context.Background(), subscriber.Checkpoint{}, openFindings{}))
}
