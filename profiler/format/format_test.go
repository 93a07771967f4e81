package format

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/DataDog/zstd"
	"github.com/vmihailenco/msgpack/v5"
	"pgregory.net/rapid"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// example has an entry in every list that holds an index.
func example() *Profile {
	operation := Operation{Kind: OperationReceive, Peer: AnyRank, Tag: 7}
	inFlight := operation
	return &Profile{
		Rank: 1, WorldSize: 4, End: End{Kind: EndSignal, Code: 15},
		Process:       Process{Host: "nœud", CPUs: []Range{{0, 1, 2}}, Settings: map[string]string{"A": "b"}},
		Functions:     []Function{{"MPI_Send", ClassPointToPoint}},
		Modules:       []Module{{Path: "/app"}},
		Regions:       []Region{{}, {Name: "solve"}},
		Sites:         []Site{{Stack: []Frame{{0, 0x1234}}, Count: 1 << 63, Sizes: Histogram{3, []uint64{1, 2}}}},
		Peers:         []Peer{{Rank: 3, Sent: Traffic{2, 1 << 40}}},
		Groups:        []Group{{[]Range{{3, -1, 4}}}},
		Communicators: []Communicator{{RemoteGroup: None, Collectives: []Collective{{Count: 1}}}},
		Timeline:      Timeline{BinNs: 1000, CommNs: []uint64{5}},
		Symmetric:     Heap{Sites: []HeapSite{{Bytes: 8}}, Steps: []HeapStep{{Bytes: 8}}},
		AllocMem:      &Heap{Failures: []HeapFailure{{Holders: []HeapHolder{{}}}}, BadFrees: []BadFree{{}}},
		Targets:       []Target{{Variable: &Frame{}}},
		Runtime: &Runtime{
			Calls: []RuntimeCall{{}}, Origins: []RuntimeOrigin{{}}, Types: []RuntimeType{{}}, Tree: []RuntimeNode{{Parent: None}},
		},
		Threads: []Thread{{InFlight: &inFlight, Awaited: []Operation{operation}}},
		Pending: []Operation{operation},
	}
}

func encoded(t testing.TB, version int, profile any) []byte {
	t.Helper()
	content, err := seal(version, profile)
	check(t, err)
	return content
}

func compressed(t testing.TB, data []byte) []byte {
	t.Helper()
	content, err := zstd.CompressLevel(nil, data, 1)
	check(t, err)
	return content
}

// sealedRaw wraps any bytes as a profile, with a checksum that is right.
func sealedRaw(t testing.TB, profile []byte) []byte {
	data := slices.Concat([]byte("\x84\xa6format\xb0commlens-profile\xa7version\x01\xa7profile"), profile, []byte("\xa5crc32\xce"))
	return compressed(t, binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data)))
}

func TestRoundTrip(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "rank-1"+ProfileSuffix)
	check(t, os.WriteFile(path, nil, 0o666))
	check(t, WriteFile(path, example()))
	got, err := ReadFile(path)
	check(t, err)
	if !reflect.DeepEqual(got, example()) {
		t.Errorf("got %+v", got)
	}
	if entries, _ := os.ReadDir(dir); len(entries) != 1 {
		t.Errorf("the folder holds %v", entries)
	}
}

func TestFailedWriteLeavesNothing(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "taken")
	check(t, os.MkdirAll(filepath.Join(path, "child"), 0o777))
	if err := WriteFile(path, example()); err == nil || !strings.Contains(err.Error(), path+": ") {
		t.Errorf("got %v, want an error that names %s", err, path)
	}
	if entries, _ := os.ReadDir(dir); len(entries) != 1 {
		t.Errorf("the folder holds %v", entries)
	}
}

func TestTextBecomesUTF8(t *testing.T) {
	p := example()
	p.Regions[1].Name, p.Process.Command = "caf\xe9", []string{strings.Repeat("\xff", 100)}
	p.Process.Settings = map[string]string{"\x80": "é\xc3"}
	got, err := Decode(encoded(t, Version, p))
	check(t, err)
	if got.Regions[1].Name != `caf\xe9` || got.Process.Command[0] != strings.Repeat(`\xff`, 100) || got.Process.Settings[`\x80`] != `é\xc3` {
		t.Errorf("got %+v and %+v", got.Regions, got.Process)
	}
	if p.Regions[1].Name != "caf\xe9" {
		t.Error("the caller's profile was changed")
	}
}

func TestUnknownKeysAreSkipped(t *testing.T) {
	future := struct {
		First   any `msgpack:"first"`
		Profile `msgpack:",inline"`
		Last    msgpack.RawMessage `msgpack:"last"`
	}{map[string]any{"a": []any{1.5, true, nil, []byte{1}}}, *example(), []byte{0xc7, 2, 99, 1, 2}}
	content := encoded(t, Version, &future)
	got, err := Decode(content)
	check(t, err)
	if !reflect.DeepEqual(got, example()) {
		t.Errorf("got %+v", got)
	}
	text, err := decodeText(content)
	check(t, err)
	for _, line := range []string{
		"version 1", "profile.first.a [1.5 true nil [1]]", "profile.last 0xc702630102", `profile.process.host "nœud"`,
		`profile.functions[0] {name="MPI_Send" class="p2p"}`, "profile.peers[0] {rank=3 sent={messages=2 bytes=1099511627776}}",
	} {
		if !slices.Contains(strings.Split(text, "\n"), line) {
			t.Errorf("the text twin lacks %s:\n%s", line, text)
		}
	}
}

