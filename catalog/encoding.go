package catalog

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"a2aregistry/card"
	"a2aregistry/store"
)

// model is a card as it is stored: already read, so that a start parses no
// dialect and checks no signature.
type model struct {
	Card *card.Card `json:"card"`
	// Extended counts the skills at the end that came from an extended card,
	// which was fetched with Credential.
	Extended   int    `json:"extended,omitzero"`
	Credential string `json:"credential,omitempty"`
	// Login is the credential without which the card itself cannot be fetched.
	Login string `json:"login,omitempty"`
}

func (m model) extendedSkills() []card.Skill { return m.Card.Skills[len(m.Card.Skills)-m.Extended:] }

// A schema inside a card is the publisher's, and may be sloppy JSON.
func encode(value any) ([]byte, error) {
	return json.Marshal(value, json.Deterministic(true), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

func decode(data []byte, into any) error {
	return json.Unmarshal(data, into, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

func fullDigest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// digest keeps 128 bits, which is enough to tell contents apart.
func digest(data []byte) string { return fullDigest(data)[:32] }

// decodeAgent reads a row. The card of known, which may be nil, is reused if
// it is still the current one.
func decodeAgent(row store.Agent, known *Agent) (*Agent, error) {
	a := &Agent{
		ID: row.ID, CardURL: row.CardURL, DomainID: row.DomainID, Domain: row.Domain,
		Settings: Settings{Blocking: row.Blocking}, CreatedAt: row.FoundAt.Time(), ChangedAt: row.ChangedAt.Time(),
		audited: summary{row.State, row.Awaits},
	}
	if err := decode(row.Record, &a.record); err != nil {
		return nil, fmt.Errorf("read agent %s: %w", row.ID, err)
	}
	if known != nil && known.Edition == a.record.Current.Copy {
		a.Card, a.extended, a.credential, a.login = known.Card, known.extended, known.credential, known.login
		return a, nil
	}
	var m model
	if err := decode(row.Model, &m); err != nil {
		return nil, fmt.Errorf("read the card of agent %s: %w", row.ID, err)
	}
	a.Card, a.extended, a.credential, a.login = m.Card, m.Extended, m.Credential, m.Login
	return a, nil
}
