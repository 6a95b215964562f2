// Package capped reads a body of bounded size into memory.
package capped

import (
	"errors"
	"io"
)

// ErrTooLarge says that a body is over its limit.
var ErrTooLarge = errors.New("the body is over its limit")

const (
	// trusted is the declared length that is allocated before a byte has come.
	trusted = 256 << 10
	// Above that, one part in this many must come before the whole is allocated.
	// A false length then costs little, and a true one a seventh more.
	deposit = 8
)

// Read returns a body whose length is declared, or is -1. A declared length is
// refused unread if it is over the limit.
func Read(body io.Reader, length, limit int64) ([]byte, error) {
	if length > limit {
		return nil, ErrTooLarge
	}
	if length >= 0 {
		return readExactly(body, length)
	}
	data, err := io.ReadAll(io.LimitReader(body, limit+1))
	if int64(len(data)) > limit {
		return nil, ErrTooLarge
	}
	return data, err
}

func readExactly(body io.Reader, length int64) (data []byte, err error) {
	var head []byte
	if length > trusted {
		if head, err = readExactly(body, length/deposit); err != nil {
			return nil, err
		}
	}
	data = make([]byte, length)
	_, err = io.ReadFull(body, data[copy(data, head):])
	return data, err
}
