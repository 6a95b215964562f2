package crawler

import (
	"bytes"
	"context"
	"crypto"
	_ "crypto/sha512" // for integrityHolds
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"a2aregistry/card"
	"a2aregistry/internal/outbound"
	"a2aregistry/schema"
)

// maxLinkedBytes bounds what linked schemas add to one card, whose every skill
// could otherwise repeat the same large one.
const maxLinkedBytes = 4 << 20

// errJournaled stands for a failed fetch, which has its own row in the journal.
var errJournaled = errors.New("it could not be fetched")

// bundleSchemas puts the schemas that a card's skills link to into the skills.
// One that cannot be had stays a link, and the journal says why.
func (f *fetcher) bundleSchemas(ctx context.Context, agent *card.Card, cardURL string, from *document) {
	location := *from.location
	location.Fragment = ""
	digests := map[string]string{}
	for link, digest := range agent.SchemaDigests {
		if u, err := canonicalURL(&location, link); err == nil {
			digests[u.String()] = digest
		}
	}
	room := maxLinkedBytes
	fetch := func(link string) ([]byte, error) {
		u, err := canonicalURL(nil, link)
		if err != nil {
			return nil, err
		}
		doc, failure := f.fetchSchema(ctx, u, cardURL, from.reach)
		switch {
		case failure != nil && failure.Outcome == Skipped:
			return nil, failure
		case failure != nil:
			return nil, errJournaled
		case doc.login != "" && doc.login != from.login:
			failure = fail(LoginNeeded, cardURL, "its schema "+link+" is behind a login that the card is not")
		case !integrityHolds(digests[u.String()], doc.body):
			failure = fail(Unreadable, cardURL, "its schema "+link+" does not match the digest in the card")
		case len(doc.body) > room:
			failure = fail(Outcome(outbound.TooLarge), cardURL, fmt.Sprintf("its linked schemas are over the limit of %d MiB", maxLinkedBytes>>20))
		default:
			room -= len(doc.body)
			return doc.body, nil
		}
		return nil, f.journal.failed(KindSchema, failure)
	}
	for i := range agent.Skills {
		for _, raw := range []*json.RawMessage{&agent.Skills[i].InputSchema, &agent.Skills[i].OutputSchema} {
			if len(*raw) == 0 {
				continue
			}
			var warnings []string
			*raw, warnings = schema.Bundle(*raw, location.String(), fetch)
			for _, warning := range warnings {
				if !strings.HasSuffix(warning, errJournaled.Error()) {
					_ = f.journal.failed(KindSchema, fail(Unreadable, cardURL, "skill "+agent.Skills[i].ID+": "+warning))
				}
			}
		}
	}
}

func (f *fetcher) fetchSchema(ctx context.Context, link *url.URL, cardURL string, reach outbound.Reach) (*document, *Failure) {
	// A card must not be able to read with another origin's credential.
	publisher, err := url.Parse(cardURL)
	foreign := err != nil || outbound.Origin(publisher) != outbound.Origin(link)
	r := request{fetchKey: fetchKey{KindSchema, link.String()}, reach: reach, anonymous: foreign}
	return f.fetchShared(ctx, r, func(doc *document) error {
		if !bytes.HasPrefix(bytes.TrimLeft(doc.body, "\uFEFF \t\r\n"), []byte("{")) {
			return errors.New("it is not a JSON Schema: it is not a JSON object")
		}
		return nil
	})
}

// integrityHolds checks a body against a Subresource Integrity value, by the
// strongest algorithm that the value uses. The empty value holds for any body.
func integrityHolds(integrity string, body []byte) bool {
	for _, algorithm := range []struct {
		prefix string
		hash   crypto.Hash
	}{{"sha512-", crypto.SHA512}, {"sha384-", crypto.SHA384}, {"sha256-", crypto.SHA256}} {
		if strings.Contains(integrity, algorithm.prefix) {
			hash := algorithm.hash.New()
			hash.Write(body)
			return strings.Contains(integrity, algorithm.prefix+base64.RawStdEncoding.EncodeToString(hash.Sum(nil)))
		}
	}
	return integrity == ""
}
