package hubclient

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
)

// Problem is the body of every error of the API, as in RFC 9457.
type Problem struct { //nolint:errname // the RFC's name, which the OpenAPI document shows
	Title  string `json:"title"`
	Status int    `json:"status"`
	// Code names the cause, where a client can act on more than the status.
	Code   Code   `json:"code,omitempty"`
	Detail string `json:"detail"`
	// Corpus is where to start again, for a position below the horizon.
	Corpus string `json:"corpus,omitempty"`
}

// Code is a cause that stays the same between versions.
type Code string

// The causes of a 503.
const (
	Unavailable  Code = "unavailable" // the hub's storage failed, or took too long
	Rebuilding   Code = "rebuilding"
	NotReady     Code = "not-ready" // nothing has been ingested yet
	Pending      Code = "pending"   // the answer waits on events that are in flight
	Busy         Code = "busy"
	IntakePaused Code = "intake-paused" // a budget or a disk is nearly full
)

// ScanFailed is the cause of a 422 whose attempt has been stored.
const ScanFailed Code = "scan-failed"

// Problemf returns a problem with the status's usual title.
func Problemf(status int, code Code, format string, args ...any) *Problem {
	return &Problem{Title: http.StatusText(status), Status: status, Code: code, Detail: fmt.Sprintf(format, args...)}
}

func (p *Problem) Error() string {
	return fmt.Sprintf("the hub answered %d: %s", p.Status, cmp.Or(p.Detail, p.Title))
}

// GetStatus returns the HTTP status.
func (p *Problem) GetStatus() int { return p.Status }

// ContentType returns the media type of a problem, whatever was asked for.
func (*Problem) ContentType(string) string { return "application/problem+json" }

// Is reports whether err is a problem with the code.
func Is(err error, code Code) bool {
	p, ok := errors.AsType[*Problem](err)
	return ok && p.Code == code
}
