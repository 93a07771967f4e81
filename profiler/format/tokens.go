package format

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// The limits on one file. The msgpack library allocates whatever a length asks
// for, so every length is checked against these before it sees the data.
const (
	maxBytes   = 256 << 20 // compressed or not
	maxNesting = 32
	maxRecords = 1 << 21 // entries of one list, and those of all lists that are not numbers
	maxEntries = 1 << 24 // entries of all lists and maps
)

type tokenKind int

const (
	tokenNumber tokenKind = iota
	tokenText
	tokenList
	tokenMap
	tokenOther
)

// token is the start of a msgpack value.
type token struct {
	kind    tokenKind
	header  int // bytes before the payload
	payload int // bytes after the header, nested values excluded
	nested  int // values that follow and belong to this one
}

var errShort = errors.New("a value runs past the end of the data")

// nextToken reads the token at the start of data.
func nextToken(data []byte) (token, error) {
	if len(data) == 0 {
		return token{}, errShort
	}
	t := token{kind: tokenOther, header: 1}
	code, length, width := data[0], 0, 0
	switch {
	case msgpcode.IsFixedNum(code):
		return token{kind: tokenNumber, header: 1}, nil
	case msgpcode.IsFixedString(code):
		t.kind, length = tokenText, int(code&msgpcode.FixedStrMask)
	case msgpcode.IsFixedMap(code):
		t.kind, length = tokenMap, int(code&msgpcode.FixedMapMask)
	case msgpcode.IsFixedArray(code):
		t.kind, length = tokenList, int(code&msgpcode.FixedArrayMask)
	case code >= msgpcode.Uint8 && code <= msgpcode.Int64:
		t.kind, length = tokenNumber, 1<<((code-msgpcode.Uint8)%4)
	case code == msgpcode.Float || code == msgpcode.Double:
		t.kind, length = tokenNumber, 4<<(code-msgpcode.Float)
	case code >= msgpcode.Str8 && code <= msgpcode.Str32:
		t.kind, width = tokenText, 1<<(code-msgpcode.Str8)
	case code == msgpcode.Array16 || code == msgpcode.Array32:
		t.kind, width = tokenList, 2<<(code-msgpcode.Array16)
	case code == msgpcode.Map16 || code == msgpcode.Map32:
		t.kind, width = tokenMap, 2<<(code-msgpcode.Map16)
	case msgpcode.IsBin(code):
		width = 1 << (code - msgpcode.Bin8)
	case msgpcode.IsFixedExt(code):
		length = 1 + 1<<(code-msgpcode.FixExt1)
	case msgpcode.IsExt(code):
		t.header, width = 2, 1<<(code-msgpcode.Ext8)
	case code != msgpcode.Nil && code != msgpcode.True && code != msgpcode.False:
		return token{}, fmt.Errorf("0x%02x is not a msgpack code", code)
	}
	t.header += width
	if t.header > len(data) {
		return token{}, errShort
	}
	for _, digit := range data[1 : 1+width] {
		length = length<<8 | int(digit)
	}
	switch t.kind {
	case tokenList:
		t.nested = length
	case tokenMap:
		t.nested = 2 * length
	default:
		t.payload = length
	}
	if t.header+t.payload+t.nested > len(data) {
		return token{}, errShort
	}
	return t, nil
}

// lengthCheck walks msgpack values and holds them to the limits.
type lengthCheck struct {
	rest             []byte
	records, entries int
}

// checkLengths makes sure that data is one msgpack value within the limits, and
// counts its records.
func checkLengths(data []byte) (records int, err error) {
	c := lengthCheck{rest: data}
	if err := c.value(0, false); err != nil {
		return 0, fault(err)
	}
	if len(c.rest) > 0 {
		return 0, fmt.Errorf("%w: %d bytes follow its end", ErrCorrupt, len(c.rest))
	}
	return c.records, nil
}

func (c *lengthCheck) value(depth int, listed bool) error {
	t, err := nextToken(c.rest)
	if err != nil {
		return err
	}
	c.rest = c.rest[t.header+t.payload:]
	c.entries += t.nested
	if listed && t.kind != tokenNumber {
		c.records++
	}
	switch {
	case depth > maxNesting:
		return fmt.Errorf("%w: it nests deeper than %d", ErrTooLarge, maxNesting)
	case t.nested > maxRecords || c.records > maxRecords:
		return fmt.Errorf("%w: it has more than %d records", ErrTooLarge, maxRecords)
	case c.entries > maxEntries:
		return fmt.Errorf("%w: it has more than %d values", ErrTooLarge, maxEntries)
	}
	for range t.nested {
		if err := c.value(depth+1, t.kind == tokenList); err != nil {
			return err
		}
	}
	return nil
}

// repairText returns msgpack data with every string made valid UTF-8. Working
// on the encoded form covers every field, present and future, and leaves the
// caller's value alone. Data that needs no repair is not copied.
func repairText(data []byte) ([]byte, error) {
	var repaired bytes.Buffer
	copied := 0
	for at := 0; at < len(data); {
		t, err := nextToken(data[at:])
		if err != nil {
			return nil, err
		}
		end := at + t.header + t.payload
		if text := data[at+t.header : end]; t.kind == tokenText && !utf8.Valid(text) {
			repaired.Write(data[copied:at])
			if err := msgpack.NewEncoder(&repaired).EncodeString(escapeInvalid(text)); err != nil {
				return nil, err
			}
			copied = end
		}
		at = end
	}
	if copied == 0 {
		return data, nil
	}
	return append(repaired.Bytes(), data[copied:]...), nil
}

// escapeInvalid writes each byte that is not UTF-8 as \xNN, so that names that
// differ only in such bytes stay different.
func escapeInvalid(text []byte) string {
	var escaped strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		if r == utf8.RuneError && size == 1 {
			fmt.Fprintf(&escaped, `\x%02x`, text[0])
		} else {
			escaped.Write(text[:size])
		}
		text = text[size:]
	}
	return escaped.String()
}
