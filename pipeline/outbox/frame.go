package outbox

import (
	"encoding/binary"
	"errors"

	"github.com/vulnstream/vulnstream/streams"
)

// A frame is one stored event: partition, version and weight as unsigned
// varints, then subject, type, about and data, each after its length.

func appendFrame(b []byte, e streams.Event) []byte {
	for _, n := range [...]int{e.Partition, e.Version, e.Weight} {
		b = binary.AppendUvarint(b, uint64(n))
	}
	for _, s := range [...]string{e.Subject, e.Type, e.About} {
		b = append(binary.AppendUvarint(b, uint64(len(s))), s...)
	}
	return append(binary.AppendUvarint(b, uint64(len(e.Data))), e.Data...)
}

var errFrame = errors.New("an event is cut short")

// appendFrames appends the events in b. Their data points into it.
func appendFrames(events []streams.Event, b []byte) ([]streams.Event, error) {
	var e streams.Event
	for len(b) > 0 {
		for _, number := range [...]*int{&e.Partition, &e.Version, &e.Weight} {
			n, size := binary.Uvarint(b)
			if size <= 0 {
				return nil, errFrame
			}
			*number, b = int(n), b[size:]
		}
		var fields [4][]byte
		for i := range fields {
			n, size := binary.Uvarint(b)
			if size <= 0 || n > uint64(len(b)-size) {
				return nil, errFrame
			}
			fields[i], b = b[size:size+int(n)], b[size+int(n):]
		}
		for i, text := range [...]*string{&e.Subject, &e.Type, &e.About} {
			if *text != string(fields[i]) { // most repeat the last event's
				*text = string(fields[i])
			}
		}
		e.Data = fields[3]
		events = append(events, e)
	}
	return events, nil
}
