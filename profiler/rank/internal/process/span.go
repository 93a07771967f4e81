package process

import (
	"encoding/binary"
	"os"

	"golang.org/x/sys/unix"
)

// Span is the addresses from Start up to End.
type Span struct{ Start, End uint64 }

// Holds reports whether an address lies in the span.
func (s Span) Holds(address uint64) bool { return s.Start <= address && address < s.End }

// Release takes the pages of a read-only span out of the resident size, until they are next
// used. It leaves those that no file would bring back: a debugger may have changed some, and a
// restart from a checkpoint can make private copies of all.
func (s Span) Release() {
	const entryBytes, isPresent, isFilePage = 8, 1 << 63, 1 << 61
	pagemap, err := unix.Open(self+"/pagemap", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	defer unix.Close(pagemap)
	var entries [256 * entryBytes]byte
	size := uint64(os.Getpagesize())
	for page, end := (s.Start+size-1)/size, s.End/size; page < end; {
		count, _ := unix.Pread(pagemap, entries[:min(uint64(len(entries)), (end-page)*entryBytes)], int64(page*entryBytes))
		if count < entryBytes {
			return
		}
		first := page // of those that can go
		release := func() {
			if first < page { // it fails only for locked memory
				_, _, _ = unix.Syscall(unix.SYS_MADVISE, uintptr(first*size), uintptr((page-first)*size), unix.MADV_DONTNEED)
			}
			first = page + 1
		}
		for at := 0; at < count; at, page = at+entryBytes, page+1 {
			if entry := binary.NativeEndian.Uint64(entries[at:]); entry&(isPresent|isFilePage) != isPresent|isFilePage {
				release()
			}
		}
		release()
	}
}
