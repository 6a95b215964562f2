package mcp

import (
	"slices"
	"strings"
	"unicode/utf8"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"a2aregistry/internal/printable"
	"a2aregistry/wire"
)

const (
	// maxOutputBytes is about 4,000 tokens.
	maxOutputBytes = 16_000
	// pieceBytes is charged for each piece, so that a page of tiny ones is bounded too.
	pieceBytes = 100
	// Models take images of about this size, and each costs them as much as a
	// quarter of a page of text.
	maxImageBytes, imageCost = 1 << 20, maxOutputBytes / 4
)

// piece is a part of an artifact or a message, or a stretch of a long one.
type piece struct {
	ArtifactID string `json:"artifactId,omitempty"`
	Name       string `json:"name,omitempty"`
	Filename   string `json:"filename,omitempty"`
	MediaType  string `json:"mediaType,omitempty"`
	Text       string `json:"text,omitempty"`
	Data       value  `json:"data,omitzero" jsonschema:"Any JSON value. One too long for a page comes as text."`
	URL        string `json:"url,omitempty"`
	Bytes      int    `json:"bytes,omitzero" jsonschema:"The size of a binary file. Pass it on with the inputs of delegate."`
	Partial    bool   `json:"partial,omitzero" jsonschema:"The text is part of a longer one."`
}

// page is as much of some artifacts as one result shows. Positions count the
// bytes of all text and data in order, and one more for each piece.
type page struct {
	skip, room int
	position   int
	pieces     []piece
	images     []sdk.Content
	// cut says that the page is full, and the next begins at position.
	cut bool
}

func (p *page) fill(artifacts []wire.Artifact) {
	for _, artifact := range artifacts {
		for parts := artifact.Parts; len(parts) > 0 && !p.cut; {
			part := &parts[0]
			next := piece{ArtifactID: name(artifact.ID), Name: name(artifact.Name), Filename: name(part.Filename), MediaType: name(part.MediaType)}
			var image []byte
			switch part.Kind {
			case wire.KindText:
				next.Text, parts = joinText(parts)
				p.add(next, nil)
				continue
			case wire.KindData:
				next.Data = compacted(part.Content)
			case wire.KindURL:
				next.URL = printable.Clip(part.URL(), maxOutputBytes/2)
			case wire.KindRaw:
				image = next.setFile(part)
			}
			p.add(next, image)
			parts = parts[1:]
		}
	}
}

// joinText takes the chunks of a streamed text, of which there may be one a word.
func joinText(parts []wire.Part) (string, []wire.Part) {
	var text strings.Builder
	first := parts[0]
	for len(parts) > 0 && parts[0].Kind == wire.KindText && parts[0].Filename == first.Filename && parts[0].MediaType == first.MediaType {
		text.WriteString(parts[0].Text())
		parts = parts[1:]
	}
	return text.String(), parts
}

// setFile shows a file as text if it is text, and returns it if it is an image
// that a model can look at.
func (p *piece) setFile(part *wire.Part) (image []byte) {
	content, _ := part.Bytes() // one that is not base64 is shown as empty
	if utf8.Valid(content) && !slices.Contains(content, 0) {
		p.Text = string(content)
		return nil
	}
	p.Bytes = len(content)
	if len(content) <= maxImageBytes && slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, part.MediaType) {
		return content
	}
	return nil
}

func (p *page) add(next piece, image []byte) {
	size := len(next.Text) + len(next.Data)
	if p.position+size < p.skip {
		p.position += size + 1
		return
	}
	from := max(p.skip-p.position, 0)
	p.room -= pieceBytes + len(next.ArtifactID) + len(next.Name) + len(next.Filename) + len(next.MediaType) + len(next.URL)
	if image != nil {
		p.room -= imageCost
	}
	// Data is worth a page of its own before it is cut into text.
	if p.cut = len(p.pieces) > 0 && (p.room < pieceBytes || len(next.Data) > p.room); p.cut {
		return
	}
	if from > 0 || size > p.room {
		text := next.Text + string(next.Data)
		from = boundary(text, from)
		to := boundary(text, from+p.room)
		next.Text, next.Data, next.Partial = text[from:to], nil, true
		p.cut, size = to < size, to
	}
	if p.position += size; !p.cut {
		p.position++
	}
	p.room -= size - from
	p.pieces = append(p.pieces, next)
	if image != nil {
		p.images = append(p.images, &sdk.ImageContent{Data: image, MIMEType: next.MediaType})
	}
}
