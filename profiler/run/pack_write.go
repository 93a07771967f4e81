package run

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"commlens/profiler/format"
	"commlens/profiler/internal/progress"
	"commlens/profiler/internal/readahead"
)

// Describer supplies what a pack must carry besides the ranks' files.
// [commlens/profiler/symbol.Packer] is one.
type Describer interface {
	// Add is given each profile, and the definitions of each trace.
	Add(*format.Profile)
	// Describe is called last, to fill in the index.
	Describe(*format.PackIndex)
}

// Packed says what went into a pack.
type Packed struct {
	Coverage
	Profiles int    `json:"profiles"`
	Traces   int    `json:"traces"`
	Bytes    uint64 `json:"bytes"`
}

// reading is a rank's file as it was at one moment, though the job still runs.
type reading struct {
	content []byte // of a profile
	size    int64  // of a trace, which only grows
	defined *format.Profile
	damage  error // the file is packed all the same
}

type packer struct {
	*Run
	out     io.Writer
	archive *zip.Writer
	index   format.PackIndex
	mode    fs.FileMode
	copies  map[int]int // of each rank's profile in nodes' files
	result  Packed
}

// Pack writes the files of the selected ranks to out as one. Each profile is its
// rank's last whole save.
func (r *Run) Pack(out io.Writer, selection Selection, withTraces bool, describer Describer) (*Packed, error) {
	files := selected(r.profiles, selection)
	if withTraces {
		files = slices.Concat(files, selected(r.traces, selection))
	}
	if len(files) > maxPackedFiles {
		return nil, fmt.Errorf("%s has %d files, which is %w; --ranks and --no-trace select fewer", r.Dir, len(files),
			errTooManyFiles)
	}
	p := &packer{Run: r, out: out, mode: r.FileMode() &^ 0o022, copies: map[int]int{}}
	p.archive = zip.NewWriter(p)
	check := r.newCheck()
	bar := progress.Start(r.Progress, "packing", int64(len(files)))
	defer bar.Stop()
	for read := range readahead.Each(files, r.readToPack) {
		bar.Add(1)
		file := read.Key
		if err := p.add(file, read.Value, read.Err); err != nil {
			return nil, err
		}
		err := read.Err
		if err == nil {
			err = read.Value.damage
		}
		switch {
		case !file.isTrace() && check.admit(file, read.Value.defined, err):
			p.result.Profiles++
		case file.isTrace() && err != nil:
			check.BadFiles = append(check.BadFiles, r.bad(file, err))
		}
		if read.Value.defined != nil {
			describer.Add(read.Value.defined)
			if file.isTrace() {
				p.result.Traces++
			}
		}
	}
	var err error
	if p.result.Coverage, err = check.finish(selection); err != nil {
		return nil, err
	}
	describer.Describe(&p.index)
	return &p.result, p.close()
}

func (s *store) readToPack(file rankFile) (r reading, err error) {
	source := s.sourceOf(file)
	if !file.isTrace() {
		if r.content, err = source.Content(); err == nil {
			r.defined, r.damage = format.Decode(r.content)
		}
		return r, err
	}
	// The size comes first, so that the definitions cover all that is packed.
	if err := source.Use(func(content *io.SectionReader) error {
		r.size = content.Size()
		return nil
	}); err != nil {
		return r, err
	}
	trace, damage := source.OpenTrace()
	r.damage = damage
	if damage == nil {
		for err == nil {
			_, err = trace.Next()
		}
		r.defined = trace.Definitions
		_, r.damage = trace.End()
	}
	return r, nil
}

func (p *packer) add(file rankFile, r reading, unreadable error) error {
	if file.node != nil {
		file.name = p.nameOf(file)
	}
	if errors.Is(unreadable, format.ErrEmpty) {
		unreadable = nil // an empty member says the same
	}
	switch {
	case unreadable != nil:
		p.index.Unreadable = append(p.index.Unreadable,
			format.UnreadableFile{Name: file.name, Reason: format.Cause(unreadable).Error()})
		return nil
	case !file.isTrace():
		p.index.Listing += listingOf(file.name, uint64(len(r.content)))
		return p.copy(file.name, bytes.NewReader(r.content), int64(len(r.content)))
	}
	p.index.Listing += listingOf(file.name, uint64(r.size))
	return p.source(file.name).Use(func(content *io.SectionReader) error { return p.copy(file.name, content, r.size) })
}

// nameOf names a profile from a node's file as its rank's own. A second one of that
// rank, from another launch, goes in a subfolder.
func (p *packer) nameOf(file rankFile) string {
	earlier := p.copies[file.rank]
	p.copies[file.rank]++
	return strings.Repeat("ranks-0/", earlier) + format.RankPath(file.rank, p.WorldSize, format.ProfileSuffix)
}

func (p *packer) copy(name string, content io.Reader, size int64) error {
	header := &zip.FileHeader{Name: name, Method: zip.Store, Modified: p.Start.UTC()}
	header.SetMode(p.mode)
	member, err := p.archive.CreateHeader(header)
	if err == nil {
		_, err = io.CopyN(member, content, size)
	}
	if errors.Is(err, io.EOF) {
		return fmt.Errorf("%s shrank while it was being packed", p.source(name).Path)
	}
	return err
}

func (p *packer) close() error {
	content, err := format.EncodePackIndex(&p.index)
	if err != nil {
		return fmt.Errorf("the symbols and source lines of %s do not fit in a pack: %w", p.Dir, err)
	}
	if err := p.copy(format.PackIndexName, bytes.NewReader(content), int64(len(content))); err != nil {
		return err
	}
	return p.archive.Close()
}

// Write counts the archive's bytes.
func (p *packer) Write(data []byte) (int, error) {
	size, err := p.out.Write(data)
	p.result.Bytes += uint64(size)
	return size, err
}
