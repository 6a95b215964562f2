// Package proxycard makes the cards that the registry serves: its own, and one
// for each agent that points at the proxy. Their signature vouches for the
// proxy's address, not for the publisher.
package proxycard

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"sync"

	"a2aregistry/auth"
	"a2aregistry/card"
	"a2aregistry/catalog"
	"a2aregistry/internal/seal"
	"a2aregistry/store"
	"a2aregistry/verify"
	"a2aregistry/wire"
)

// KeySetting names the setting that holds the signing key, and is the label
// under which it is sealed. Replicas share it through the database.
const KeySetting = "card-signing-key"

// cacheBytes holds a few thousand ordinary signed cards.
const cacheBytes = 16 << 20

// Catalog says which agents a caller may see.
type Catalog interface {
	Agent(caller auth.Caller, id string) (*catalog.Agent, error)
}

// Config is what New needs.
type Config struct {
	DB      *store.DB
	Box     *seal.Box
	Catalog Catalog
	// PublicURL is where callers reach the registry.
	PublicURL string
	// Version is the registry's own.
	Version string
}

// Cards makes and signs cards. It is safe for concurrent use.
type Cards struct {
	catalog     Catalog
	signer      *verify.Signer
	keys        []byte
	publicURL   string
	grpcAddress string
	version     string

	mu     sync.Mutex
	signed map[[sha256.Size]byte][]byte // by the hash of the unsigned card
	size   int
}

// New loads the signing key, or makes it if this is the first start.
func New(ctx context.Context, config Config) (*Cards, error) {
	public, err := url.Parse(config.PublicURL)
	if err != nil || public.Hostname() == "" {
		return nil, fmt.Errorf("the public URL %q is not a URL such as https://registry.example.com", config.PublicURL)
	}
	signer, err := loadSigner(ctx, config.DB, config.Box)
	if err != nil {
		return nil, fmt.Errorf("load the key that signs cards: %w", err)
	}
	port := cmp.Or(public.Port(), map[string]string{"http": "80"}[public.Scheme], "443")
	return &Cards{
		catalog:     config.Catalog,
		signer:      signer,
		keys:        signer.KeySet().JSON(),
		publicURL:   strings.TrimRight(config.PublicURL, "/"),
		grpcAddress: net.JoinHostPort(public.Hostname(), port),
		version:     config.Version,
		signed:      map[[sha256.Size]byte][]byte{},
	}, nil
}

func loadSigner(ctx context.Context, db *store.DB, box *seal.Box) (*verify.Signer, error) {
	fresh, err := verify.GenerateSigner()
	if err != nil {
		return nil, err
	}
	var sealed []byte
	err = db.Write(ctx, func(q store.Queries) (err error) {
		sealed, err = q.InitSetting(KeySetting, box.Seal(fresh.PEM(), KeySetting))
		return err
	})
	if err != nil {
		return nil, err
	}
	pem, err := box.Open(sealed, KeySetting)
	if err != nil {
		return nil, err
	}
	return verify.ParseSigner(pem)
}

// Keys returns the JSON Web Key Set that verifies the cards.
func (c *Cards) Keys() []byte { return c.keys }

// Card returns an agent's proxy card as the caller in ctx may see it, or for ""
// the registry's own. For any version but 1.0 it is a 0.3 card and a 1.0 card
// in one, since clients of both ask without stating a version.
func (c *Cards) Card(ctx context.Context, agentID string, version wire.Version) ([]byte, error) {
	doc := c.own()
	if agentID != "" {
		agent, err := c.visible(ctx, agentID)
		if err != nil {
			return nil, err
		}
		doc = describe(agent)
	}
	c.address(doc, agentID)
	if version != wire.V1 {
		doc.addLegacy()
	}
	unsigned, err := json.Marshal(doc)
	// Linked schemas, once filled in, can outgrow what any reader accepts.
	if len(unsigned) > card.MaxBytes/2 {
		doc.dropSchemas()
		unsigned, err = json.Marshal(doc)
	}
	if err != nil {
		return nil, fmt.Errorf("write the card of %q: %w", agentID, err)
	}
	return c.sign(unsigned)
}

func (c *Cards) visible(ctx context.Context, agentID string) (*catalog.Agent, error) {
	caller, ok := auth.CallerFrom(ctx)
	if !ok {
		return nil, wire.Errorf(wire.Unauthenticated, "an agent's card needs a token; send Authorization: Bearer TOKEN")
	}
	agent, err := c.catalog.Agent(caller, agentID)
	if errors.Is(err, catalog.ErrNotFound) {
		return nil, wire.Errorf(wire.NotFound, "there is no agent %.100q; /v1/search finds the ones that you may call", agentID)
	}
	return agent, err
}

// sign keeps what it signs. Signatures differ each time, so without this a
// card would never match its ETag.
func (c *Cards) sign(unsigned []byte) ([]byte, error) {
	key := sha256.Sum256(unsigned)
	c.mu.Lock()
	signed, ok := c.signed[key]
	c.mu.Unlock()
	if ok {
		return signed, nil
	}
	signed, err := c.signer.Sign(unsigned, c.publicURL+"/.well-known/jwks.json")
	if err != nil {
		return nil, fmt.Errorf("sign a proxy card: %w", err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.size += len(signed); c.size > cacheBytes {
		clear(c.signed)
		c.size = len(signed)
	}
	c.signed[key] = signed
	return signed, nil
}
