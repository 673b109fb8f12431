// Package tokens holds the API's bearer tokens, as hashes.
package tokens

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/vulnstream/vulnstream/pipeline/postgres"
	"github.com/vulnstream/vulnstream/projections/column"
	"github.com/vulnstream/vulnstream/schema/scan"
	"github.com/vulnstream/vulnstream/schema/text"
)

// Scope is something that a token allows. None implies another.
type Scope string

// The scopes.
const (
	Read    Scope = "read"
	Ingest  Scope = "ingest"
	Operate Scope = "operate"
	// Scan works on a tenant's scans, findings, policy and webhooks, and ScanFeed reads its feed.
	Scan     Scope = "scan"
	ScanFeed Scope = "scan-feed"
)

// OfTenant reports whether only a tenant's token can have the scope.
func (s Scope) OfTenant() bool { return s == Scan || s == ScanFeed }

// Token is all that is kept of a token, but for its hash.
type Token struct {
	ID string `json:"id"`
	// Name says who holds it, and is its ID unless one was given. A token that
	// replaces another takes its name, and with it what that name owns.
	Name   string  `json:"name"`
	Scopes []Scope `json:"scopes"`
	// Tenant is set for a token that is kept in the tenants' database.
	Tenant  scan.Tenant `json:"tenant,omitempty"`
	Created time.Time   `json:"createdAt"`
	Expires time.Time   `json:"expiresAt,omitzero"`
	Revoked time.Time   `json:"revokedAt,omitzero"`
}

// Allows reports whether the token has a scope.
func (t Token) Allows(scope Scope) bool { return slices.Contains(t.Scopes, scope) }

// Issued is a new token with its secret, which cannot be had again.
type Issued struct {
	Token
	Secret string `json:"token"`
}

// ErrUnknown means that a secret is no token's, or that its token has ended.
var ErrUnknown = errors.New("the token is unknown, revoked or expired")

const (
	prefix       = "vst_"
	tenantPrefix = "vstt_"
	maxNameBytes = 64
	columns      = `id, name, scopes, coalesce(tenant, ''), created_at, expires_at, revoked_at`
)

func scanToken(row pgx.CollectableRow) (t Token, err error) {
	err = row.Scan(&t.ID, &t.Name, &t.Scopes, &t.Tenant, (*column.Time)(&t.Created), (*column.Time)(&t.Expires), (*column.Time)(&t.Revoked))
	return t, err
}

// A secret has 130 random bits, so its hash needs neither salt nor stretching.
func hash(secret string) []byte {
	sum := sha256.Sum256([]byte(secret))
	return sum[:]
}

// IsTenants reports whether a secret is to be looked for in the tenants' database.
func IsTenants(secret string) bool { return strings.HasPrefix(secret, tenantPrefix) }

// CheckScopes returns an error unless a token of the tenant, or of none, can have the scopes.
func CheckScopes(tenant scan.Tenant, scopes []Scope) error {
	for _, s := range scopes {
		if tenant == "" && s.OfTenant() {
			return fmt.Errorf("the %s scope needs --tenant", s)
		} else if tenant != "" && !s.OfTenant() && s != Read {
			return fmt.Errorf("a tenant's token cannot have the %s scope, which reaches every tenant's findings", s)
		}
	}
	return nil
}

// Create makes a token of the hub's. With a lifetime of zero it lasts until it is revoked.
func Create(ctx context.Context, db postgres.DB, name string, scopes []Scope, lifetime time.Duration) (Issued, error) {
	return CreateFor(ctx, db, "", name, scopes, lifetime)
}

// CreateFor is Create for a tenant, in the tenants' database.
func CreateFor(ctx context.Context, db postgres.DB, tenant scan.Tenant, name string, scopes []Scope, lifetime time.Duration) (issued Issued, err error) {
	if err := CheckScopes(tenant, scopes); err != nil {
		return issued, err
	}
	if len(name) > maxNameBytes || !text.Plain(name) {
		return issued, fmt.Errorf("a token's name must be plain text of at most %d bytes", maxNameBytes)
	}
	id := strings.ToLower(rand.Text()[:8])
	if issued.Secret = id + "_" + rand.Text(); tenant == "" {
		issued.Secret = prefix + issued.Secret
	} else {
		issued.Secret = tenantPrefix + issued.Secret
	}
	rows, _ := db.Query(ctx, `
		INSERT INTO tokens (id, hash, name, scopes, expires_at, tenant)
		VALUES ($1, $2, coalesce(nullif($3, ''), $1), $4, now() + nullif($5::interval, '0'), nullif($6, '')) RETURNING `+columns,
		id, hash(issued.Secret), name, slices.Compact(slices.Sorted(slices.Values(scopes))), lifetime, tenant)
	issued.Token, err = pgx.CollectExactlyOneRow(rows, scanToken)
	return issued, err
}

// Check returns the token that has the secret, or ErrUnknown.
func Check(ctx context.Context, db postgres.DB, secret string) (Token, error) {
	rows, _ := db.Query(ctx, `
		SELECT `+columns+` FROM tokens WHERE hash = $1 AND revoked_at IS NULL AND (expires_at IS NULL OR expires_at > now())`, hash(secret))
	token, err := pgx.CollectExactlyOneRow(rows, scanToken)
	if errors.Is(err, pgx.ErrNoRows) {
		err = ErrUnknown
	}
	return token, err
}

// List returns every token that was ever made, oldest first.
func List(ctx context.Context, db postgres.DB) ([]Token, error) {
	return postgres.Select(ctx, db, scanToken, `SELECT `+columns+` FROM tokens ORDER BY created_at, id`)
}

// Revoke ends the tokens that have the given id, name or secret, and returns them.
func Revoke(ctx context.Context, db postgres.DB, which string) ([]Token, error) {
	return postgres.Select(ctx, db, scanToken, `
		UPDATE tokens SET revoked_at = coalesce(revoked_at, now()) WHERE $1 IN (id, name) OR hash = $2 RETURNING `+columns,
		text.Escape(which), hash(which))
}
