package wire

import (
	"bytes"
	"strconv"

	"google.golang.org/protobuf/types/known/structpb"
)

// protoStruct converts metadata. Any value but an object goes under "value".
func protoStruct(raw Raw) *structpb.Struct {
	if len(raw) == 0 {
		return nil
	}
	value := protoValue(raw)
	if object := value.GetStructValue(); object != nil {
		return object
	}
	return &structpb.Struct{Fields: map[string]*structpb.Value{"value": value}}
}

func protoValue(raw Raw) *structpb.Value {
	d := V1.newDecoder(raw)
	defer d.release()
	return d.protoValue()
}

func (d *decoder) protoValue() *structpb.Value {
	switch d.peek() {
	case '{':
		fields := map[string]*structpb.Value{}
		for d.token(); d.more('}'); {
			name := d.string()
			fields[name] = d.protoValue()
		}
		return structpb.NewStructValue(&structpb.Struct{Fields: fields})
	case '[':
		var values []*structpb.Value
		for d.token(); d.more(']'); {
			values = append(values, d.protoValue())
		}
		return structpb.NewListValue(&structpb.ListValue{Values: values})
	case '"':
		return structpb.NewStringValue(d.string())
	case '0':
		return protoNumber(d.raw())
	case 't', 'f':
		return structpb.NewBoolValue(d.bool())
	}
	d.raw()
	return structpb.NewNullValue()
}

// protoNumber writes an integer that a double would round as a string, which
// is how ProtoJSON writes 64-bit integers. An order number must not become its
// neighbour.
func protoNumber(literal []byte) *structpb.Value {
	n, err := strconv.ParseFloat(string(literal), 64)
	integer := !bytes.ContainsAny(literal, ".eE")
	if err != nil || integer && strconv.FormatFloat(n, 'f', -1, 64) != string(literal) {
		return structpb.NewStringValue(string(literal))
	}
	return structpb.NewNumberValue(n)
}
