package credential

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"

	"golang.org/x/oauth2"
	"golang.org/x/sync/singleflight"

	"a2aregistry/card"
	"a2aregistry/store"
)

// entry is a stored credential, opened. Only its token ever changes.
type entry struct {
	Info
	version     int64
	secrets     secrets
	certificate *tls.Certificate
	// oauthClient reaches the OAuth server.
	oauthClient *http.Client

	token atomic.Pointer[oauth2.Token]
	// rejected is the last token that an agent answered with 401.
	rejected atomic.Pointer[oauth2.Token]
	renewal  singleflight.Group
}

// label ties sealed secrets to their settings, so that whoever can write to the
// database still cannot point a secret at another origin.
func label(row store.Credential) string { return "credential " + row.Name + " " + row.Settings }

func (v *Vault) seal(row *store.Credential, content secrets) error {
	plain, err := json.Marshal(content)
	row.Sealed = v.box.Seal(plain, label(*row))
	return err
}

func (v *Vault) unseal(row store.Credential) (content secrets, err error) {
	plain, err := v.box.Open(row.Sealed, label(row))
	if err == nil {
		err = json.Unmarshal(plain, &content)
	}
	if err != nil {
		return content, fmt.Errorf("open the credential %s: %w", row.Name, err)
	}
	return content, nil
}

func (v *Vault) open(row store.Credential) (*entry, error) {
	content, err := v.unseal(row)
	if err != nil {
		return nil, err
	}
	info := Info{Name: row.Name, CreatedBy: row.CreatedBy, CreatedAt: row.CreatedAt.Time()}
	if err := json.Unmarshal([]byte(row.Settings), &info.Settings); err != nil {
		return nil, err
	}
	e, err := v.newEntry(info, content)
	if err != nil {
		return nil, err
	}
	e.version = row.Version
	return e, nil
}

func (v *Vault) newEntry(info Info, content secrets) (*entry, error) {
	e := &entry{Info: info, secrets: content}
	e.Ready = e.Kind != OAuth2 || e.Flow == card.ClientCredentials || content.Token != nil
	e.token.Store(content.Token)
	if e.Authorities != "" && !x509.NewCertPool().AppendCertsFromPEM([]byte(e.Authorities)) {
		return nil, invalid("the authorities hold no PEM certificate")
	}
	if e.Kind == MutualTLS {
		pair, err := tls.X509KeyPair([]byte(e.Certificate), []byte(content.Value))
		if err != nil {
			return nil, invalid("the certificate and key do not make a pair: %w", err)
		}
		e.certificate = &pair
	}
	if e.Kind == OAuth2 {
		e.oauthClient = v.oauthClient(e)
	}
	return e, nil
}

// tlsConfig returns the settings that the entries call for, or nil if the
// guard's own will do.
func (v *Vault) tlsConfig(entries ...*entry) *tls.Config {
	var certificates []tls.Certificate
	var authorities []string
	for _, e := range entries {
		if e.certificate != nil {
			certificates = append(certificates, *e.certificate)
		}
		if e.Authorities != "" {
			authorities = append(authorities, e.Authorities)
		}
	}
	if certificates == nil && authorities == nil {
		return nil
	}
	config := v.guard.TLSConfig()
	config.Certificates = certificates
	if authorities != nil {
		config.RootCAs = widen(config.RootCAs, strings.Join(authorities, "\n"))
	}
	return config
}

// widen adds to the usual authorities, since an agent and its OAuth server may
// not have the same one.
func widen(usual *x509.CertPool, authorities string) *x509.CertPool {
	var pool *x509.CertPool
	if usual != nil {
		pool = usual.Clone()
	} else if pool, _ = x509.SystemCertPool(); pool == nil {
		pool = x509.NewCertPool()
	}
	pool.AppendCertsFromPEM([]byte(authorities))
	return pool
}
