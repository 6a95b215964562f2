package ledger

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"a2aregistry/store"
	"a2aregistry/wire"
)

// Kind says what an entry records.
type Kind string

// The kinds of entry. Entry 0 is the request that opened the log, and entry 1
// is its outcome: an Update that holds a task, a Reply or a Refusal.
const (
	// Request is a caller's message, written before it is sent.
	Request Kind = "request"
	// Update is an event of the task. Streams and webhooks carry only these.
	Update Kind = "update"
	// Reply is a bare message that answered the last request.
	Reply Kind = "reply"
	// Refusal is an error that answered it.
	Refusal Kind = "error"
	// Accepted says that the task took up the last request.
	Accepted Kind = "accepted"
	// Details holds a task with only what no event can carry: further history,
	// the metadata and unknown members that now apply, and all the artifacts if
	// their ids do not tell them apart.
	Details Kind = "details"
)

// Entry is one item of a task's log. Readers share it, and must not change it.
type Entry struct {
	Seq   int64
	At    store.Millis
	Kind  Kind
	Event wire.Event
	// Error is set for a Refusal.
	Error *wire.Error
}

// chunk reports whether the entry only adds to an artifact, as most of a stream's do.
func (e *Entry) chunk() bool { return e.Event.Artifact != nil }

// An entry is stored as "SEQ AT KIND JSON" and this byte, which JSON cannot hold.
// The ids of its task and context are left empty: they would be a third of a chunk.
const separator = 0x1e

// encoded is log text. Large payloads stay pieces of their own, uncopied.
type encoded struct {
	pieces [][]byte
	tail   []byte
	size   int
}

// add encodes an entry and returns its size.
func (e *encoded) add(entry *Entry) int {
	added := -len(e.tail)
	buf := append(strconv.AppendInt(e.tail, entry.Seq, 10), ' ')
	buf = append(strconv.AppendInt(buf, int64(entry.At), 10), ' ')
	buf = append(append(buf, entry.Kind...), ' ')
	if entry.Kind == Refusal {
		text, _ := json.Marshal(entry.Error) // its only raw member is valid JSON
		buf = append(buf, text...)
	} else {
		taskID, contextID := entry.Event.IDs()
		entry.Event.SetIDs("", "")
		pieces := wire.V1.Pieces(buf, &entry.Event)
		entry.Event.SetIDs(taskID, contextID)
		for _, piece := range pieces[:len(pieces)-1] {
			e.pieces, added = append(e.pieces, piece), added+len(piece)
		}
		buf = pieces[len(pieces)-1]
	}
	buf = append(buf, separator)
	e.tail = buf
	added += len(e.tail)
	e.size += added
	return added
}

// maxPiece bounds a row, because a database copies one several times over.
const maxPiece = 256 << 10

// insert stores the text as the segment that ends with entry seq.
func (e *encoded) insert(tx *store.TaskTx, taskID string, seq int64) error {
	row := store.TaskSegment{TaskID: taskID, Seq: seq, Size: int64(e.size)}
	var small []byte // pieces too short for a row of their own
	flush := func(body []byte) error {
		row.Body = body
		err := tx.InsertSegment(row)
		row.Piece++
		return err
	}
	if len(e.pieces) == 0 && len(e.tail) <= maxPiece {
		return flush(e.tail)
	}
	for _, piece := range append(slices.Clip(e.pieces), e.tail) {
		for len(piece) > 0 {
			n := min(len(piece), maxPiece-len(small))
			small, piece = append(small, piece[:n]...), piece[n:]
			if len(small) < maxPiece {
				continue
			}
			if err := flush(small); err != nil {
				return err
			}
			small = small[:0]
		}
	}
	if len(small) == 0 {
		return nil
	}
	return flush(small)
}

// decode appends the entries of a task's log text that lie after one number and up to another.
func decode(entries []Entry, task *store.Task, text []byte, after, last int64) ([]Entry, error) {
	contextID := task.Context()
	for len(text) > 0 {
		var record []byte
		record, text, _ = bytes.Cut(text, []byte{separator})
		seq, record, _ := bytes.Cut(record, []byte{' '})
		at, record, _ := bytes.Cut(record, []byte{' '})
		kind, body, _ := bytes.Cut(record, []byte{' '})
		entry := Entry{Kind: Kind(kind)}
		var err error
		if entry.Seq, err = strconv.ParseInt(string(seq), 10, 64); err != nil {
			return nil, fmt.Errorf("a task's log is damaged: %w", err)
		}
		if entry.Seq <= after || entry.Seq > last {
			continue
		}
		if err := entry.decode(at, body); err != nil {
			return nil, fmt.Errorf("entry %d of a task's log is damaged: %w", entry.Seq, err)
		}
		entry.Event.SetIDs(task.ID, contextID)
		entries = append(entries, entry)
	}
	return entries, nil
}

func (e *Entry) decode(at, body []byte) error {
	millis, err := strconv.ParseInt(string(at), 10, 64)
	if err != nil {
		return err
	}
	e.At = store.Millis(millis)
	if e.Kind != Refusal {
		return wire.Unmarshal(body, &e.Event)
	}
	if err := json.Unmarshal(body, &e.Error); err != nil {
		return err
	}
	if string(e.Error.Data) == "null" {
		e.Error.Data = nil
	}
	return nil
}
