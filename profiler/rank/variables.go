package rank

import (
	"encoding/binary"
	"math"
	"slices"
	"strings"

	"commlens/profiler/format"
)

// readVariable takes the payload of an event.Variable.
func (r *recorder) readVariable(payload []byte) {
	fields := strings.SplitN(string(payload), "\x00", 4)
	read := format.Variable{Name: fields[0], Class: fields[1], Description: fields[2]}
	for word := range slices.Chunk([]byte(fields[3]), 8) {
		read.Values = append(read.Values, math.Float64frombits(binary.NativeEndian.Uint64(word)))
	}
	if read.Peak = read.Sum(); !read.IsSummable() {
		return
	}
	i := slices.IndexFunc(r.variables, func(v format.Variable) bool { return v.Name == read.Name && v.Class == read.Class })
	if i < 0 {
		r.variables = append(r.variables, read)
		return
	}
	read.Peak = max(read.Peak, r.variables[i].Peak)
	r.variables[i] = read
}
