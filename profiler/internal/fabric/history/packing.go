package history

import (
	"bytes"
	"io"

	"github.com/DataDog/zstd"
	"github.com/vmihailenco/msgpack/v5"
)

// A stored value is MessagePack, compressed if it is long. No value of ours starts
// as zstd does.
const (
	zstdMagic       = "\x28\xb5\x2f\xfd"
	maxUncompressed = 512
)

func pack(value any) ([]byte, error) {
	var plain bytes.Buffer
	if err := encode(&plain, value); err != nil || plain.Len() <= maxUncompressed {
		return plain.Bytes(), err
	}
	return zstd.CompressLevel(nil, plain.Bytes(), 1)
}

func encode(to io.Writer, value any) error {
	encoder := msgpack.NewEncoder(to)
	encoder.UseCompactInts(true)
	encoder.UseCompactFloats(true)
	return encoder.Encode(value)
}

func unpack(content []byte, into any) (err error) {
	if bytes.HasPrefix(content, []byte(zstdMagic)) {
		content, err = zstd.Decompress(nil, content)
	}
	if err != nil || msgpack.Unmarshal(content, into) != nil {
		return errDamaged
	}
	return nil
}
