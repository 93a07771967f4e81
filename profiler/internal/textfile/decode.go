package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"commlens/profiler/internal/units"
)

// ReadText returns a text file as UTF-8 without a byte order mark, with "\n" at
// the end of each line. It refuses one of more than limit bytes.
func ReadText(in io.Reader, limit int64) ([]byte, error) {
	limited := &io.LimitedReader{R: in, N: limit + 1}
	decoded := transform.NewReader(limited, decoder())
	// In pieces, so that a refusal costs no more memory than what was read.
	var pieces [][]byte
	for size, ended := int64(4096), false; !ended; size = min(2*size, 16<<20) {
		piece := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
		_, err := io.CopyN(piece, decoded, size)
		if len(pieces) == 0 && bytes.IndexByte(piece.Bytes(), 0) >= 0 {
			return nil, errors.New("it is not a text file; unpack it, or save it as UTF-8")
		}
		ended = errors.Is(err, io.EOF)
		if err != nil && !ended {
			return nil, err
		} else if limited.N == 0 || CheckSize(in, limit) != nil {
			return nil, tooLarge(limit)
		}
		pieces = append(pieces, piece.Bytes())
	}
	text := bytes.Join(pieces, nil)
	if bytes.IndexByte(text, '\r') < 0 {
		return text, nil
	}
	return bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n")), nil
}

// CheckSize refuses a file of more than limit bytes without reading it. A pipe passes.
func CheckSize(in io.Reader, limit int64) error {
	if file, ok := in.(*os.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() && info.Size() > limit {
			return tooLarge(limit)
		}
	}
	return nil
}

func tooLarge(limit int64) error {
	return fmt.Errorf("it is larger than the limit of %s", units.Bytes(uint64(limit)))
}

// decoder gives valid UTF-8. BOMOverride alone checks nothing after UTF-8's own mark.
func decoder() transform.Transformer {
	return transform.Chain(unicode.BOMOverride(transform.Nop), unicode.UTF8.NewDecoder())
}
