package rank

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"commlens/profiler/format"
	"commlens/profiler/rank/internal/stats"
)

// traceFile is a rank's trace on disk, which gives way to the run's profiles
// when space runs out. The output's mutex guards all of it but failed.
type traceFile struct {
	output *output
	file   *os.File
	size   int64 // of the blocks that were written whole
	gaps   stats.Gaps
	failed atomic.Bool // nothing more is written
}

var (
	errTraceRemoved   = errors.New("its file was removed while the job ran")
	errTraceShortened = errors.New("its file was shortened while the job ran")
)

func (f *traceFile) name() string {
	return format.RankPath(f.output.rank, f.output.worldSize, format.TraceSuffix)
}

func (f *traceFile) path() string { return filepath.Join(f.output.folder.path, f.name()) }

// append adds a block, unless an earlier one has failed.
func (f *traceFile) append(block []byte) {
	if f.failed.Load() {
		return
	}
	if err := f.write(block); err != nil {
		f.fail(err)
	}
}

func (f *traceFile) write(block []byte) error {
	if f.file == nil {
		if err := f.create(); err != nil {
			return err
		}
	}
	written, writeErr := f.file.Write(block)
	info, err := f.file.Stat()
	switch {
	case err != nil:
		return err
	case writeErr != nil:
		err = writeErr
	case info.Size() != f.size+int64(written):
		err = errTraceShortened
	default:
		f.size = info.Size()
		return nil
	}
	// No reader can use a part of a block, or a block after a missing one.
	_ = f.file.Truncate(max(info.Size()-int64(written), 0))
	return err
}

func (f *traceFile) create() (err error) {
	if err := f.output.claim(); err != nil {
		return err
	}
	f.file, err = f.output.folder.create(f.name(), os.O_WRONLY|os.O_APPEND)
	return err
}

// fail stops the trace, and says why.
func (f *traceFile) fail(err error) {
	f.failed.Store(true)
	if f.file != nil {
		_ = f.file.Close() // which frees the space of a removed file
	}
	text := fmt.Sprintf("stops early, since it could not be written: %v", cause(err))
	if errors.Is(err, errTraceRemoved) || errors.Is(err, errTraceShortened) {
		text = fmt.Sprintf("is lost in whole or in part, since %v", err)
	}
	f.gaps.Add(format.Gap{Kind: format.GapTraceFailed, Message: "The trace " + text + "."})
	if isFirstOnNode(f.output.name + "-trace-failed") {
		say(fmt.Sprintf("the trace of rank %d %s; the profile goes on", f.output.rank, text))
	}
}

// verify checks that the run's folder still holds all that was written.
func (f *traceFile) verify() {
	if f.file == nil || f.failed.Load() {
		return
	}
	// A network file system reports a failed write only when a descriptor is closed.
	if duplicate, err := unix.FcntlInt(f.file.Fd(), unix.F_DUPFD_CLOEXEC, 0); err == nil {
		if err := unix.Close(duplicate); err != nil {
			f.fail(err)
			return
		}
	}
	info, err := os.Stat(f.path())
	switch {
	case errors.Is(err, os.ErrNotExist):
		f.fail(errTraceRemoved)
	case err == nil && info.Size() != f.size:
		f.fail(errTraceShortened)
	}
}

// saveProfile saves a profile with the trace's gaps. While the disk or the quota
// is full, it takes space from the ends of the run's traces. This rank's own need
// not be enough, since another rank may have written most.
func (f *traceFile) saveProfile(p *format.Profile, save func(*format.Profile) error) error {
	const firstCut, largestCut = 8 << 10, 64 << 20
	f.verify()
	own := slices.Clip(p.Gaps)
	for cut := int64(firstCut); ; cut = min(2*cut, largestCut) {
		p.Gaps = append(own, f.gaps...)
		err := save(p)
		if !errors.Is(err, unix.ENOSPC) && !errors.Is(err, unix.EDQUOT) || f.output.folder.path == "" {
			return err
		}
		if !f.failed.Load() {
			f.fail(err)
		}
		if !f.shortenAny(cut) {
			return save(p) // another rank may just have emptied the last trace
		}
		f.gaps.Add(format.Gap{Kind: format.GapTraceCut,
			Message: fmt.Sprintf("Traces were cut short to make room for the profiles: %v.", cause(err))})
	}
}

// shortenAny shortens one trace of the run, this rank's for as long as it lasts.
func (f *traceFile) shortenAny(cut int64) bool {
	if shorten(f.path(), cut) {
		return true
	}
	for _, pattern := range []string{"rank-*", "ranks-*/rank-*"} {
		names, _ := fs.Glob(os.DirFS(f.output.folder.path), pattern+format.TraceSuffix) // the patterns are valid
		for _, name := range names {
			if shorten(filepath.Join(f.output.folder.path, name), cut) {
				return true
			}
		}
	}
	return false
}

// shorten takes some bytes off the end of a file, and reports whether it had any.
func shorten(path string, cut int64) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode().IsRegular() && info.Size() > 0 && os.Truncate(path, max(info.Size()-cut, 0)) == nil
}
