package format

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"math/rand/v2"
	"os"
	"slices"

	"github.com/DataDog/zstd"
	"github.com/vmihailenco/msgpack/v5"
)

const (
	profileFormat = "commlens-profile"
	// trailer is the last key and the code of its fixed-width value.
	trailer      = "\xa5crc32\xce"
	checksumSize = 4
	// With the size known in advance, zstd scales its tables to the input: at
	// this level they stay under 600 KB.
	compressionLevel = 1
)

// WriteFile saves p at path. A reader sees the old file or the new one, never
// a part of either.
func WriteFile(path string, p *Profile) error {
	data, err := Encode(p)
	if err != nil {
		return err
	}
	return replaceFile(path, data)
}

// Encode returns the content of p's file.
func Encode(p *Profile) ([]byte, error) { return seal(Version, p) }

// Encoder encodes one profile after another in the same buffers. Its zero value is ready.
type Encoder struct{ sealer sealer }

// Encode returns the content of p's file, which lasts until the next call.
func (e *Encoder) Encode(p *Profile) ([]byte, error) {
	return e.sealer.seal(profileFormat, Version, "profile", p)
}

// IsZero lets the encoder leave out traffic that is tagged omitempty.
func (t Traffic) IsZero() bool { return t == Traffic{} }

// seal wraps a profile in the envelope, checksums it and compresses it.
func seal(version int, profile any) ([]byte, error) {
	return new(sealer).seal(profileFormat, version, "profile", profile)
}

// sealer keeps its buffers from one use to the next, so its result lasts only
// until then.
type sealer struct {
	buffer     bytes.Buffer
	compressed []byte
}

func (s *sealer) seal(name string, version int, key string, value any) ([]byte, error) {
	const envelopeKeys = 4
	buffer := &s.buffer
	buffer.Reset()
	encoder := msgpack.NewEncoder(buffer)
	encoder.UseCompactInts(true)
	encoder.SetSortMapKeys(true)
	if err := errors.Join(
		encoder.EncodeMapLen(envelopeKeys),
		encoder.EncodeMulti("format", name, "version", version, key, value),
	); err != nil {
		return nil, err
	}
	data, err := repairText(buffer.Bytes())
	if err != nil {
		return nil, err
	}
	data = append(data, trailer...)
	data = binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data))
	// With room for all that the buffer could hold, this one grows as seldom.
	s.compressed = slices.Grow(s.compressed[:0], zstd.CompressBound(buffer.Cap()))
	s.compressed, err = zstd.CompressLevel(s.compressed, data, compressionLevel)
	return s.compressed, err
}

// replaceFile writes data beside path and renames it into place. Unlike
// os.CreateTemp it leaves the permissions to the umask.
func replaceFile(path string, data []byte) error {
	temporary := fmt.Sprintf("%s.%08x.tmp", path, rand.Uint32())
	file, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return writeError(path, err)
	}
	_, err = file.Write(data)
	if closeErr := file.Close(); err == nil {
		err = closeErr
	}
	if err == nil {
		err = os.Rename(temporary, path)
	}
	if err != nil {
		_ = os.Remove(temporary) // the first error is the one to tell
		return writeError(path, err)
	}
	return nil
}

// writeError names the file that the caller asked for, not the temporary one.
func writeError(path string, err error) error {
	if cause := errors.Unwrap(err); cause != nil {
		err = cause
	}
	return &fs.PathError{Op: "write", Path: path, Err: err}
}
