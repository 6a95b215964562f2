package upstream

import (
	"bufio"
	"bytes"
	"io"

	"a2aregistry/a2aproxy/internal/capped"
)

// lineBuffer is small because every open stream holds one, and the connection has
// a buffer of its own. Most events fit; a longer line is gathered in pieces.
const lineBuffer = 1 << 10

// eventReader reads the data of server-sent events.
type eventReader struct {
	body  io.LimitedReader
	lines *bufio.Reader
	limit int64
}

func newEventReader(body io.Reader, limit int64) *eventReader {
	r := &eventReader{body: io.LimitedReader{R: body}, limit: limit}
	r.lines = bufio.NewReaderSize(&r.body, lineBuffer)
	return r
}

// next returns the data of the next event that has any, in memory of its own.
func (r *eventReader) next() ([]byte, error) {
	var data []byte
	for {
		if data == nil {
			r.body.N = r.limit
		}
		line, err := r.lines.ReadBytes('\n')
		if err != nil && r.body.N <= 0 {
			return nil, capped.ErrTooLarge
		}
		line = bytes.TrimPrefix(bytes.TrimRight(line, "\r\n"), []byte("\xef\xbb\xbf"))
		if more, ok := bytes.CutPrefix(line, []byte("data:")); ok && data != nil {
			data = append(append(data, '\n'), more...)
		} else if ok && len(bytes.TrimSpace(more)) > 0 {
			data = more
		}
		// Hand-written agents leave out the blank line after their last event.
		if len(line) == 0 && err == nil || err == io.EOF {
			if data != nil && !isDoneMarker(data) {
				return data, nil
			}
			data = nil
		}
		if err != nil {
			return nil, err
		}
	}
}

// isDoneMarker recognises the last event of agents built like LLM servers.
func isDoneMarker(data []byte) bool { return string(bytes.TrimSpace(data)) == "[DONE]" }
