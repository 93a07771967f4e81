package format

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"math"
	"os"
	"strings"

	"github.com/DataDog/zstd"
	"github.com/vmihailenco/msgpack/v5"
)

// The reasons why a file's content cannot be read.
var (
	ErrEmpty     = errors.New("empty")
	ErrTruncated = errors.New("truncated")
	ErrCorrupt   = errors.New("corrupt")
	ErrForeign   = errors.New("not a commlens profile")
	ErrTooNew    = errors.New("too new")
	ErrTooLarge  = errors.New("too large")
)

const zstdMagic = "\x28\xb5\x2f\xfd"

// FileError says why a file cannot be read.
type FileError struct {
	Path  string
	Cause error
}

func (e *FileError) Error() string { return e.Path + ": " + e.Cause.Error() }
func (e *FileError) Unwrap() error { return e.Cause }

// ReadFile reads and validates a profile: every index in the result is in
// range. Its error is a *FileError.
func ReadFile(path string) (*Profile, error) {
	return readAs(path, Decode)
}

func readAs[T any](path string, decode func([]byte) (T, error)) (value T, err error) {
	content, err := readBounded(path)
	if err == nil {
		value, err = decode(content)
	}
	if err == nil {
		return value, nil
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return value, &FileError{Path: path, Cause: err}
}

func readBounded(path string) ([]byte, error) {
	// Opening a pipe would wait for a writer.
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%w: it is not a regular file", ErrForeign)
	case info.Size() > maxBytes:
		return nil, fmt.Errorf("%w: it is over %d MiB", ErrTooLarge, maxBytes>>20)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	// A live rank may have replaced the file since Stat, so its size is a hint.
	content := bytes.NewBuffer(make([]byte, 0, info.Size()+bytes.MinRead))
	_, err = content.ReadFrom(io.LimitReader(file, maxBytes))
	return content.Bytes(), err
}

// Decode is ReadFile for a file's content.
func Decode(content []byte) (*Profile, error) {
	data, err := unseal(content)
	if err != nil {
		return nil, err
	}
	var envelope struct {
		Profile *Profile `msgpack:"profile"`
	}
	if err := msgpack.Unmarshal(data, &envelope); err != nil {
		return nil, fault(err)
	}
	if envelope.Profile == nil {
		return nil, fmt.Errorf("%w: it has no profile", ErrCorrupt)
	}
	if err := envelope.Profile.Validate(); err != nil {
		return nil, fault(err)
	}
	return envelope.Profile, nil
}

// unseal returns the msgpack data of a file, once it is safe to decode.
func unseal(content []byte) ([]byte, error) { return unsealAs(content, profileFormat, Version) }

func unsealAs(content []byte, name string, newest int) ([]byte, error) {
	data, err := decompress(content)
	if err != nil {
		return nil, err
	}
	version, headErr := readHead(data, name)
	body := data[:max(len(data)-checksumSize, 0)]
	sealed := bytes.HasSuffix(body, []byte(trailer))
	switch {
	case sealed && crc32.ChecksumIEEE(body) != binary.BigEndian.Uint32(data[len(body):]):
		return nil, fmt.Errorf("%w: its checksum does not match", ErrCorrupt)
	case headErr != nil:
		return nil, headErr
	case version > newest:
		return nil, fmt.Errorf("%w: it has format version %d and this commlens reads up to %d; use a newer commlens",
			ErrTooNew, version, newest)
	case version < 1:
		return nil, fmt.Errorf("%w: there is no format version %d", ErrCorrupt, version)
	case !sealed:
		return nil, fmt.Errorf("%w: it does not end in a checksum", ErrCorrupt)
	}
	return data, checkLengths(data)
}

// readHead returns the version from the envelope's first two keys.
func readHead(data []byte, name string) (int, error) {
	const headSize = 64
	decoder := msgpack.NewDecoder(bytes.NewReader(data[:min(len(data), headSize)]))
	expect := func(want string) bool {
		got, err := decoder.DecodeString()
		return err == nil && got == want
	}
	if _, err := decoder.DecodeMapLen(); err == nil && expect("format") && expect(name) && expect("version") {
		if version, err := decoder.DecodeInt(); err == nil {
			return version, nil
		}
	}
	return 0, fmt.Errorf("%w: it is zstd data of another kind", ErrForeign)
}

// decompress works in one pass into a buffer that grows only as data arrives, so
// that neither a declared size nor a declared window is ever allocated.
func decompress(content []byte) ([]byte, error) {
	truncated := fmt.Errorf("%w: it stops after %d bytes, in the middle of its data", ErrTruncated, len(content))
	switch {
	case len(content) == 0:
		return nil, fmt.Errorf("%w: the rank started but has saved nothing", ErrEmpty)
	case strings.HasPrefix(zstdMagic, string(content[:min(len(content), len(zstdMagic)+1)])):
		return nil, truncated
	case !bytes.HasPrefix(content, []byte(zstdMagic)):
		return nil, fmt.Errorf("%w: it is not zstd data", ErrForeign)
	}
	for room := min(8*len(content), maxBytes); ; room = min(4*room, maxBytes) {
		data := make([]byte, room)
		size, err := zstd.DecompressInto(data, content)
		switch {
		case err == nil:
			return data[:size], nil
		case err.Error() == "Src size is incorrect":
			return nil, truncated
		case !zstd.IsDstSizeTooSmallError(err) || declaredSize(content) <= uint64(room):
			return nil, fmt.Errorf("%w: zstd says: %w", ErrCorrupt, err)
		case room == maxBytes:
			return nil, fmt.Errorf("%w: it expands to over %d MiB", ErrTooLarge, maxBytes>>20)
		}
	}
}

// declaredSize returns the size in a zstd frame's header (RFC 8878, 3.1.1.1), or
// the greatest number if there is none.
func declaredSize(content []byte) uint64 {
	descriptor, fields := content[len(zstdMagic)], content[len(zstdMagic)+1:]
	singleSegment := int(descriptor >> 5 & 1)
	start := 1 - singleSegment + [...]int{0, 1, 2, 4}[descriptor&3]
	width := [...]int{singleSegment, 2, 4, 8}[descriptor>>6]
	if width == 0 || start+width > len(fields) {
		return math.MaxUint64
	}
	var digits [8]byte
	copy(digits[:], fields[start:start+width])
	if width == 2 {
		return binary.LittleEndian.Uint64(digits[:]) + 256
	}
	return binary.LittleEndian.Uint64(digits[:])
}

// fault files an error that has no other reason under ErrCorrupt.
func fault(err error) error {
	if errors.Is(err, ErrTooLarge) {
		return err
	}
	return fmt.Errorf("%w: %w", ErrCorrupt, err)
}
