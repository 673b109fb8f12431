package webhook

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"syscall"
	"time"

	"github.com/vulnstream/vulnstream/projections/webhooks"
)

// maxAnswerBytes bounds an answer's headers, and what is read of its body.
const maxAnswerBytes = 32 << 10

// sender makes the requests. It has transports and no client, so it follows no redirect, and they know of no proxy.
type sender struct {
	allowed AllowList
	timeout time.Duration
	// They are apart so that no connection to a private address is ever reused for a wildcard.
	named, public *http.Transport
}

func newSender(allowed AllowList, timeout time.Duration) sender {
	transport := func(d net.Dialer) *http.Transport {
		d.Timeout = timeout
		return &http.Transport{
			DialContext: d.DialContext, TLSHandshakeTimeout: timeout, DisableCompression: true, MaxResponseHeaderBytes: maxAnswerBytes,
			MaxIdleConns: 1024, MaxIdleConnsPerHost: 256, IdleConnTimeout: time.Minute,
		}
	}
	return sender{allowed, timeout, transport(net.Dialer{}), transport(net.Dialer{Control: refuseUnlessPublic})}
}

func (s sender) close() {
	s.named.CloseIdleConnections()
	s.public.CloseIdleConnections()
}

// send makes one try, and returns nil only if the answer was a 2xx.
func (s sender) send(ctx context.Context, to webhooks.Hook, m message) error {
	onlyPublic, err := s.allowed.check(to.URL)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, to.URL, bytes.NewReader(m.body))
	if err != nil {
		return err
	}
	request.Header = m.headers(to.Secret, time.Now())
	request.Header["Idempotency-Key"] = nil // not sent: it lets the transport go past a connection that the target had closed
	transport := s.named
	if onlyPublic {
		transport = s.public
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, maxAnswerBytes) // only so that the connection can be used again
	if response.StatusCode/100 != 2 {
		return statusError(response.StatusCode)
	}
	return nil
}

type statusError int

func (status statusError) Error() string {
	answer := strings.TrimSpace(fmt.Sprintf("it answered %d %s", int(status), http.StatusText(int(status))))
	if status/100 == 3 {
		answer += ", and no redirect is followed"
	}
	return answer
}

// reason words a failure for the tenant. The error's own words may quote what the target sent, or name the hub's network.
func (s sender) reason(err error) string {
	if status, ok := errors.AsType[statusError](err); ok {
		return status.Error()
	}
	_, unresolved := errors.AsType[*net.DNSError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	network, _ := errors.AsType[net.Error](err)
	switch {
	case errors.Is(err, ErrNotAllowed), errors.Is(err, ErrBadURL):
		return ErrNotAllowed.Error()
	case errors.Is(err, errNotPublic):
		return errNotPublic.Error()
	case unresolved:
		return "its name could not be resolved"
	case untrusted:
		return "its TLS certificate is not trusted"
	case errors.Is(err, syscall.ECONNREFUSED):
		return "it refused the connection"
	case network != nil && network.Timeout():
		return fmt.Sprintf("it did not answer within %s", s.timeout)
	}
	return "the connection failed, or the answer was not valid HTTP"
}
