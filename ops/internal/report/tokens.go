package report

import (
	"cmp"
	"strings"
	"time"

	"github.com/vulnstream/vulnstream/projections/tokens"
)

// TokenList is the answer of the commands that list and revoke tokens.
type TokenList struct {
	Tokens []tokens.Token `json:"tokens"`
}

// Tokens writes a line for each token.
func Tokens(p *Page, list TokenList) {
	if len(list.Tokens) == 0 {
		p.Row("There are no tokens.")
		return
	}
	p.Row("ID", "NAME", "TENANT", "SCOPES", "CREATED", "STATE")
	for _, t := range list.Tokens {
		state := "active"
		switch {
		case !t.Revoked.IsZero():
			state = "revoked " + moment(t.Revoked)
		case t.Expires.After(time.Now()):
			state = "expires " + moment(t.Expires)
		case !t.Expires.IsZero():
			state = "expired " + moment(t.Expires)
		}
		var scopes []string
		for _, scope := range t.Scopes {
			scopes = append(scopes, string(scope))
		}
		p.Row(t.ID, t.Name, cmp.Or(string(t.Tenant), "-"), strings.Join(scopes, ","), moment(t.Created), state)
	}
}
