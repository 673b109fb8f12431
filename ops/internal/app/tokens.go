package app

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/vulnstream/vulnstream/projections/tenants"
	"github.com/vulnstream/vulnstream/projections/tokens"
	"github.com/vulnstream/vulnstream/schema/scan"
)

// CreateToken makes a token in the hub's database or, for a tenant, in the tenants'.
func (h *Hub) CreateToken(ctx context.Context, tenant scan.Tenant, name string, scopes []tokens.Scope, lifetime time.Duration) (none tokens.Issued, err error) {
	if tenant == "" {
		if err := h.Open(ctx); err != nil {
			return none, err
		}
		return tokens.Create(ctx, h.Pool, name, scopes, lifetime)
	}
	if err := h.OpenScans(ctx); err != nil {
		return none, err
	}
	if err := tenants.Ensure(ctx, h.Scans, tenant); err != nil {
		return none, err
	}
	return tokens.CreateFor(ctx, h.Scans, tenant, name, scopes, lifetime)
}

// eachTokenStore gathers what do returns from the hub's database, and from the tenants' if there is one.
func (h *Hub) eachTokenStore(ctx context.Context, do func(*pgxpool.Pool) ([]tokens.Token, error)) ([]tokens.Token, error) {
	if err := h.Open(ctx); err != nil {
		return nil, err
	}
	own, err := do(h.Pool)
	if err != nil || !h.HasScans() {
		return own, err
	}
	if err := h.OpenScans(ctx); err != nil {
		return nil, err
	}
	ofTenants, err := do(h.Scans)
	return append(own, ofTenants...), err
}

// Tokens returns the hub's tokens, and then the tenants'.
func (h *Hub) Tokens(ctx context.Context) ([]tokens.Token, error) {
	return h.eachTokenStore(ctx, func(db *pgxpool.Pool) ([]tokens.Token, error) { return tokens.List(ctx, db) })
}

// RevokeTokens ends those that have the given id, name or secret, and returns them.
// It refuses a name that several tenants use, or a tenant and the hub.
func (h *Hub) RevokeTokens(ctx context.Context, which string) ([]tokens.Token, error) {
	all, err := h.Tokens(ctx)
	if err != nil {
		return nil, err
	}
	owners := map[scan.Tenant]bool{}
	for _, t := range all {
		if t.Name == which && t.ID != which && t.Revoked.IsZero() {
			owners[t.Tenant] = true
		}
	}
	if len(owners) > 1 {
		return nil, errors.New("tokens of different tenants have that name, so give an id; see token list")
	}
	revoked, err := h.eachTokenStore(ctx, func(db *pgxpool.Pool) ([]tokens.Token, error) { return tokens.Revoke(ctx, db, which) })
	if err == nil && len(revoked) == 0 {
		err = errors.New("no token has that id, name or secret; see token list")
	}
	return revoked, err
}
