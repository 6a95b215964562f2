package ard

import (
	"cmp"
	"net/http"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"
	"time"

	"a2aregistry/auth"
	"a2aregistry/catalog"
)

const (
	defaultListSize = 20
	// maxExpressionBytes bounds the tests that a list makes of each agent.
	maxExpressionBytes = 2000
)

// clause matches the start of a filter expression: a field, an operator, a
// value in either quotes or none, and what joins it to the next.
var clause = regexp.MustCompile(`^\s*([\w.]+)\s*([=:>])\s*(?:'([^']*)'|"([^"]*)"|([^\s'"]+))(?:\s+(?i:AND)\s+|\s*$)`)

type listReply struct {
	Items     []entry `json:"items"`
	Total     int     `json:"total"`
	PageToken string  `json:"pageToken,omitempty"`
}

func (s *service) list(r *http.Request, caller auth.Caller) (any, error) {
	parameters := r.URL.Query()
	for name, values := range parameters {
		if !slices.Contains([]string{"filter", "orderBy", "pageSize", "pageToken"}, name) || len(values) > 1 {
			return nil, invalid("the parameter %.100q is unknown or repeated; there are filter, orderBy, pageSize and pageToken", name)
		}
	}
	size, err := strconv.Atoi(cmp.Or(parameters.Get("pageSize"), "0"))
	if err != nil {
		size = -1
	}
	if size, err = pageSize(size, defaultListSize); err != nil {
		return nil, err
	}
	filter, orderBy := parameters.Get("filter"), parameters.Get("orderBy")
	if len(filter)+len(orderBy) > maxExpressionBytes {
		return nil, invalid("filter and orderBy are over the limit of %d bytes", maxExpressionBytes)
	}
	conditions, err := parseFilter(filter)
	if err != nil {
		return nil, err
	}
	order, err := parseOrder(orderBy)
	if err != nil {
		return nil, err
	}
	agents := s.Catalog.Select(caller, "ard "+strconv.Quote(filter)+orderBy, conditions.hold, order)

	var start int
	if order != nil {
		start, err = offsetIn(parameters.Get("pageToken"))
	} else {
		// Going on from an id skips and repeats nothing when agents come and go.
		var after string
		after, err = placeIn(parameters.Get("pageToken"), byID)
		start = sort.Search(len(agents), func(i int) bool { return agents[i].ID > after })
	}
	start = min(start, len(agents))
	end := min(start+size, len(agents))
	reply := listReply{Items: s.entriesOf(agents[start:end]), Total: len(agents)}
	switch {
	case end == len(agents):
	case order != nil:
		reply.PageToken = offsetToken(end)
	default:
		reply.PageToken = token(byID, agents[end-1].ID)
	}
	return reply, err
}

func createdAt(a *catalog.Agent) time.Time { return a.CreatedAt }
func updatedAt(a *catalog.Agent) time.Time { return a.UpdatedAt() }

func parseFilter(expression string) (c conditions, err error) {
	for expression = strings.TrimSpace(expression); expression != "" && err == nil; {
		found := clause.FindStringSubmatch(expression)
		if found == nil {
			return nil, invalid(`the filter cannot be read from %.100q on; write it like publisherId = 'a.com,b.com' AND updatedAfter > '2026-01-31'`, expression)
		}
		expression = expression[len(found[0]):]
		switch name, operator, value := found[1], found[2], found[3]+found[4]+found[5]; {
		case name == "createdAfter":
			err = c.after(createdAt, value)
		case name == "updatedAfter":
			err = c.after(updatedAt, value)
		case operator == ">":
			err = invalid("only createdAfter and updatedAfter take >")
		case name == "displayName":
			value = strings.ToLower(value)
			c = append(c, func(a *catalog.Agent) bool { return strings.Contains(strings.ToLower(a.Card.Name), value) })
		default:
			err = c.anyOf(name, strings.Split(value, ","))
		}
	}
	return c, err
}

func (c *conditions) after(moment func(*catalog.Agent) time.Time, text string) error {
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if since, err := time.Parse(layout, text); err == nil {
			*c = append(*c, func(a *catalog.Agent) bool { return moment(a).After(since) })
			return nil
		}
	}
	return invalid("%.100q is no time; write 2026-01-31 or 2026-01-31T09:00:00Z", text)
}

type order = func(a, b *catalog.Agent) int

func by(text func(*catalog.Agent) string) order {
	return func(a, b *catalog.Agent) int { return strings.Compare(text(a), text(b)) }
}

// parseOrder reads a list such as "updatedAt DESC, displayName". It returns nil for none.
func parseOrder(list string) (order, error) {
	if strings.TrimSpace(list) == "" {
		return nil, nil
	}
	var orders []order
	for term := range strings.SplitSeq(list, ",") {
		name, direction, _ := strings.Cut(strings.ToLower(strings.TrimSpace(term)), " ")
		var rising order
		switch strings.ReplaceAll(name, "_", "") { // the specification writes both created_at and updatedAt
		case "displayname", "name":
			rising = by(func(a *catalog.Agent) string { return strings.ToLower(a.Card.Name) })
		case "identifier":
			rising = by(identifierOf)
		case "createdat":
			rising = func(a, b *catalog.Agent) int { return createdAt(a).Compare(createdAt(b)) }
		case "updatedat":
			rising = func(a, b *catalog.Agent) int { return updatedAt(a).Compare(updatedAt(b)) }
		}
		switch direction = strings.TrimSpace(direction); {
		case rising == nil || direction != "" && direction != "asc" && direction != "desc":
			return nil, invalid("cannot order by %.100q; use displayName, identifier, createdAt or updatedAt, and ASC or DESC", term)
		case direction == "desc":
			orders = append(orders, func(a, b *catalog.Agent) int { return rising(b, a) })
		default:
			orders = append(orders, rising)
		}
	}
	return func(a, b *catalog.Agent) (sign int) {
		for i := 0; i < len(orders) && sign == 0; i++ {
			sign = orders[i](a, b)
		}
		return sign
	}, nil
}
