package webhook

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/vulnstream/vulnstream/schema/canonical"
	"github.com/vulnstream/vulnstream/streams"
)

// message is one event as a webhook is sent it.
type message struct {
	id   string
	body []byte
}

// messageOf leaves the epoch out of the id, and puts the time in. So an event keeps its id
// through a restore, and one that takes the sequence of an event which the restore undid gets another.
func messageOf(hook string, e streams.Event) message {
	id := canonical.Sum(fmt.Appendf(nil, "%s %d %d", hook, e.Position.Seq, e.Time.UnixMicro()))
	return message{id: "msg_" + id.Hex()[:32], body: canonical.Encode(e.Envelope())}
}

// headers are those of Standard Webhooks, for a try at that time.
func (m message) headers(secret []byte, now time.Time) http.Header {
	timestamp := strconv.FormatInt(now.Unix(), 10)
	mac := hmac.New(sha256.New, secret)
	mac.Write([]byte(m.id + "." + timestamp + "."))
	mac.Write(m.body)
	return http.Header{
		"Content-Type": {"application/json"}, "User-Agent": {"vulnstream"},
		"Webhook-Id": {m.id}, "Webhook-Timestamp": {timestamp}, "Webhook-Signature": {"v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))},
	}
}

func showSecret(secret []byte) string { return "whsec_" + base64.StdEncoding.EncodeToString(secret) }
