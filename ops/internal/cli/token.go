package cli

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/vulnstream/vulnstream/ops/internal/report"
	"github.com/vulnstream/vulnstream/projections/tokens"
	"github.com/vulnstream/vulnstream/schema/scan"
)

type tokenCommand struct {
	Create tokenCreateCommand `cmd:"" help:"Make a token, and print it once."`
	List   tokenListCommand   `cmd:"" help:"List the tokens, without their secrets."`
	Revoke tokenRevokeCommand `cmd:"" help:"End a token at once."`
}

type tokenCreateCommand struct {
	Scope    []tokens.Scope `required:"" enum:"read,ingest,operate,scan,scan-feed" help:"What it allows: ${enum}. Repeatable."`
	Tenant   *string        `help:"The team whose scans it reaches, with the scopes scan and scan-feed."`
	Name     string         `help:"Who holds it."`
	Lifetime time.Duration  `help:"How long it lasts, such as 720h (default: until it is revoked)."`
}

func (c tokenCreateCommand) Run(ctx context.Context, s *session) (err error) {
	if c.Lifetime < 0 {
		return errors.New("--lifetime must not be negative")
	}
	var tenant scan.Tenant
	if c.Tenant != nil {
		if tenant, err = scan.ParseTenant(*c.Tenant); err != nil {
			return err
		}
	}
	if err := tokens.CheckScopes(tenant, c.Scope); err != nil {
		return err
	}
	issued, err := s.hub.CreateToken(ctx, tenant, c.Name, c.Scope, c.Lifetime)
	if err != nil {
		return err
	}
	return emit(s, issued, func(p *report.Page, issued tokens.Issued) { p.Row(issued.Secret) })
}

type tokenListCommand struct{}

func (tokenListCommand) Run(ctx context.Context, s *session) error {
	all, err := s.hub.Tokens(ctx)
	if err != nil {
		return err
	}
	return emit(s, report.TokenList{Tokens: all}, report.Tokens)
}

type tokenRevokeCommand struct {
	Which string `arg:"" name:"token" help:"Its id, its secret, or a name, which ends every token of that name if one tenant has them all."`
}

func (c tokenRevokeCommand) Run(ctx context.Context, s *session) error {
	revoked, err := s.hub.RevokeTokens(ctx, strings.TrimSpace(c.Which))
	if err != nil {
		return err
	}
	return emit(s, report.TokenList{Tokens: revoked}, report.Tokens)
}
