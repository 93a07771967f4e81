package heap

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"io"
	"os"
	"slices"
	"sort"

	"commlens/profiler/format"
)

// self is this process in /proc. /proc/self is empty once main has exited.
const self = "/proc/thread-self"

var order = binary.NativeEndian

// statics knows where the program's variables begin and end. Their names are
// looked up offline.
type statics struct {
	module    int
	bias      uint64
	variables []addressRange // by address
}

// readStatics reads the symbol table of the running program, and finds nothing
// in a stripped one. Package debug/elf would add a megabyte to every rank.
func readStatics(place func(uint64) format.Frame) *statics {
	inside := entryPoint() + 1
	frame := place(inside)
	s := &statics{module: frame.Module, bias: inside - frame.Address}
	file, err := os.Open(self + "/exe")
	if err != nil {
		return s
	}
	defer file.Close()
	if frame.Module != format.NoModule {
		s.read(file)
	}
	return s
}

func (s *statics) read(file io.ReaderAt) {
	const sectionBytes, symbolBytes, symbolTable, dynamicSymbols, object = 64, 24, 2, 11, 1
	var header, section [sectionBytes]byte
	if _, err := file.ReadAt(header[:], 0); err != nil {
		return
	}
	for i := range uint64(order.Uint16(header[60:])) {
		if _, err := file.ReadAt(section[:], int64(order.Uint64(header[40:])+i*sectionBytes)); err != nil {
			break
		}
		kind, offset, size := order.Uint32(section[4:]), int64(order.Uint64(section[24:])), int64(order.Uint64(section[32:]))
		if kind != symbolTable && kind != dynamicSymbols || offset < 0 || size < 0 { // the loader never checks sections
			continue
		}
		symbols := bufio.NewReaderSize(io.NewSectionReader(file, offset, size), 1<<16)
		for symbol := make([]byte, symbolBytes); ; {
			if _, err := io.ReadFull(symbols, symbol); err != nil {
				break
			}
			if bytes := order.Uint64(symbol[16:]); symbol[4]&15 == object && order.Uint16(symbol[6:]) != 0 && bytes > 0 {
				s.variables = append(s.variables, addressRange{start: s.bias + order.Uint64(symbol[8:]), bytes: bytes})
			}
		}
	}
	slices.SortFunc(s.variables, func(a, b addressRange) int {
		return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(a.bytes, b.bytes))
	})
}

func entryPoint() uint64 {
	const entryKey = 9
	vector, _ := os.ReadFile(self + "/auxv") // without it, no variable is known
	for ; len(vector) >= 16; vector = vector[16:] {
		if order.Uint64(vector) == entryKey {
			return order.Uint64(vector[8:])
		}
	}
	return 0
}

func (s *statics) holding(address uint64) (addressRange, bool) {
	after := sort.Search(len(s.variables), func(i int) bool { return s.variables[i].start > address })
	if after == 0 {
		return addressRange{}, false
	}
	v := s.variables[after-1]
	return v, address-v.start < v.bytes
}
