package wire

import (
	"bytes"
	"strconv"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// shareAbove is the size from which a payload is pointed to instead of copied.
// Below it, a copy is cheaper than one more write.
const shareAbove = 32 << 10

// Marshal returns the 1.0 form of a value.
func Marshal(value Value) []byte { return V1.Marshal(value) }

// Marshal returns this version's form of a value.
func (v Version) Marshal(value Value) []byte {
	pieces := v.Pieces(make([]byte, 0, 1024), value)
	if len(pieces) == 1 {
		return pieces[0]
	}
	return bytes.Join(pieces, nil)
}

// Pieces appends this version's form of a value to buf, and returns the whole
// as pieces to write in order. Large payloads are pieces of their own, uncopied.
func (v Version) Pieces(buf []byte, value Value) [][]byte {
	return new(encoder).encode(v, buf, value)
}

// scratch is an encoder with room for most replies and events.
type scratch struct {
	encoder
	room [8 << 10]byte
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

// Borrow hands use the [Version.Pieces] of a value, which are valid until it returns.
func (v Version) Borrow(value Value, use func(pieces [][]byte)) {
	s := scratches.Get().(*scratch)
	use(s.encode(v, s.room[:0], value))
	s.encoder = encoder{}
	scratches.Put(s)
}

// encoder writes JSON. Unlike jsontext's, it does not scan raw values again.
// Its methods leave out an empty value unless they say otherwise.
type encoder struct {
	pieces  [][]byte
	buf     []byte // follows pieces
	version Version
	first   bool      // nothing is in the current object yet
	only    [1][]byte // holds pieces until there is a second
}

func (e *encoder) encode(v Version, buf []byte, value Value) [][]byte {
	e.pieces, e.buf, e.version = e.only[:0], buf, v
	value.encode(e)
	return append(e.pieces, e.buf)
}

func (e *encoder) open() {
	e.buf, e.first = append(e.buf, '{'), true
}

func (e *encoder) close(unknown []Member) {
	for _, m := range unknown {
		e.comma()
		e.buf = append(quote(e.buf, m.Name), ':')
		e.write(m.Value)
	}
	e.buf, e.first = append(e.buf, '}'), false
}

// closeTagged closes an object that began with kind, which has taken that name.
func (e *encoder) closeTagged(unknown []Member) {
	if e.version.legacy() {
		unknown = without(unknown, "kind")
	}
	e.close(unknown)
}

func (e *encoder) comma() {
	if !e.first {
		e.buf = append(e.buf, ',')
	}
	e.first = false
}

// name starts a member whose name needs no escaping.
func (e *encoder) name(name string) {
	e.comma()
	e.buf = append(append(append(e.buf, '"'), name...), '"', ':')
}

func (e *encoder) write(value []byte) {
	if len(value) < shareAbove {
		e.buf = append(e.buf, value...)
		return
	}
	e.pieces = append(e.pieces, e.buf, value)
	e.buf = e.buf[len(e.buf):]
}

func (e *encoder) raw(name string, value Raw) {
	if len(value) > 0 {
		e.name(name)
		e.write(value)
	}
}

func (e *encoder) value(name string, value Value) {
	e.name(name)
	value.encode(e)
}

// required writes a string even if it is empty.
func (e *encoder) required(name, value string) {
	e.name(name)
	e.buf = quote(e.buf, value)
}

func (e *encoder) string(name, value string) {
	if value != "" {
		e.required(name, value)
	}
}

// kind writes the tag that 0.3 puts on an object.
func (e *encoder) kind(kind string) {
	if e.version.legacy() {
		e.required("kind", kind)
	}
}

// contextID writes a task's context, which 0.3 requires.
func (e *encoder) contextID(id string) {
	if id != "" || e.version.legacy() {
		e.required("contextId", id)
	}
}

// bool writes false too.
func (e *encoder) bool(name string, value bool) {
	e.name(name)
	e.buf = strconv.AppendBool(e.buf, value)
}

func (e *encoder) flag(name string, value bool) {
	if value {
		e.bool(name, true)
	}
}

func (e *encoder) int(name string, value *int) {
	if value != nil {
		e.name(name)
		e.buf = strconv.AppendInt(e.buf, int64(*value), 10)
	}
}

func (e *encoder) time(name string, value time.Time) {
	if !value.IsZero() {
		e.name(name)
		e.buf = append(appendTime(append(e.buf, '"'), value), '"')
	}
}

func (e *encoder) strings(name string, list []string) {
	if len(list) > 0 {
		e.name(name)
		e.list(len(list), func(i int) { e.buf = quote(e.buf, list[i]) })
	}
}

func (e *encoder) list(length int, element func(i int)) {
	e.buf = append(e.buf, '[')
	for i := range length {
		if i > 0 {
			e.buf = append(e.buf, ',')
		}
		element(i)
	}
	e.buf = append(e.buf, ']')
}

// encodeList writes an empty list too, as [].
func encodeList[T any, P pointerTo[T]](e *encoder, name string, list []T) {
	e.name(name)
	e.list(len(list), func(i int) { P(&list[i]).encode(e) })
}

func objectOf(members []Member) Raw {
	var e encoder
	e.open()
	e.close(members)
	return bytes.Join(append(e.pieces, e.buf), nil)
}

// quote appends text as a JSON string. Invalid UTF-8 becomes U+FFFD.
func quote(dst []byte, text string) []byte {
	dst, _ = jsontext.AppendQuote(dst, text)
	return dst
}
