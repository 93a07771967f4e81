package report

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"reflect"
	"strings"
)

// Schema numbers the layout of all JSON output. Keys are only ever added.
const Schema = 1

// Stream is a list of records that are too many to hold.
type Stream func(visit func(record any)) error

// JSON writes one object that holds "schema" and the fields of each struct in
// parts. A list of records has one to a line, and is encoded as it is written,
// since a matrix can have millions.
func JSON(w io.Writer, parts ...any) error {
	out := &jsonWriter{Writer: bufio.NewWriter(w)}
	out.text(fmt.Sprintf("{\n  \"schema\": %d", Schema))
	for _, part := range parts {
		value := reflect.Indirect(reflect.ValueOf(part))
		for _, field := range reflect.VisibleFields(value.Type()) {
			key, option, _ := strings.Cut(field.Tag.Get("json"), ",")
			if key == "" || key == "-" {
				continue
			}
			content := value.FieldByIndex(field.Index)
			if option == "omitempty" && (content.IsZero() || content.Kind() == reflect.Slice && content.Len() == 0) {
				continue
			}
			out.text(fmt.Sprintf(",\n  %q: ", key))
			out.field(content)
		}
	}
	out.text("\n}\n")
	if out.err != nil {
		return out.err
	}
	return out.Flush()
}

// jsonWriter keeps the first error.
type jsonWriter struct {
	*bufio.Writer
	err error
}

func (w *jsonWriter) text(text string) {
	if w.err == nil {
		_, w.err = w.WriteString(text)
	}
}

func (w *jsonWriter) value(value any) {
	encoded, err := json.Marshal(value)
	if w.err == nil {
		w.err = err
	}
	w.text(string(encoded))
}

func (w *jsonWriter) field(value reflect.Value) {
	switch stream, streams := value.Interface().(Stream); {
	case streams:
		w.records(stream)
	case value.Kind() == reflect.Slice && (value.Len() == 0 || value.Type().Elem().Kind() == reflect.Struct):
		w.records(func(visit func(any)) error {
			for i := range value.Len() {
				visit(value.Index(i).Interface())
			}
			return nil
		})
	default:
		w.value(value.Interface())
	}
}

func (w *jsonWriter) records(stream Stream) {
	separator, end := "\n    ", "]"
	w.text("[")
	err := stream(func(record any) {
		w.text(separator)
		w.value(record)
		separator, end = ",\n    ", "\n  ]"
	})
	w.err = cmp.Or(w.err, err)
	w.text(end)
}
