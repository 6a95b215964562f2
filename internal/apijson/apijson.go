// Package apijson says how the REST API, its client and the command line write
// JSON, and what the doors accept beyond the defaults.
package apijson

import (
	"errors"
	"math"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

// Options writes as encoding/json does, except that a list or map is never null
// and nothing is escaped for HTML.
func Options() json.Options {
	return json.JoinOptions(jsonv1.DefaultOptionsV1(),
		json.FormatNilSliceAsNull(false), json.FormatNilMapAsNull(false), jsontext.EscapeForHTML(false))
}

var errNotWhole = errors.New("it must be a whole number")

// WholeNumbers reads 5.0 and 1e3 into an int, since JSON Schema calls them integers.
func WholeNumbers() *json.Unmarshalers {
	return json.UnmarshalFromFunc(func(decoder *jsontext.Decoder, number *int) error {
		if decoder.PeekKind() != '0' {
			return errors.ErrUnsupported // leaves the value to the default
		}
		value, err := decoder.ReadValue()
		if err != nil || json.Unmarshal(value, number) == nil {
			return err
		}
		var float float64
		if json.Unmarshal(value, &float) != nil || float != math.Trunc(float) || float < math.MinInt || float >= math.MaxInt {
			return errNotWhole
		}
		*number = int(float)
		return nil
	})
}
