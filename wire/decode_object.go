package wire

import (
	"iter"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// kind drops the tag that 0.3 puts on an object. In 1.0 the name is free.
func (d *decoder) kind(unknown *[]Member) {
	value := d.raw()
	switch string(value) {
	case `"task"`, `"message"`, `"status-update"`, `"artifact-update"`:
	default:
		d.count()
		*unknown = append(*unknown, Member{"kind", value})
	}
}

func (d *decoder) count() {
	if d.items++; d.items > MaxItems {
		d.invalid("is past the limit of %d parts, messages and other items in one body", MaxItems)
	}
}

// enter consumes the opening of an object or a list, and reports whether there is one.
func (d *decoder) enter(opening jsontext.Kind, what string) bool {
	if d.peek() != opening {
		if d.optional() != nil {
			d.invalid("must be %s", what)
		}
		return false
	}
	d.token()
	return true
}

func (d *decoder) token() {
	if _, err := d.json.ReadToken(); err != nil {
		d.syntax(err)
	}
}

// more reports whether the object or list goes on, and consumes its end if not.
func (d *decoder) more(closing jsontext.Kind) bool {
	if d.peek() == closing {
		d.token()
		return false
	}
	return d.err == nil
}

// elements yields once for each element of a list, which the loop must read.
func (d *decoder) elements(yield func() bool) {
	if !d.enter('[', "a list") {
		return
	}
	for d.more(']') && yield() {
		d.count()
	}
}

// members yields the folded name of each member of an object. A value that the
// loop does not read is added to unknown, or skipped if that is nil.
func (d *decoder) members(unknown *[]Member) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		if !d.enter('{', "an object") {
			return
		}
		for d.more('}') {
			name := d.raw()
			before := d.json.InputOffset()
			if d.err != nil || !yield(d.fold(name)) {
				return
			}
			if d.json.InputOffset() != before {
				continue
			}
			if value := d.raw(); unknown != nil {
				d.count()
				*unknown = append(*unknown, Member{unquote(name), value})
			}
		}
	}
}

// fold drops case and underscores from a quoted name. Besides reading
// snake_case, this keeps a caller from slipping an id past the registry under a
// spelling that an agent's parser accepts, such as task_id or TASKID.
func (d *decoder) fold(quoted []byte) []byte {
	name := quoted[1 : len(quoted)-1]
	if len(name) > len(d.folded) {
		return d.foldAny(quoted)
	}
	for i, c := range name {
		if d.folded[i] = c | ('a' - 'A'); d.folded[i] < 'a' || d.folded[i] > 'z' {
			return d.foldAny(quoted)
		}
	}
	return d.folded[:len(name)]
}

// foldAny is fold for a name that is more than ASCII letters.
func (d *decoder) foldAny(quoted []byte) []byte {
	folded := d.folded[:0]
	for _, r := range string(unquoteBytes(quoted)) {
		if len(folded) == cap(folded) {
			return nil
		}
		if r != '_' {
			folded = append(folded, byte(min(unicode.ToLower(unicode.ToUpper(r)), utf8.RuneSelf)))
		}
	}
	return folded
}

type pointerTo[T any] interface {
	*T
	Value
}

func decodeOptional[T any, P pointerTo[T]](d *decoder) *T {
	if d.null() {
		return nil
	}
	value := new(T)
	P(value).decode(d)
	return value
}

func decodeList[T any, P pointerTo[T]](d *decoder) []T {
	var list []T
	for range d.elements {
		var zero T
		list = append(list, zero)
		P(&list[len(list)-1]).decode(d)
	}
	return list
}
