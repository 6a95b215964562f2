package credential

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/url"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"a2aregistry/store"
)

// deviceStep is RFC 8628's default interval, and what each slow_down adds to it.
const deviceStep = 5 * time.Second

func (v *Vault) beginDevice(ctx context.Context, e *entry) (*SignIn, error) {
	if err := v.checkURL(e, "device authorization", e.DeviceURL); err != nil {
		return nil, err
	}
	var options []oauth2.AuthCodeOption
	if e.secrets.Value != "" {
		options = append(options, oauth2.SetAuthURLParam("client_secret", e.secrets.Value))
	}
	device, err := e.oauthConfig().DeviceAuth(e.oauthContext(ctx), options...)
	if err != nil {
		return nil, invalid("%s gave no device code: %s", e.DeviceURL, explain(err))
	}
	link := cmp.Or(device.VerificationURIComplete, device.VerificationURI)
	if err := v.checkURL(e, "verification", link); err != nil {
		return nil, err
	}
	interval := min(max(device.Interval, 0), int64(signInWindow/time.Second))
	e.secrets.SignIn = &pendingSignIn{
		Expires: cmp.Or(device.Expiry, time.Now().Add(signInWindow)), DeviceCode: device.DeviceCode,
		Interval: cmp.Or(time.Duration(interval)*time.Second, deviceStep),
	}
	return &SignIn{URL: link, UserCode: device.UserCode, ExpiresAt: e.secrets.SignIn.Expires}, nil
}

// nextPoll is when the OAuth server may next be asked for a device's token.
func (p *pendingSignIn) nextPoll() store.Millis {
	if p == nil || p.DeviceCode == "" {
		return 0
	}
	return store.At(time.Now().Add(p.Interval))
}

// pollDevice asks for the token once, if that is due. The lease on renewal keeps
// the pace, which so holds across calls and replicas.
func (v *Vault) pollDevice(ctx context.Context, known *entry) error {
	row, err := v.db.Read(ctx).Credential(known.Name)
	if errors.Is(err, store.ErrNotFound) || err == nil && row.Version != known.version {
		return v.Sync(ctx)
	}
	if err != nil || row.RenewingUntil >= store.Now() {
		return err
	}
	e, err := v.open(row)
	if err != nil {
		return err
	}
	if claimed, err := v.claimRenewal(ctx, row); err != nil || !claimed {
		return err
	}
	ctx = context.WithoutCancel(ctx) // the token is handed out only once
	pending := e.secrets.SignIn
	// The server took the secret this way for the device code. Left to guess, oauth2
	// repeats each pending poll at once in another way, and is told to slow down.
	token, err := (&clientcredentials.Config{
		ClientID: e.ClientID, ClientSecret: e.secrets.Value, TokenURL: e.TokenURL, AuthStyle: oauth2.AuthStyleInParams,
		EndpointParams: url.Values{"grant_type": {"urn:ietf:params:oauth:grant-type:device_code"}, "device_code": {pending.DeviceCode}},
	}).Token(e.oauthContext(ctx))
	if err == nil {
		return v.finishSignIn(ctx, row, e, token)
	}
	refusal, refused := errors.AsType[*oauth2.RetrieveError](err)
	failure, failed := errors.AsType[net.Error](err)
	switch {
	case refused && refusal.ErrorCode == "authorization_pending":
		err = nil
	case refused && refusal.ErrorCode == "slow_down", failed && failure.Timeout():
		pending.Interval, err = pending.Interval+deviceStep, nil
	default:
		err = noToken(err)
	}
	row.RenewingUntil = pending.nextPoll()
	if err := v.seal(&row, e.secrets); err != nil {
		return err
	}
	return errors.Join(err, v.db.Write(ctx, func(q store.Queries) error { return q.FinishRenewal(row) }))
}
