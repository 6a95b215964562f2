package binding

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"net/http"
	"time"

	"a2aregistry/wire"
)

// cardLifetime is how long a client may keep a card. Calls are checked against
// the catalog whatever card the caller holds, so a stale one is harmless.
const cardLifetime = 5 * time.Minute

func (s *Server) serveCard(w http.ResponseWriter, r *http.Request, agent string) {
	// A client that states no version may be of either, and gets a card for
	// both. One that states a later version is shown what there is.
	version, err := askedVersion(r)
	if err != nil {
		version = wire.V1
	}
	card, err := s.cards.Card(r.Context(), agent, version)
	if err != nil {
		restFormat(r).writeError(w, s.public(r.Context(), err))
		return
	}
	audience := "public"
	w.Header().Set("Vary", "A2A-Version")
	if agent != "" {
		audience = "private"
		w.Header().Add("Vary", "Authorization")
	}
	serveDocument(w, r, "application/json", audience, card)
}

func serveDocument(w http.ResponseWriter, r *http.Request, contentType, audience string, document []byte) {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		restFormat(r).writeError(w, methodNotAllowed(w, "GET"))
		return
	}
	sum := sha256.Sum256(document)
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Cache-Control", fmt.Sprintf("%s, max-age=%.0f", audience, cardLifetime.Seconds()))
	w.Header().Set("ETag", fmt.Sprintf(`"%x"`, sum[:16]))
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(document))
}
