package main

import (
	"context"
	"crypto"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"net/http"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acrypto"
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"a2aregistry/bench/corpus"
	"a2aregistry/verify"
)

func verified(card []byte, keys verify.KeySet) error {
	if result := verify.Card(card, keys); result.Verdict != verify.Verified {
		return errors.New(result.Reason)
	}
	return nil
}

// signedCards returns a key, and a function that gives its cards in turn. Each
// keeps only the signature that the Go SDK can check, so both sides check one.
func signedCards(s settings) (*verify.Signer, func() []byte) {
	signer, cards, turn := must(verify.GenerateSigner()), make([][]byte, s.agents), 0
	for i := range cards {
		signed := must(signer.Sign(corpus.Card("agent", "https://agent.example/rpc", false, corpus.Skills(s.seed, i, s.skills)), ""))
		cards[i] = must(sjson.SetRawBytes(signed, "signatures", []byte("["+gjson.GetBytes(signed, "signatures.0").Raw+"]")))
	}
	return signer, func() []byte {
		turn++
		return cards[turn%len(cards)]
	}
}

func ourVerifier(s settings) http.Handler {
	signer, next := signedCards(s)
	return inProcess(func(string) { check(verified(next(), signer.KeySet())) })
}

func sdkVerifier(s settings) http.Handler {
	signer, next := signedCards(s)
	block, _ := pem.Decode(signer.PEM())
	key := must(x509.ParsePKCS8PrivateKey(block.Bytes)).(crypto.Signer).Public()
	verifier := a2acrypto.NewVerifier(a2acrypto.VerifierConfig{
		KeyResolver: a2acrypto.KeyResolverFunc(func(context.Context, string) (crypto.PublicKey, error) { return key, nil }),
	})
	return inProcess(func(string) {
		card := next()
		var signature a2a.AgentCardSignature
		check(json.Unmarshal([]byte(gjson.GetBytes(card, "signatures.0").Raw), &signature))
		check(verifier.Verify(context.Background(), card, &signature))
	})
}
