package wire

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"sync"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// MaxItems bounds the list items and unknown members in one body, payloads
// aside. An item costs some 50 times more decoded than written as "{}", so a
// limit on bytes alone would not bound memory. It leaves room for a task
// assembled from a long answer streamed one token at a time.
const MaxItems = 500_000

// Value is a pointer to one of this package's JSON objects.
type Value interface {
	encode(*encoder)
	decode(*decoder)
}

// Unmarshal reads the 1.0 form of a value. Raw fields point into data, which
// must not change afterwards.
func Unmarshal(data []byte, into Value) error { return V1.Unmarshal(data, into) }

// Unmarshal reads this version's form of a value, in one pass that also checks
// the syntax. Raw fields point into data, which must not change afterwards.
// An error is an *Error with the code ParseError or InvalidParams.
func (v Version) Unmarshal(data []byte, into Value) error {
	d := v.newDecoder(bytes.TrimPrefix(data, []byte("\xef\xbb\xbf")))
	defer d.release()
	into.decode(d)
	if d.err != nil {
		return d.err
	}
	if _, err := d.json.ReadToken(); !errors.Is(err, io.EOF) {
		return Errorf(ParseError, "invalid JSON: there is more after the first value")
	}
	return nil
}

// decoder reads values from a buffer. After an error its methods return zero
// values, so that callers check once, at the end.
type decoder struct {
	json    jsontext.Decoder
	source  bytes.Buffer // jsontext reads one of these in place
	data    []byte
	version Version
	items   int
	folded  [32]byte // longer than any name that A2A defines
	err     *Error
}

var decoders = sync.Pool{New: func() any { return new(decoder) }}

func (v Version) newDecoder(data []byte) *decoder {
	d := decoders.Get().(*decoder)
	d.source, d.data, d.version, d.items, d.err = *bytes.NewBuffer(data), data, v, 0, nil
	// Payloads are not ours to judge: JavaScript writes half a surrogate pair
	// when a chunk ends inside an emoji. Repeated names cannot hide an id,
	// since each known member is written out once.
	d.json.Reset(&d.source, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	return d
}

func (d *decoder) release() {
	d.source, d.data = bytes.Buffer{}, nil
	d.json.Reset(&d.source)
	decoders.Put(d)
}

func (d *decoder) syntax(err error) {
	var syntactic *jsontext.SyntacticError
	switch {
	case d.err != nil:
	case errors.As(err, &syntactic):
		d.err = Errorf(ParseError, "invalid JSON at byte %d: %v", syntactic.ByteOffset, syntactic.Err)
	default:
		d.err = Errorf(ParseError, "invalid JSON: there is no value")
	}
}

func (d *decoder) fail(code Code, format string, args ...any) {
	if d.err == nil {
		d.err = Errorf(code, format, args...)
	}
}

// invalid rejects the value that was read last.
func (d *decoder) invalid(format string, args ...any) {
	if d.err == nil {
		where := string(d.json.StackPointer())
		if where == "" {
			where = "the body"
		}
		d.err = Errorf(InvalidParams, "%.200s %s", where, fmt.Sprintf(format, args...))
	}
}

func (d *decoder) peek() jsontext.Kind {
	if d.err != nil {
		return 0
	}
	return d.json.PeekKind()
}

// ahead returns the input from the next value on, unchecked.
func (d *decoder) ahead() []byte {
	return bytes.TrimLeft(d.data[d.json.InputOffset():], " \t\r\n:,")
}

func (d *decoder) raw() Raw {
	if d.err != nil {
		return nil
	}
	value, err := d.json.ReadValue()
	if err != nil {
		d.syntax(err)
		return nil
	}
	end := int(d.json.InputOffset())
	return d.data[end-len(value) : end : end]
}

// null consumes the next value if it is null, which stands for any unset field.
func (d *decoder) null() bool {
	return d.peek() == 'n' && d.raw() != nil
}

func (d *decoder) optional() Raw {
	if d.null() {
		return nil
	}
	return d.raw()
}

func (d *decoder) string() string {
	value := d.optional()
	if value != nil && value[0] != '"' {
		d.invalid("must be a string")
	}
	return unquote(value)
}

// id reads a string, or a number as its digits: agents do count their tasks.
func (d *decoder) id() string {
	if d.peek() == '0' {
		return string(d.raw())
	}
	return d.string()
}

func (d *decoder) bool() bool {
	switch string(d.optional()) {
	case "true", `"true"`, `"True"`: // the last is how Python writes it in a query
		return true
	case "false", `"false"`, `"False"`, "":
	default:
		d.invalid("must be true or false")
	}
	return false
}

// int reads a 32-bit integer, which ProtoJSON also allows as "10" or 10.0.
func (d *decoder) int() *int {
	value := d.optional()
	if value == nil {
		return nil
	}
	n, err := strconv.ParseFloat(string(bytes.Trim(value, `"`)), 64)
	if err != nil || n != math.Trunc(n) || math.Abs(n) > math.MaxInt32 {
		d.invalid("must be a whole number of at most 32 bits")
		return nil
	}
	return new(int(n))
}

func (d *decoder) strings() []string {
	var list []string
	for range d.elements {
		list = append(list, d.id())
	}
	return list
}

// unquote returns the text of a JSON string, or "" for any other value.
// Invalid UTF-8 becomes U+FFFD.
func unquote(value []byte) string { return string(unquoteBytes(value)) }

// unquoteBytes may return part of value.
func unquoteBytes(value []byte) []byte {
	if len(value) < len(`""`) || value[0] != '"' {
		return nil
	}
	if text := value[1 : len(value)-1]; bytes.IndexByte(text, '\\') < 0 && utf8.Valid(text) {
		return text
	}
	text, _ := jsontext.AppendUnquote(nil, value)
	return text
}

func isObject(value []byte) bool { return jsontext.Value(value).Kind() == '{' }
