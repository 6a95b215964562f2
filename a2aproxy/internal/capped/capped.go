// Package capped reads a body of bounded size into memory.
package capped

import (
	"errors"
	"io"
)

// ErrTooLarge says that a body is over its limit.
var ErrTooLarge = errors.New("the body is over its limit")

// Read returns a body whose length is declared, or is -1. A declared length is
// refused unread if it is over the limit, and otherwise allocated once.
func Read(body io.Reader, length, limit int64) ([]byte, error) {
	if length > limit {
		return nil, ErrTooLarge
	}
	if length >= 0 {
		data := make([]byte, length)
		_, err := io.ReadFull(body, data)
		return data, err
	}
	data, err := io.ReadAll(io.LimitReader(body, limit+1))
	if int64(len(data)) > limit {
		return nil, ErrTooLarge
	}
	return data, err
}
