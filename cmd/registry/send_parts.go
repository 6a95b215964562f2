package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"mime"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"a2aregistry/a2aproxy/binding"
	"a2aregistry/wire"
)

// maxAttachedBytes is what fits in a message once it is base64.
const maxAttachedBytes = binding.MaxRequestBytes / 4 * 3

var errTooMuchAttached = fmt.Errorf("a message holds at most %d MiB of text and files; send a link to it instead", maxAttachedBytes>>20)

func (a *app) composeParts(options sendOptions, text string) (parts []wire.Part, err error) {
	if text == "-" {
		if options.payload == "-" {
			return nil, usagef("standard input can hold the text or the payload, not both")
		}
		piped, err := a.readText("-", maxAttachedBytes)
		if len(piped) > maxAttachedBytes {
			err = errTooMuchAttached
		}
		if err != nil {
			return nil, fmt.Errorf("read standard input: %w", err)
		}
		text = string(piped)
	}
	if !utf8.ValidString(text) {
		return nil, errors.New("the text is not UTF-8; convert it, or attach it with --file")
	}
	if strings.TrimSpace(text) != "" {
		parts = append(parts, wire.TextPart(text))
	}
	if options.payload != "" {
		payload, err := a.readPayload(options.payload)
		if err != nil {
			return nil, err
		}
		parts = append(parts, wire.DataPart(payload))
	}
	room := maxAttachedBytes
	for _, path := range options.files {
		content, err := readAttachment(path, room)
		if err != nil {
			return nil, fmt.Errorf("attach %s: %w", path, err)
		}
		room -= len(content)
		parts = append(parts, wire.FilePart(filepath.Base(path), mediaTypeOf(path), content))
	}
	return parts, nil
}

func readAttachment(path string, room int) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, errors.Unwrap(err) // the caller names the path
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, int64(room)+1))
	if len(content) > room {
		return nil, errTooMuchAttached
	}
	return content, err
}

// mediaTypeOf goes by a file's name, and claims no character set for it.
func mediaTypeOf(path string) string {
	if strings.EqualFold(filepath.Ext(path), ".md") {
		return "text/markdown" // common among agents, and missing from many systems' tables
	}
	mediaType, _, _ := strings.Cut(mime.TypeByExtension(filepath.Ext(path)), ";")
	return cmp.Or(mediaType, "application/octet-stream")
}
