package format

import (
	"errors"
	"fmt"
	"slices"

	"github.com/vmihailenco/msgpack/v5"
)

// A pack is a zip archive of a run's files, and of an index.
const (
	// PackVersion is the newest version that this build reads, and the one that it writes.
	PackVersion   = 1
	PackSuffix    = ".commlens"
	PackIndexName = "commlens-index.zst"
	packFormat    = "commlens-pack"
)

// PackIndex is what a pack holds besides the ranks' files.
type PackIndex struct {
	// Listing is the sum of a CRC-32 for each other member: of its name, a space
	// and its size in decimal. Zip has no checksum of its own directory.
	Listing    uint32           `msgpack:"listing"`
	Unreadable []UnreadableFile `msgpack:"unreadable"`
	Modules    []ResolvedModule `msgpack:"modules"`
	Sources    []SourceLines    `msgpack:"sources"`
}

// UnreadableFile is a rank's file that could not be put in the pack.
type UnreadableFile struct {
	Name   string `msgpack:"name"`
	Reason string `msgpack:"reason"`
}

// ResolvedModule holds the meaning of every recorded address in one build.
type ResolvedModule struct {
	Module Module `msgpack:"module"`
	// Problem says why its files could not be read; it follows its path in a sentence.
	Problem   string             `msgpack:"problem"`
	Debug     bool               `msgpack:"debug"` // it had debug information
	Calls     []ResolvedCall     `msgpack:"calls"`
	Variables []ResolvedVariable `msgpack:"variables"`
}

// ResolvedCall is the meaning of a return address.
type ResolvedCall struct {
	Address uint64         `msgpack:"address"`
	Places  []ResolvedLine `msgpack:"places"` // the innermost inlined first; never empty
}

// ResolvedLine is a line of a function. What is unknown is empty, or 0.
type ResolvedLine struct {
	Function string `msgpack:"function"`
	File     string `msgpack:"file"`
	Line     int    `msgpack:"line"`
}

// ResolvedVariable names the static variable that begins at an address.
type ResolvedVariable struct {
	Address uint64 `msgpack:"address"`
	Name    string `msgpack:"name"`
}

// SourceLines is a run of lines from a source file, without their endings.
type SourceLines struct {
	File           string   `msgpack:"file"` // as in ResolvedLine
	ModifiedUnixNs int64    `msgpack:"modified_unix_ns"`
	First          int      `msgpack:"first"` // from 1
	Lines          []string `msgpack:"lines"`
}

// EncodePackIndex returns the content of a pack's index. It refuses one that
// could not be read back.
func EncodePackIndex(index *PackIndex) ([]byte, error) {
	content, err := new(sealer).seal(packFormat, PackVersion, "index", index)
	if err == nil {
		_, err = DecodePackIndex(content)
	}
	return content, err
}

// DecodePackIndex reads and validates a pack's index.
func DecodePackIndex(content []byte) (*PackIndex, error) {
	var envelope struct {
		Index *PackIndex `msgpack:"index"`
	}
	err := unseal(content, packFormat, PackVersion, func(data []byte) error {
		if err := msgpack.Unmarshal(data, &envelope); err != nil {
			return err
		}
		return envelope.Index.validate()
	})
	if err != nil {
		return nil, err
	}
	return envelope.Index, nil
}

func (index *PackIndex) validate() error {
	const maxLines = 1 << 30
	if index == nil {
		return errors.New("it has no index")
	}
	for _, module := range index.Modules {
		for _, call := range module.Calls {
			if len(call.Places) == 0 || slices.ContainsFunc(call.Places, func(p ResolvedLine) bool { return p.Line < 0 }) {
				return fmt.Errorf("the address %#x has no place, or a negative line", call.Address)
			}
		}
	}
	for _, lines := range index.Sources {
		if lines.First < 1 || lines.First > maxLines {
			return fmt.Errorf("some source begins at line %d, expected 1 to %d", lines.First, maxLines)
		}
	}
	return nil
}
