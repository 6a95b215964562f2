package rest

import (
	"errors"
	"io"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"a2aregistry/internal/apijson"
)

var errNUL = errors.New("text may not hold the NUL character")

// jsonFormat reads strictly: a repeated name or broken UTF-8 is refused.
func jsonFormat() huma.Format {
	write := apijson.Options()
	read := json.JoinOptions(json.MatchCaseInsensitiveNames(true), json.WithUnmarshalers(json.JoinUnmarshalers(json.UnmarshalFromFunc(readString), apijson.WholeNumbers())))
	return huma.Format{
		Marshal: func(w io.Writer, value any) error {
			return json.MarshalEncode(jsontext.NewEncoder(w, write), value)
		},
		Unmarshal: func(data []byte, value any) error {
			// huma first reads the body untyped, raw payloads and all, to validate it.
			if _, untyped := value.(*any); untyped {
				return json.Unmarshal(data, value)
			}
			return json.Unmarshal(data, value, read)
		},
	}
}

// readString refuses NUL, which PostgreSQL cannot store as text.
func readString(decoder *jsontext.Decoder, text *string) error {
	if decoder.PeekKind() != '"' {
		return errors.ErrUnsupported // leaves the value to the default
	}
	token, err := decoder.ReadToken()
	if err != nil {
		return err
	}
	if *text = token.String(); strings.ContainsRune(*text, 0) {
		return errNUL
	}
	return nil
}