func TestEachFaultHasItsReason(t *testing.T) {
	good := encoded(t, Version, example())
	data, err := decompress(good, new(heavyLock))
	check(t, err)
	for name, c := range map[string]struct {
		content []byte
		want    error
	}{
		"empty":          {nil, ErrEmpty},
		"text":           {[]byte("hello, world\n"), ErrForeign},
		"other zstd":     {compressed(t, []byte("hello, world\n")), ErrForeign},
		"changed value":  {compressed(t, bytes.Replace(data, []byte("solve"), []byte("salve"), 1)), ErrCorrupt},
		"cut data":       {compressed(t, data[:len(data)/2]), ErrCorrupt},
		"too new":        {encoded(t, Version+1, "anything"), ErrTooNew},
		"version 0":      {encoded(t, 0, example()), ErrCorrupt},
		"no profile":     {encoded(t, Version, nil), ErrCorrupt},
		"wrong type":     {encoded(t, Version, map[string]string{"rank": "one"}), ErrCorrupt},
		"deep":           {sealedRaw(t, append(bytes.Repeat([]byte{0x91}, 1e6), 0)), ErrTooLarge},
		"4 billion":      {sealedRaw(t, []byte("\x81\xa5sites\xdd\xff\xff\xff\xff")), ErrCorrupt},
		"4 million nils": {sealedRaw(t, append([]byte("\x81\xa5sites\xdd\x00\x40\x00\x00"), bytes.Repeat([]byte{0xc0}, 1<<22)...)), ErrTooLarge},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		if _, err := Decode(c.content); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
		if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 64<<20 {
			t.Errorf("%s: %d bytes were allocated", name, after.TotalAlloc-before.TotalAlloc)
		}
	}
	for size := 1; size < len(good); size++ {
		if _, err := Decode(good[:size]); !errors.Is(err, ErrTruncated) {
			t.Errorf("the first %d bytes: got %v, want %v", size, err, ErrTruncated)
		}
	}
	for bit := range 8 * len(good) {
		flipped := slices.Clone(good)
		flipped[bit/8] ^= 1 << (bit % 8)
		if got, err := Decode(flipped); err == nil && !reflect.DeepEqual(got, example()) || errors.Is(err, ErrTooLarge) {
			t.Errorf("flipping bit %d gave the error %v", bit, err)
		}
	}
}

func TestEveryIndexIsValidated(t *testing.T) {
	for name, spoil := range map[string]func(*Profile){
		"rank":          func(p *Profile) { p.Rank = 4 },
		"world size":    func(p *Profile) { p.WorldSize = 1 << 40 },
		"CPU":           func(p *Profile) { p.Process.CPUs[0].First = -1 },
		"parent":        func(p *Profile) { p.Regions[1].Parent = 1 },
		"function":      func(p *Profile) { p.Sites[0].Function = 1 },
		"region":        func(p *Profile) { p.Sites[0].Region = 2 },
		"depth":         func(p *Profile) { p.Sites[0].Stack = nil },
		"module":        func(p *Profile) { p.Sites[0].Stack[0].Module = 1 },
		"first bin":     func(p *Profile) { p.Sites[0].Sizes.First = 64 },
		"peer's rank":   func(p *Profile) { p.Peers[0].Rank = AnyRank },
		"member":        func(p *Profile) { p.Groups[0].Members[0].Stride = 1 },
		"count":         func(p *Profile) { p.Groups[0].Members[0] = Range{0, 0, 1 << 40} },
		"'s group":      func(p *Profile) { p.Communicators[0].Group = 1 },
		"remote group":  func(p *Profile) { p.Communicators[0].RemoteGroup = -2 },
		"'s site":       func(p *Profile) { p.Communicators[0].Site = 1 },
		"collective":    func(p *Profile) { p.Communicators[0].Collectives[0].Function = 1 },
		"timeline":      func(p *Profile) { p.Timeline.BinNs = 0 },
		"heap":          func(p *Profile) { p.Symmetric.Sites[0].Site = 1 },
		"step":          func(p *Profile) { p.Symmetric.Steps[0].Site = 1 },
		"failure":       func(p *Profile) { p.AllocMem.Failures[0].Site = 1 },
		"holder":        func(p *Profile) { p.AllocMem.Failures[0].Holders[0].Site = 1 },
		"bad free":      func(p *Profile) { p.AllocMem.BadFrees[0].Site = None },
		"earlier free":  func(p *Profile) { p.AllocMem.BadFrees[0].FreedBy = 1 },
		"target":        func(p *Profile) { p.Targets[0].Site = 1 },
		"variable":      func(p *Profile) { p.Targets[0].Variable.Module = 1 },
		"runtime call":  func(p *Profile) { p.Runtime.Calls[0].Function = 1 },
		"origin's mod":  func(p *Profile) { p.Runtime.Origins[0].Frame.Module = 1 },
		"origin's type": func(p *Profile) { p.Runtime.Origins[0].Type = 1 },
		"node's parent": func(p *Profile) { p.Runtime.Tree[0].Parent = 0 },
		"node's type":   func(p *Profile) { p.Runtime.Tree[0].Type = 1 },
		"last site":     func(p *Profile) { p.Threads[0].LastSite = 1 },
		"operation":     func(p *Profile) { p.Threads[0].InFlight.Site = None },
		"communicator":  func(p *Profile) { p.Threads[0].Awaited[0].Communicator = 1 },
		"'s peer":       func(p *Profile) { p.Pending[0].Peer = 4 },
	} {
		p := example()
		spoil(p)
		if _, err := Decode(encoded(t, Version, p)); !errors.Is(err, ErrCorrupt) || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

// The walker must agree with the msgpack library on where every value ends.
func TestTokensMatchTheLibrary(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size := rapid.SampledFrom([]int{0, 1, 15, 16, 31, 32, 255, 256, 65535, 65536}).Draw(t, "size")
		data, err := msgpack.Marshal([]any{
			rapid.Int64().Draw(t, "int"), rapid.Uint16().Draw(t, "uint"), rapid.Int().Draw(t, "compact"), rapid.Float32().Draw(t, "float"),
			1.5, nil, true, strings.Repeat("x", size), make([]byte, size), make([]bool, size), map[string]int{"a": size},
		})
		_, whole := checkLengths(data)
		if _, cut := checkLengths(data[:len(data)-1]); err != nil || whole != nil || cut == nil {
			t.Fatalf("marshalling gave %v, and the walk %v", err, whole)
		}
	})
}

