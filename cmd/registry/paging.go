package main

import "strconv"

// eachPage fetches pages until there are limit items, or all if limit is 0.
func eachPage(limit, maxSize int, fetch func(cursor, size string) (items int, next string, err error)) error {
	if limit < 0 {
		return usagef("--limit cannot be negative")
	}
	for cursor, have := "", 0; limit == 0 || have < limit; {
		size := maxSize
		if limit > 0 {
			size = min(size, limit-have)
		}
		items, next, err := fetch(cursor, strconv.Itoa(size))
		if err != nil || next == "" {
			return err
		}
		cursor, have = next, have+items
	}
	return nil
}

func (a *app) noteMore(shown, total int) {
	if shown < total {
		a.notef("Showing %d of %d. Use --limit 0 for all.\n", shown, total)
	}
}
