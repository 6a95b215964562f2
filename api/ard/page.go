package ard

import (
	"cmp"
	"encoding/base64"
	"strconv"
	"strings"
)

// maxPageSize is the specification's.
const maxPageSize = 100

// A page token is an offset in a ranking, or the id after which a list goes on.
const (
	byOffset = "offset "
	byID     = "after "
)

func pageSize(asked, usual int) (int, error) {
	if asked < 0 {
		return 0, invalid("pageSize must be from 1 to %d", maxPageSize)
	}
	return min(cmp.Or(asked, usual), maxPageSize), nil
}

func token(kind, place string) string {
	return base64.RawURLEncoding.EncodeToString([]byte(kind + place))
}

func offsetToken(offset int) string { return token(byOffset, strconv.Itoa(offset)) }

func errToken() error {
	return invalid("pageToken is not one that this request gave; leave it out to begin again")
}

func placeIn(token, kind string) (string, error) {
	text, err := base64.RawURLEncoding.DecodeString(token)
	place, ok := strings.CutPrefix(string(text), kind)
	if token != "" && (err != nil || !ok) {
		return "", errToken()
	}
	return place, nil
}

func offsetIn(token string) (int, error) {
	place, err := placeIn(token, byOffset)
	if err != nil || token == "" {
		return 0, err
	}
	offset, err := strconv.ParseUint(place, 10, 31)
	if err != nil {
		return 0, errToken()
	}
	return int(offset), nil
}
