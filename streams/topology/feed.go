package topology

import (
	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/schema/scan"
	"github.com/vulnstream/vulnstream/streams"
)

// Feed returns a tenant's stream.
func Feed(t scan.Tenant) streams.Stream {
	return streams.Stream{Name: t.Stream(), Subject: t.Stream(), Local: true}
}

// FeedEvent returns an event of a tenant's stream. Its subject is the stream's, and then its type.
func FeedEvent[T scan.Completed | scan.Deleted | scan.PolicyChanged | scan.FindingEvent](feed streams.Stream, eventType string, data T) streams.Event {
	return streams.Event{Subject: feed.Subject + "." + eventType, Type: eventType, Version: scan.VersionOf(eventType), Data: canonical.Encode(data)}
}
