package rest

import (
	"context"
	"net/http"
	"slices"
	"time"

	"a2aregistry/auth"
)

// NewToken is a token at the one moment when its secret is known.
type NewToken struct {
	auth.Token
	Secret string `json:"token" doc:"Send it as Authorization: Bearer TOKEN. It is not shown again."`
}

// TokenList is a list of tokens, without their secrets.
type TokenList struct {
	Tokens []auth.Token `json:"tokens"`
}

// Tokens registers the routes that manage tokens.
func Tokens(api *API, tokens *auth.Tokens) {
	const tag = "Tokens"

	handle(api, route{
		ID: "createToken", Method: http.MethodPost, Path: "/v1/tokens", Tag: tag, Admin: true,
		Summary: "Make a token", Status: http.StatusCreated,
		Errors: statuses{{auth.ErrInvalid, http.StatusUnprocessableEntity}},
	}, func(ctx context.Context, caller auth.Caller, in *struct{ Body auth.Grant }) (NewToken, error) {
		token, secret, err := tokens.Create(ctx, caller.ID, in.Body)
		return NewToken{token, secret}, err
	})

	type listInput struct {
		All bool `query:"all" doc:"Include expired and revoked tokens."`
	}
	handle(api, route{
		ID: "listTokens", Method: http.MethodGet, Path: "/v1/tokens", Tag: tag, Admin: true,
		Summary: "List tokens",
	}, func(ctx context.Context, _ auth.Caller, in *listInput) (TokenList, error) {
		list, err := tokens.List(ctx)
		now := time.Now()
		return TokenList{slices.DeleteFunc(list, func(t auth.Token) bool { return !in.All && !t.Valid(now) })}, err
	})

	type revokeInput struct {
		ID     string `path:"id" doc:"A token's id, or a name to revoke every token of."`
		Reason string `query:"reason" maxLength:"1000" doc:"For the audit log."`
	}
	handle(api, route{
		ID: "revokeToken", Method: http.MethodDelete, Path: "/v1/tokens/{id}", Tag: tag, Admin: true,
		Summary: "Revoke a token", Description: "The caller's tasks stay, and a new token of the same name reaches them.",
		Errors: statuses{{auth.ErrNoSuchToken, http.StatusNotFound}, {auth.ErrLastAdmin, http.StatusConflict}},
	}, func(ctx context.Context, caller auth.Caller, in *revokeInput) (TokenList, error) {
		revoked, err := tokens.Revoke(ctx, caller.ID, in.ID, in.Reason)
		return TokenList{revoked}, err
	})

	handle(api, route{
		ID: "whoAmI", Method: http.MethodGet, Path: "/v1/me", Tag: tag,
		Summary: "Show who the token signs in as",
	}, func(_ context.Context, caller auth.Caller, _ *none) (auth.Caller, error) {
		return caller, nil
	})
}
