package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// open opens a file, or standard input for -.
func (a *app) open(path string) (io.ReadCloser, error) {
	if path == "-" {
		return io.NopCloser(a.stdin), nil
	}
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s: %w", path, fs.ErrNotExist)
	}
	return file, err
}

// readUpTo reads a file, or standard input for -, and stops one byte past the
// limit so that its caller can name that.
func (a *app) readUpTo(path string, limit int64) ([]byte, error) {
	return a.read(path, limit, transform.Nop)
}

// readText is readUpTo for text that may have a byte order mark.
func (a *app) readText(path string, limit int64) ([]byte, error) {
	return a.read(path, limit, unicode.BOMOverride(transform.Nop))
}

func (a *app) read(path string, limit int64, decoder transform.Transformer) ([]byte, error) {
	source, err := a.open(path)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	return io.ReadAll(io.LimitReader(transform.NewReader(source, decoder), limit+1))
}
