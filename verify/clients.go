package verify

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"a2aregistry/internal/jsontree"
)

// clients are the payloads that each SDK rebuilds from a served card. They
// differ from what the SDKs sign, because a client converts the card first.
var clients = []struct {
	name string
	form form
}{
	{"Go", asServed},
	{"Python 1.x", form{rewrite: upgradeAsPython, shape: cardV1, prune: true, style: jsontree.JCS}},
	{"Python 1.1", form{rewrite: readAsPython11, shape: cardV1, prune: true, style: jsontree.Python}},
	{"Python 0.3", form{rewrite: readAsPython03, shape: cardV03, prune: true, style: jsontree.Python}},
	{"JavaScript, given the JSON", v1Pruned},
	{"JavaScript, through its resolver", form{rewrite: resolveAsJS, shape: cardV1, prune: true, style: jsontree.JCS}},
}

// Coverage is what one SDK's check of a card from Sign protects.
type Coverage struct {
	Client string `json:"client"`
	// Problem says why no signature could be made for this client.
	Problem   string   `json:"problem,omitempty"`
	Uncovered []string `json:"uncovered"`
}

// ClientCoverage tells, for each SDK that reads the card's dialect, what the
// signature that Sign makes for it has to leave out.
func ClientCoverage(raw []byte) ([]Coverage, error) {
	doc, err := decodeUnambiguous(raw)
	if err != nil {
		return nil, err
	}
	var coverage []Coverage
	for _, c := range clients {
		switch p, err := c.form.build(doc.Root.Without("signatures"), len(raw)); {
		case errors.Is(err, errOtherDialect):
		case err != nil:
			coverage = append(coverage, Coverage{Client: c.name, Problem: err.Error(), Uncovered: []string{}})
		default:
			coverage = append(coverage, Coverage{Client: c.name, Uncovered: p.uncovered()})
		}
	}
	return coverage, nil
}

// readAsPython11 holds numbers in protobuf, which makes every one a double.
func readAsPython11(content *node) *node {
	return respell(upgradeAsPython(content), func(_ string, value float64) string { return pythonFloat(value) })
}

func readAsPython03(content *node) *node {
	if content.Get("url") == nil {
		return nil
	}
	return respell(content, func(token string, value float64) string {
		if strings.ContainsAny(token, ".eE") {
			return pythonFloat(value)
		}
		return token
	})
}

func respell(n *node, spell func(token string, value float64) string) *node {
	switch n.Kind {
	case jsontree.Number:
		value, _ := strconv.ParseFloat(n.Text, 64) // the parser has checked the range
		number := n.Renamed(n.Name)
		number.Text = spell(n.Text, value)
		return number
	case jsontree.Array, jsontree.Object:
		return mapChildren(n, func(child *node) *node { return respell(child, spell) })
	default:
		return n
	}
}

// pythonFloat is Python's repr.
func pythonFloat(value float64) string {
	if size := math.Abs(value); size != 0 && (size < 1e-4 || size >= 1e16) {
		return strconv.FormatFloat(value, 'e', -1, 64)
	}
	text := strconv.FormatFloat(value, 'f', -1, 64)
	if !strings.Contains(text, ".") {
		text += ".0"
	}
	return text
}
