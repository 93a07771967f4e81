package cli

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/DataDog/zstd"

	"commlens/profiler/config"
	"commlens/profiler/format"
	"commlens/profiler/internal/runtest"
)

// unsealed returns the data of a sealed file, without its checksum.
func unsealed(t testing.TB, content []byte) []byte {
	data, err := zstd.Decompress(nil, content)
	runtest.Check(t, err)
	return data[:len(data)-4]
}

// resealed gives data the right checksum, which a fuzzer would never find.
func resealed(t testing.TB, data []byte) []byte {
	content, err := zstd.CompressLevel(nil, binary.BigEndian.AppendUint32(slices.Clone(data), crc32.ChecksumIEEE(data)), 1)
	runtest.Check(t, err)
	return content
}

func sampleArchive(t testing.TB) (archive *zip.Reader, content func(name string) []byte) {
	sample, err := os.ReadFile(samplePack)
	runtest.Check(t, err)
	archive, err = zip.NewReader(bytes.NewReader(sample), int64(len(sample)))
	runtest.Check(t, err)
	return archive, func(name string) []byte {
		member, err := archive.Open(name)
		runtest.Check(t, err)
		data, err := io.ReadAll(member)
		runtest.Check(t, err)
		return data
	}
}

// withIndex writes the sample pack with another index.
func withIndex(t testing.TB, path string, index []byte) {
	archive, content := sampleArchive(t)
	var out bytes.Buffer
	writer := zip.NewWriter(&out)
	for _, member := range archive.File {
		data := index
		if member.Name != format.PackIndexName {
			data = content(member.Name)
		}
		file, err := writer.CreateHeader(&zip.FileHeader{Name: member.Name})
		runtest.Check(t, err)
		_, err = file.Write(data)
		runtest.Check(t, err)
	}
	runtest.Check(t, writer.Close())
	runtest.Check(t, os.WriteFile(path, out.Bytes(), 0o666))
}

// FuzzPackIndex holds that an index is either refused or serves every site.
func FuzzPackIndex(f *testing.F) {
	_, content := sampleArchive(f)
	f.Add(unsealed(f, content(format.PackIndexName)))
	path := filepath.Join(f.TempDir(), "run"+format.PackSuffix)
	f.Fuzz(func(t *testing.T, data []byte) {
		sealed := resealed(t, data)
		if _, err := format.DecodePackIndex(sealed); err != nil {
			return
		}
		withIndex(t, path, sealed)
		opened, _, _ := commlens("status", path)
		for _, command := range [][]string{{"report", "--html", "-", "--no-trace"}, {"pack", "-o", "-"}} {
			if status, _, stderr := commlens(append(command, path)...); status != opened {
				t.Errorf("%v: %s", command, stderr)
			}
		}
	})
}

// FuzzTraceAnalyses puts any block, and any bytes, in the place of one rank's
// trace. The other rank's is whole, so every analysis must give a result.
func FuzzTraceAnalyses(f *testing.F) {
	const lengthBytes = 12
	archive, content := sampleArchive(f)
	dir := f.TempDir()
	runtest.Check(f, os.CopyFS(dir, archive))
	name := format.RankPath(1, 2, format.TraceSuffix)
	trace := content(name)
	f.Add(unsealed(f, trace[lengthBytes:][:binary.LittleEndian.Uint32(trace[8:])]),
		trace[lengthBytes+binary.LittleEndian.Uint32(trace[8:]):])
	f.Fuzz(func(t *testing.T, block, rest []byte) {
		frame := resealed(t, block)
		file := slices.Concat(binary.LittleEndian.AppendUint32(slices.Clone(trace[:8]), uint32(len(frame))), frame, rest)
		runtest.Check(t, os.WriteFile(filepath.Join(dir, name), file, 0o666))
		for _, command := range [][]string{
			{"waits", "--json"}, {"phases", "--json"}, {"export", "--format", "perfetto", "-o", "-"},
		} {
			if status, _, stderr := commlens(append(command, dir)...); status != 0 {
				t.Errorf("%v: %s", command, stderr)
			}
		}
	})
}

func FuzzBurstTable(f *testing.F) {
	f.Add([]byte("\ufefftitle\r\nrank;duration (ms);instructions;after\r\n0;1,5;1.000.000;a\r\n1;2,5;2 000;\"b\"\r\n"))
	f.Add([]byte("rank,start_s,duration_s,ipc\n0,0,1e-3,1.5\n0,1,2e-3,n/a\n1,0,1e-3,1.4\n"))
	path := filepath.Join(f.TempDir(), "bursts.csv")
	f.Fuzz(func(t *testing.T, table []byte) {
		runtest.Check(t, os.WriteFile(path, table, 0o666))
		text, _, _ := commlens("phases", "--from-csv", path)
		status, _, stderr := commlens("phases", "--from-csv", path, "--json")
		if status != text || status != 0 && stderr == "" {
			t.Errorf("status %d as text and %d as JSON: %s", text, status, stderr)
		}
	})
}

func FuzzFlagValues(f *testing.F) {
	for _, text := range []string{"1.5", "200 ms", "1,000,000", "1e6", "NaN"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var count peCount
		if length, ok := config.ParseDuration(text); ok && length < 0 || count.Set(text) == nil && count < 1 {
			t.Errorf("got %v and %d", length, count)
		}
	})
}
