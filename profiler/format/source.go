package format

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
)

// Source is where one rank's profile or trace is stored: in a file of its own,
// in its node's or in a pack.
type Source struct {
	// Path names it in messages. In a node's file or a pack it is that file's
	// path, a slash and the member's name.
	Path string
	// Packed is nil for the file at Path.
	Packed func() (*io.SectionReader, error)
}

// Use calls read with the bytes that the file holds now.
func (s Source) Use(read func(*io.SectionReader) error) error {
	if s.Packed != nil {
		content, err := s.Packed()
		if err != nil {
			return err
		}
		return read(content)
	}
	file, content, err := OpenRegular(s.Path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }() // it was only read
	return read(content)
}

// OpenRegular opens a file, and refuses a folder, a pipe or a device.
func OpenRegular(path string) (*os.File, *io.SectionReader, error) {
	info, err := os.Stat(path) // opening a pipe would wait for a writer
	if err != nil {
		return nil, nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, nil, fmt.Errorf("%w: it is not a regular file", ErrForeign)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, nil, err
	}
	// A live rank may have written meanwhile.
	if info, err = file.Stat(); err != nil {
		return nil, nil, errors.Join(err, file.Close())
	}
	return file, io.NewSectionReader(file, 0, info.Size()), nil
}

// Content returns a profile's last whole save, still compressed.
func (s Source) Content() ([]byte, error) {
	// A live rank may write during a read, so a fault counts only if it stays.
	const tries = 8
	var before []byte
	for try := 1; ; try++ {
		var content []byte
		var shrank bool
		if err := s.Use(func(file *io.SectionReader) (err error) {
			content, err = readAll(file)
			shrank = int64(len(content)) < file.Size()
			return err
		}); err != nil {
			return nil, err
		}
		save, err := lastSaveIn(content)
		if err == nil && !shrank && bytes.HasPrefix(save, []byte(zstdMagic)) || bytes.Equal(content, before) || try == tries {
			return save, err
		}
		before = content
	}
}

func readAll(file *io.SectionReader) ([]byte, error) {
	if file.Size() > maxBytes {
		return nil, fmt.Errorf("%w: it is over %d MiB", ErrTooLarge, maxBytes>>20)
	}
	content := make([]byte, file.Size())
	size, err := io.ReadFull(file, content)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = nil // the decoder will say that it is truncated
	}
	return content[:size], err
}

// Profile reads and validates a profile: every index in the result is in
// range. Its error is a *FileError.
func (s Source) Profile() (*Profile, error) { return readAs(s, Decode) }

func readAs[T any](s Source, decode func([]byte) (T, error)) (value T, err error) {
	content, err := s.Content()
	if err == nil {
		value, err = decode(content)
	}
	if err != nil {
		return value, fileError(s.Path, err)
	}
	return value, nil
}

// FileError says why a file cannot be read.
type FileError struct {
	Path  string
	Cause error
}

func (e *FileError) Error() string { return e.Path + ": " + e.Cause.Error() }
func (e *FileError) Unwrap() error { return e.Cause }

func fileError(path string, err error) error { return &FileError{Path: path, Cause: Cause(err)} }

// Cause returns an error without the path of the file that it is about.
func Cause(err error) error {
	if fileErr, ok := errors.AsType[*FileError](err); ok {
		return fileErr.Cause
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
