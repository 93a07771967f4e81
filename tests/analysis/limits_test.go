package analysis

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/DataDog/zstd"

	"commlens/profiler/format"
	. "commlens/tests/internal/harness"
	"commlens/tests/testbed"
)

// capped runs the tool with 1 GiB of data, 20 s of CPU time, and the readers of
// a large machine. Past either limit it dies with another status than 1.
func capped(t *testing.T, arguments ...string) testbed.Outcome {
	t.Helper()
	const script = `ulimit -d 1048576 && ulimit -t 20 && GOMAXPROCS=8 exec "$@"`
	return RunCommand(t, append([]string{"sh", "-c", script, "sh", testbed.Tool()}, arguments...)...)
}

func checkRefusal(t *testing.T, reason string, arguments ...string) {
	t.Helper()
	if outcome := capped(t, arguments...); outcome.Status != 1 || outcome.Stdout != "" || !strings.Contains(outcome.Stderr, reason) {
		t.Errorf("%v: got status %d, want 1 and %q\n%.600s", arguments, outcome.Status, reason, outcome.Stderr)
	}
}

// sealed returns a file of a kind whose checksum is right, whatever its value.
func sealed(t *testing.T, kind, key string, value []byte) []byte {
	text := func(s string) []byte { return append([]byte{0xa0 | byte(len(s))}, s...) }
	data := slices.Concat([]byte{0x84}, text("format"), text("commlens-"+kind), text("version"), []byte{1}, text(key), value, text("crc32"), []byte{0xce})
	content, err := zstd.CompressLevel(nil, binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data)), 1)
	Check(t, err)
	return content
}

// list returns a msgpack list that claims to have count entries.
func list(count uint32, entries []byte) []byte {
	return append(binary.BigEndian.AppendUint32([]byte{0xdd}, count), entries...)
}

// bomb returns a zstd frame of 8 GiB of zeros, in 256 KiB (RFC 8878, 3.1.1).
func bomb() []byte {
	const blocks, runOf128KiB = 1 << 16, "\x02\x00\x10\x00"
	return []byte("\x28\xb5\x2f\xfd\x00\x38" + strings.Repeat(runOf128KiB, blocks-1) + "\x03\x00\x10\x00")
}

func sparseFile(t *testing.T, path string, start []byte, size int64) {
	Check(t, os.WriteFile(path, start, 0o666))
	Check(t, os.Truncate(path, size))
}

func TestProfilesPastALimitAreRefused(t *testing.T) {
	const records = 1 << 21
	profile := func(key string, value []byte) []byte {
		return sealed(t, "profile", "profile", slices.Concat([]byte{0x81, 0xa0 | byte(len(key))}, []byte(key), value))
	}
	for reason, content := range map[string][]byte{
		"expands to over 256 MiB":    bomb(),
		"nests deeper than 32":       profile("x", append(bytes.Repeat([]byte{0x91}, 1<<20), 0)),
		"runs past the end":          profile("sites", list(1<<32-1, nil)),
		"more than 2097152 records":  profile("sites", list(records+1, bytes.Repeat([]byte{0x80}, records+1))),
		"more than 16777216 values":  profile("x", list(9, bytes.Repeat(list(records, make([]byte, records)), 9))),
		"expected 1 to 16777216":     profile("world_size", []byte{0xce, 1, 0, 0, 1}),
		"the world size is 0":        profile("sites", list(records/2, bytes.Repeat([]byte{0x80}, records/2))),
		"too large: it is over 256 ": nil,
	} {
		// Six of the largest would pass the cap, if they were read at once.
		const ranks = 6
		dir := t.TempDir()
		good := &format.Profile{WorldSize: 3 + ranks, Regions: []format.Region{{}}}
		for rank := range good.WorldSize {
			path := filepath.Join(dir, format.RankPath(rank, good.WorldSize, format.ProfileSuffix))
			switch good.Rank = rank; {
			case rank < 3:
				Check(t, format.WriteFile(path, good))
			case content == nil:
				sparseFile(t, path, nil, 1<<40)
			default:
				Check(t, os.WriteFile(path, content, 0o666))
			}
		}
		if outcome := capped(t, "report", dir); outcome.Status != 0 || strings.Count(outcome.Stderr, reason) != ranks || !strings.Contains(outcome.Stdout, "partial") {
			t.Errorf("got status %d, want a partial run and %d times %q\n%.600s", outcome.Status, ranks, reason, outcome.Stderr)
		}
		checkRefusal(t, reason, "report", keepOnly(t, dir, 3))
	}
}

// keepOnly returns a run of one rank's profile.
func keepOnly(t *testing.T, dir string, rank int) string {
	alone, name := t.TempDir(), format.RankPath(rank, 1, format.ProfileSuffix)
	Check(t, os.Rename(filepath.Join(dir, name), filepath.Join(alone, name)))
	return alone
}

func TestTracesPastALimitAreRefused(t *testing.T) {
	dir := t.TempDir()
	Check(t, format.WriteFile(filepath.Join(dir, "rank-0"+format.ProfileSuffix), &format.Profile{WorldSize: 1, Regions: []format.Region{{}}}))
	path := filepath.Join(dir, "rank-0"+format.TraceSuffix)
	length := func(size int) []byte {
		return binary.LittleEndian.AppendUint32([]byte("\x50\x2a\x4d\x18\x04\x00\x00\x00"), uint32(size))
	}
	for reason, frame := range map[string][]byte{
		"expands to over 256 MiB": bomb(),
		"nests deeper than 32":    sealed(t, "trace", "block", append(bytes.Repeat([]byte{0x91}, 1<<20), 0)),
	} {
		Check(t, os.WriteFile(path, append(length(len(frame)), frame...), 0o666))
		checkRefusal(t, reason, "waits", dir)
	}
	sparseFile(t, path, length(1<<32-1), 1<<40)
	checkRefusal(t, "no block begins at byte 0", "waits", dir)
}

func TestOtherInputsPastALimitAreRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "input")
	sparseFile(t, path, []byte("PK\x03\x04"), 1<<40)
	checkRefusal(t, "no readable directory", "report", path)
	checkRefusal(t, "not a text file", "phases", "--from-csv", path)
	checkRefusal(t, "not a text file", "phases", "--from-csv", "/dev/zero")
	checkRefusal(t, "a folder or a regular file", "report", "/dev/zero")

	// A zip directory of nameless members, and the record that ends it.
	const members, entryBytes, endBytes = 3 << 19, 46, 22
	entry, end := make([]byte, entryBytes), make([]byte, endBytes)
	copy(entry, "PK\x01\x02")
	copy(end, "PK\x05\x06")
	binary.LittleEndian.PutUint32(end[12:], members*entryBytes)
	Check(t, os.WriteFile(path, append(bytes.Repeat(entry, members), end...), 0o666))
	checkRefusal(t, "at most 1048576 files", "report", path)
}

// A profile of a few bytes can claim the largest world.
func TestOneRankOfTheLargestWorldFitsTheCap(t *testing.T) {
	dir := t.TempDir()
	Check(t, format.WriteFile(filepath.Join(dir, "rank-0"+format.ProfileSuffix), &format.Profile{WorldSize: format.MaxWorldSize, Regions: []format.Region{{}}}))
	for _, command := range []string{"report", "status", "memory"} {
		if outcome := capped(t, command, dir); outcome.Status != 0 || !strings.Contains(outcome.Stdout, "1-16777215") {
			t.Errorf("%s: got status %d\n%.600s%.600s", command, outcome.Status, outcome.Stdout, outcome.Stderr)
		}
	}
	checkRefusal(t, "has no trace", "waits", dir)
}
