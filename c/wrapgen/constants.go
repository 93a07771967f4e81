package main

import (
	"reflect"
	"regexp"
	"strings"

	"commlens/profiler/config"
	"commlens/profiler/format"
	"commlens/profiler/rank/event"
)

// constantsHeader gives C the constants of package event, and assertions that
// c/base/shared.h lays its structures out as that package does.
func constantsHeader() string {
	var out text
	out.line("%s#define CL_MAX_AWAITED %d", generated, event.MaxAwaited)
	out.line("#define CL_NOTE_BYTES %d", event.NoteBytes)
	out.line("#define CL_PAYLOAD_BYTES %d", event.PayloadBytes)
	out.line("#define CL_MAX_REPEATS %d", event.MaxRepeats)
	out.line("#define CL_ACTIVE_SET %#xull", uint64(event.ActiveSet))
	out.line("#define CL_PYTHON_MARK %#xull", uint64(event.PythonMark))
	out.line("#define CL_CHUNK_RECORDS %d", event.ChunkRecords)
	out.line("#define CL_BLOCK_OBTAINED %d", event.BlockObtained)
	out.line("#define CL_BLOCK_COUNTED %d", event.BlockCounted)
	out.line("#define CL_POOL_SYMMETRIC %d", format.PoolSymmetric)
	out.line("#define CL_POOL_MPI %d", format.PoolMPI)
	out.line("#define CL_MAX_DEPTH %d", config.MaxDepth)
	out.line("#define CL_LIMIT_SHARE %d", config.LimitShare)
	out.line("#define CL_FIXED_SPACE %d", config.FixedSpace)
	out.line("#define CL_START_SPACE %d", config.StartSpace)
	out.line("#define CL_GO_THREADS %d", config.GoThreads)
	out.line("#define CL_MAX_COUNTERS %d", format.MaxCounters)
	out.line("#define CL_VARIABLE_BYTES %d", config.VariableBytes)
	out.line("#define CL_MAX_VALUES %d", format.MaxValues)
	out.line("#define CL_NO_COUNT %#xull", uint64(format.NoCount))
	out.line("#define CL_ANY_RANK (%d)", format.AnyRank)
	out.line("#define CL_NO_RANK (%d)", format.NoRank)
	out.line("#define CL_OUTSIDE_RANK (%d)", format.OutsideRank)
	out.line("#define CL_ANY_TAG (%d)", format.AnyTag)
	for i, name := range event.OpNames {
		out.line("#define CL_OP_%s %d", name, i)
	}
	for i, name := range format.SyncNames {
		out.line("#define CL_SYNC_%s %d", strings.ToUpper(name), i)
	}
	for i, name := range event.FlagNames {
		out.line("#define CL_%s %d", name, 1<<i)
	}
	for i, name := range event.ReasonNames {
		out.line("#define CL_SAVE_%s %d", name, i)
	}

	out.line("#define CL_CHECK_LAYOUTS \\")
	wordStart := regexp.MustCompile(`([a-z])([A-Z])`)
	snake := func(name string) string { return strings.ToLower(wordStart.ReplaceAllString(name, "${1}_$2")) }
	shared := []any{event.Event{}, event.Ring{}, event.Chunk{}, event.Clock{}, event.Process{}, event.PythonLine{}}
	for _, value := range shared {
		layout := reflect.TypeOf(value)
		name := "cl_" + snake(layout.Name())
		out.line("  _Static_assert(sizeof(%s) == %d, \"%[1]s differs from Go's\"); \\", name, layout.Size())
		for field := range layout.Fields() {
			out.line("  _Static_assert(offsetof(%s, %s) == %d, \"%[1]s differs from Go's\"); \\", name,
				snake(field.Name), field.Offset)
		}
	}
	out.line("")
	return out.String()
}
