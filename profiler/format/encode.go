package format

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// appender appends values of one type as the msgpack library would, with compact
// integers and sorted keys. A rank stops while it saves, and the library takes
// several times as long and leaves garbage for each record.
type appender func(to []byte, v reflect.Value) []byte

var appenders sync.Map // by the type of a whole file's value

func appendValue(to []byte, value any) []byte {
	v := reflect.ValueOf(value)
	known, ok := appenders.Load(v.Type())
	if !ok {
		known, _ = appenders.LoadOrStore(v.Type(), appenderOf(v.Type()))
	}
	return known.(appender)(to, v)
}

// appenderOf panics for a type that the formats do not use.
func appenderOf(t reflect.Type) appender {
	switch kind := t.Kind(); {
	case kind == reflect.Bool:
		return appendBool
	case kind >= reflect.Int && kind <= reflect.Int64:
		return func(to []byte, v reflect.Value) []byte { return appendInt(to, v.Int()) }
	case kind >= reflect.Uint && kind <= reflect.Uint64:
		return func(to []byte, v reflect.Value) []byte { return appendUint(to, v.Uint()) }
	case kind == reflect.Float64:
		return func(to []byte, v reflect.Value) []byte {
			return binary.BigEndian.AppendUint64(append(to, msgpcode.Double), math.Float64bits(v.Float()))
		}
	case kind == reflect.String:
		return func(to []byte, v reflect.Value) []byte { return appendText(to, v.String()) }
	case kind == reflect.Struct:
		return structAppender(t)
	case kind == reflect.Pointer:
		element := appenderOf(t.Elem())
		return orNil(func(to []byte, v reflect.Value) []byte { return element(to, v.Elem()) })
	case kind == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		return orNil(appendBytes)
	case kind == reflect.Slice:
		return orNil(listAppender(appenderOf(t.Elem())))
	case t == reflect.TypeFor[map[string]string]():
		return orNil(appendTextMap)
	}
	panic("format: cannot encode " + t.String())
}

func orNil(other appender) appender {
	return func(to []byte, v reflect.Value) []byte {
		if v.IsNil() {
			return append(to, msgpcode.Nil)
		}
		return other(to, v)
	}
}

func listAppender(element appender) appender {
	return func(to []byte, v reflect.Value) []byte {
		to = appendCount(to, msgpcode.FixedArrayLow, msgpcode.Array16, v.Len())
		for i := range v.Len() {
			to = element(to, v.Index(i))
		}
		return to
	}
}

// structField is one of a list. Slices would have many sizes, and Go's collector takes
// some 20 KiB of a rank's memory for each size that is in use.
type structField struct {
	next      *structField
	index     int
	key       string
	omitEmpty bool
	append    appender
}

func (f *structField) isOmitted(of reflect.Value) bool {
	return f.omitEmpty && isEmpty(of.Field(f.index))
}

func isEmpty(v reflect.Value) bool {
	return v.IsZero() || (v.Kind() == reflect.Slice || v.Kind() == reflect.Map) && v.Len() == 0
}

func structAppender(t reflect.Type) appender {
	var first *structField
	asArray := false
	for i := t.NumField() - 1; i >= 0; i-- {
		field := t.Field(i)
		key, option, _ := strings.Cut(field.Tag.Get("msgpack"), ",")
		switch {
		case field.Anonymous:
			panic("format: cannot encode the embedded " + field.Name)
		case option == "as_array":
			asArray = true
		case field.IsExported():
			first = &structField{first, i, cmp.Or(key, field.Name), option == "omitempty", appenderOf(field.Type)}
		}
	}
	return func(to []byte, v reflect.Value) []byte {
		count := 0
		for f := first; f != nil; f = f.next {
			if !f.isOmitted(v) {
				count++
			}
		}
		if asArray {
			to = appendCount(to, msgpcode.FixedArrayLow, msgpcode.Array16, count)
		} else {
			to = appendCount(to, msgpcode.FixedMapLow, msgpcode.Map16, count)
		}
		for f := first; f != nil; f = f.next {
			if f.isOmitted(v) {
				continue
			}
			if !asArray {
				to = appendString(to, f.key)
			}
			to = f.append(to, v.Field(f.index))
		}
		return to
	}
}

func appendTextMap(to []byte, v reflect.Value) []byte {
	texts := v.Interface().(map[string]string)
	to = appendCount(to, msgpcode.FixedMapLow, msgpcode.Map16, len(texts))
	for _, key := range slices.Sorted(maps.Keys(texts)) {
		to = appendText(appendText(to, key), texts[key])
	}
	return to
}

func appendBool(to []byte, v reflect.Value) []byte {
	if v.Bool() {
		return append(to, msgpcode.True)
	}
	return append(to, msgpcode.False)
}

// appendSized appends a number in the first of 1, 2, 4 and 8 bytes that holds a magnitude.
// The codes of those widths follow each other.
func appendSized(to []byte, firstCode byte, number, magnitude uint64) []byte {
	switch {
	case magnitude <= math.MaxUint8:
		return append(to, firstCode, byte(number))
	case magnitude <= math.MaxUint16:
		return binary.BigEndian.AppendUint16(append(to, firstCode+1), uint16(number))
	case magnitude <= math.MaxUint32:
		return binary.BigEndian.AppendUint32(append(to, firstCode+2), uint32(number))
	}
	return binary.BigEndian.AppendUint64(append(to, firstCode+3), number)
}

func appendUint(to []byte, number uint64) []byte {
	if number <= math.MaxInt8 {
		return append(to, byte(number))
	}
	return appendSized(to, msgpcode.Uint8, number, number)
}

func appendInt(to []byte, number int64) []byte {
	const leastFixed = -32
	switch {
	case number >= 0:
		return appendUint(to, uint64(number))
	case number >= leastFixed:
		return append(to, byte(number))
	}
	return appendSized(to, msgpcode.Int8, uint64(number), uint64(^number)<<1)
}

// appendCount begins a list or a map, neither of which has a code for a count of one byte.
func appendCount(to []byte, fixedCode, code16 byte, count int) []byte {
	if count <= int(msgpcode.FixedArrayMask) {
		return append(to, fixedCode|byte(count))
	}
	return appendSized(to, code16-1, uint64(count), max(uint64(count), math.MaxUint16))
}

func appendBytes(to []byte, v reflect.Value) []byte {
	return append(appendSized(to, msgpcode.Bin8, uint64(v.Len()), uint64(v.Len())), v.Bytes()...)
}

func appendString(to []byte, text string) []byte {
	if len(text) <= int(msgpcode.FixedStrMask) {
		return append(append(to, msgpcode.FixedStrLow|byte(len(text))), text...)
	}
	return append(appendSized(to, msgpcode.Str8, uint64(len(text)), uint64(len(text))), text...)
}

// appendText writes each byte that is not UTF-8 as \xNN, so that names that
// differ only in such bytes stay different.
func appendText(to []byte, text string) []byte {
	if utf8.ValidString(text) {
		return appendString(to, text)
	}
	var escaped strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if r == utf8.RuneError && size == 1 {
			fmt.Fprintf(&escaped, `\x%02x`, text[0])
		} else {
			escaped.WriteString(text[:size])
		}
		text = text[size:]
	}
	return appendString(to, escaped.String())
}
