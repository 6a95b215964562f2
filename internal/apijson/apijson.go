// Package apijson says how the REST API, its client and the command line write JSON.
package apijson

import (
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
