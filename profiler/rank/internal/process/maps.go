package process

import (
	"bufio"
	"iter"
	"os"
	"strconv"
	"strings"
)

// Mapping is one stretch of an address space.
type Mapping struct {
	Start, End, Offset uint64
	Mode               string // four letters, such as r-xp
	Path               string // of its file, or the kernel's name for it; perhaps empty
}

// Mappings yields those of a maps file of /proc, by address. One that cannot be
// read has none.
func Mappings(path string) iter.Seq[Mapping] {
	return func(yield func(Mapping) bool) {
		file, err := os.Open(path)
		if err != nil {
			return
		}
		defer file.Close()
		for lines := bufio.NewScanner(file); lines.Scan(); {
			// start-end permissions offset device inode path
			fields := strings.SplitN(lines.Text(), " ", 6)
			if len(fields) < 6 || len(fields[1]) < 4 {
				continue
			}
			from, to, _ := strings.Cut(fields[0], "-")
			if !yield(Mapping{hexNumber(from), hexNumber(to), hexNumber(fields[2]), fields[1], strings.TrimLeft(fields[5], " ")}) {
				return
			}
		}
	}
}

func hexNumber(text string) uint64 {
	number, _ := strconv.ParseUint(text, 16, 64) // the kernel writes numbers
	return number
}
