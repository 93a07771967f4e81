package format

import (
	"bytes"
	"fmt"
	"strconv"

	"github.com/vmihailenco/msgpack/v5"
)

// Text returns the text twin of a profile: every key and value in the file's own
// order, keys that this build does not know included. It does not validate
// indexes, so that a faulty file can be looked at.
func (s Source) Text() (string, error) { return readAs(s, decodeText) }

// Tree returns the same content as Text, as maps and slices.
func (s Source) Tree() (map[string]any, error) {
	return readAs(s, func(content []byte) (tree map[string]any, err error) {
		err = unseal(content, profileFormat, Version, func(data []byte) error { return msgpack.Unmarshal(data, &tree) })
		return tree, err
	})
}

func decodeText(content []byte) (string, error) {
	var twin textTwin
	err := unseal(content, profileFormat, Version, func(data []byte) error {
		twin.rest = data
		twin.lines("")
		return nil
	})
	return twin.out.String(), err
}

// textTwin prints msgpack data that has passed checkLengths.
type textTwin struct {
	rest []byte
	out  bytes.Buffer
}

func (w *textTwin) peek() token {
	t, _ := nextToken(w.rest)
	return t
}

func (w *textTwin) take() (token, []byte) {
	t := w.peek()
	raw := w.rest[:t.header+t.payload]
	w.rest = w.rest[len(raw):]
	return t, raw
}

// lines prints one line for each plain value and each record of a list, under
// its whole name, so that grep and diff work on the result.
func (w *textTwin) lines(name string) {
	const longestName = 200 // a longer one is not repeated for each of its parts
	t := w.peek()
	switch {
	case t.nested == 0 || len(name) > longestName:
	case t.kind == tokenMap:
		w.take()
		if name != "" {
			name += "."
		}
		for range t.nested / 2 {
			start := w.out.Len()
			w.key()
			key := string(w.out.Bytes()[start:])
			w.out.Truncate(start)
			w.lines(name + key)
		}
		return
	case w.listsRecords(t):
		w.take()
		for i := range t.nested {
			w.line(fmt.Sprintf("%s[%d]", name, i))
		}
		return
	}
	w.line(name)
}

func (w *textTwin) listsRecords(list token) bool {
	first, _ := nextToken(w.rest[list.header:])
	return first.kind == tokenMap
}

func (w *textTwin) line(name string) {
	w.out.WriteString(name + " ")
	w.value()
	w.out.WriteByte('\n')
}

// key prints a map's key, without quotes if it needs none.
func (w *textTwin) key() {
	t := w.peek()
	text := w.rest[t.header : t.header+t.payload]
	special := func(r rune) bool { return r != '_' && (r < '0' || r > '9') && (r|0x20 < 'a' || r|0x20 > 'z') }
	if t.kind != tokenText || len(text) == 0 || bytes.ContainsFunc(text, special) {
		w.value()
		return
	}
	w.take()
	w.out.Write(text)
}

func (w *textTwin) value() {
	t, raw := w.take()
	switch t.kind {
	case tokenText:
		w.out.WriteString(strconv.Quote(string(raw[t.header:])))
	case tokenList:
		w.sequence("[", "]", t.nested, w.value)
	case tokenMap:
		w.sequence("{", "}", t.nested/2, func() {
			w.key()
			w.out.WriteByte('=')
			w.value()
		})
	default:
		var value any
		switch err := msgpack.Unmarshal(raw, &value); {
		case err != nil:
			fmt.Fprintf(&w.out, "0x%x", raw)
		case value == nil:
			w.out.WriteString("nil")
		default:
			fmt.Fprint(&w.out, value)
		}
	}
}

func (w *textTwin) sequence(opening, closing string, length int, entry func()) {
	w.out.WriteString(opening)
	for i := range length {
		if i > 0 {
			w.out.WriteByte(' ')
		}
		entry()
	}
	w.out.WriteString(closing)
}
