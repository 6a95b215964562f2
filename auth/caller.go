// Package auth says who is calling, for HTTP and gRPC alike.
package auth

import "context"

// Role is what a caller may do.
type Role string

// An admin may do all that a caller may, and run the registry.
const (
	RoleAdmin  Role = "admin"
	RoleCaller Role = "caller"
)

// Public is the caller id of a visitor who has not signed in, where the operator
// admits those. No token can have this name.
const Public = "(public)"

// Caller is a lasting identity, which outlives any one token.
type Caller struct {
	// ID is a token's name, or an OpenID Connect issuer and subject. Tasks
	// belong to it, and policy rules and audit entries name it.
	ID     string   `json:"id"`
	Role   Role     `json:"role"`
	Groups []string `json:"groups,omitempty"`
}

// IsAdmin reports whether the caller may run the registry.
func (c Caller) IsAdmin() bool { return c.Role == RoleAdmin }

type callerKey struct{}

// WithCaller attaches an authenticated caller to a request's context.
func WithCaller(ctx context.Context, caller Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, caller)
}

// CallerFrom returns the caller that [WithCaller] attached.
func CallerFrom(ctx context.Context) (Caller, bool) {
	caller, ok := ctx.Value(callerKey{}).(Caller)
	return caller, ok
}
