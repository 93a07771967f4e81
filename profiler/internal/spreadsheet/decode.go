package spreadsheet

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"commlens/profiler/internal/units"
)

// ReadText returns a text file as UTF-8 without a byte order mark, with "\n" at
// the end of each line. It refuses one of more than limit bytes.
func ReadText(in io.Reader, limit int64) ([]byte, error) {
	limited := &io.LimitedReader{R: in, N: limit + 1}
	decoded := transform.NewReader(limited, unicode.BOMOverride(unicode.UTF8.NewDecoder()))
	var text bytes.Buffer
	_, err := io.CopyN(&text, decoded, 4096)
	if bytes.IndexByte(text.Bytes(), 0) >= 0 {
		return nil, errors.New("it is not a text file; unpack it, or save it as UTF-8")
	}
	if err == nil {
		_, err = text.ReadFrom(decoded)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	} else if limited.N == 0 {
		return nil, fmt.Errorf("it is larger than the limit of %s", units.Bytes(uint64(limit)))
	}
	if bytes.IndexByte(text.Bytes(), '\r') < 0 {
		return text.Bytes(), nil
	}
	return bytes.ReplaceAll(bytes.ReplaceAll(text.Bytes(), []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n")), nil
}