func TestStockToolsReadTheFile(t *testing.T) {
	const script = `
import msgpack, subprocess, sys, zlib
data = subprocess.check_output(["zstd", "-dc", sys.argv[1]])
file = msgpack.unpackb(data)
p = file["profile"]
print(file["format"], file["version"], file["crc32"] == zlib.crc32(data[:-4]),
      p["sites"][0]["count"], p["peers"][0]["sent"]["bytes"], p["regions"][1]["name"])`
	if err := exec.Command("/usr/bin/python3", "-c", "import msgpack, shutil; assert shutil.which('zstd')").Run(); err != nil {
		if os.Getenv("CI") != "" {
			t.Fatalf("zstd and python3-msgpack are needed: %v", err)
		}
		t.Skipf("zstd and python3-msgpack are needed: %v", err)
	}
	p, path := example(), filepath.Join(t.TempDir(), "p.zst")
	p.Regions[1].Name = "caf\xe9"
	check(t, WriteFile(path, p))
	got, err := exec.Command("/usr/bin/python3", "-c", script, path).CombinedOutput()
	if want := "commlens-profile 1 True 9223372036854775808 1099511627776 caf\\xe9\n"; err != nil || string(got) != want {
		t.Errorf("got %s (%v), want %s", got, err, want)
	}
	// A pipe leaves the size out of the frame's header.
	again, err := exec.Command("sh", "-c", `zstd -dc "$0" | zstd -19`, path).Output()
	check(t, err)
	_, err = Decode(again)
	check(t, err)
}

func TestEveryKeyIsSpecified(t *testing.T) {
	page, err := os.ReadFile("../../docs/reference/format.md")
	check(t, err)
	var visit func(reflect.Type)
	visit = func(kind reflect.Type) {
		switch kind.Kind() {
		case reflect.Slice, reflect.Pointer:
			visit(kind.Elem())
		case reflect.Struct:
			for field := range kind.Fields() {
				if key, _, _ := strings.Cut(field.Tag.Get("msgpack"), ","); !bytes.Contains(page, []byte("`"+key+"`")) {
					t.Errorf("docs/reference/format.md lacks the key %s of %s", key, kind.Name())
				}
				visit(field.Type)
			}
		}
	}
	visit(reflect.TypeFor[Profile]())
}

// FuzzDecode tries each input as a file, and as a profile with a right checksum,
// which random changes would never get past.
func FuzzDecode(f *testing.F) {
	body, err := msgpack.Marshal(example())
	check(f, err)
	f.Add(body)
	f.Add(encoded(f, Version, example()))
	f.Fuzz(func(t *testing.T, input []byte) {
		for _, content := range [][]byte{input, sealedRaw(t, input)} {
			_, textErr := decodeText(content)
			p, err := Decode(content)
			if err != nil {
				continue
			}
			if _, err := Decode(encoded(t, Version, p)); err != nil || textErr != nil {
				t.Errorf("a profile that reads gave %v when written again, and %v as text", err, textErr)
			}
		}
	})
}
