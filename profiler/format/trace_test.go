package format

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var traceDefinitions = &Profile{
	Functions: []Function{{Name: "MPI_Send", Class: ClassPointToPoint}},
	Regions:   []Region{{}, {Name: "solve"}},
	Sites:     slices.Repeat([]Site{{Stack: []Frame{{Module: NoModule}}}}, 200),
}

// randomTrace returns the blocks of a trace, and the text of each one's records.
func randomTrace(t testing.TB, seed uint64, records int) (blocks [][]byte, texts []string) {
	random := rand.New(rand.NewPCG(seed, 0))
	number := func() uint64 { return random.Uint64() >> random.UintN(65) }
	w := NewTraceWriter(TraceHeader{Rank: 3, WorldSize: 1000, Host: "n1", Counters: []string{"a", "b"}})
	w.Define(traceDefinitions)
	w.FullAt = 500
	comms := []*TraceComm{{ID: 7, Members: []Range{{999, -3, 300}, {OutsideRank, 0, 5}}}, {ID: 1 << 63, Remote: []Range{{0, 1, 2}}}}
	var text strings.Builder
	for i := range records {
		r := Record{Thread: random.IntN(3), Site: random.IntN(201) - 1, ExitNs: random.Uint64N(1<<40) * TraceUnitNs}
		r.EnterNs = r.ExitNs
		if r.Site != None {
			r.EnterNs = random.Uint64N(r.ExitNs/TraceUnitNs+1) * TraceUnitNs
			r.Nested, r.Failed, r.Polls = random.IntN(9) == 0, random.IntN(9) == 0, number()%3
			r.PollNs = min(r.Polls, 1) * (r.ExitNs - r.EnterNs)
		}
		if random.IntN(4) == 0 {
			r.Counters = []uint64{NoCount, number()}
		}
		for range random.IntN(4) {
			r.Parts = append(r.Parts, Part{
				Kind: PartKind(random.IntN(len(partNames))), Matched: random.IntN(5) == 0, Cancelled: random.IntN(5) == 0,
				Pool: PoolMPI, Comm: comms[random.IntN(2)], Peer: random.IntN(1003) - 3, Tag: int(random.Int32()) - 1,
				Bytes: number(), Obtained: number(), Request: number(), Message: number(), Sequence: number(), Region: random.IntN(2),
			})
		}
		w.Add(&r)
		text.WriteString(recordText(traceDefinitions, &r))
		if last := i == records-1; last || w.Full() {
			block, err := w.Block(map[bool]string{true: TraceComplete}[last])
			if err != nil {
				t.Fatal(err)
			}
			blocks, texts = append(blocks, block), append(texts, text.String())
			text.Reset()
		}
	}
	return blocks, texts
}

func readTrace(t testing.TB, content []byte) (text, end string, damage error) {
	path := filepath.Join(t.TempDir(), "rank-3"+TraceSuffix)
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	r, err := OpenTrace(path)
	if err != nil {
		return "", "", err
	}
	var all strings.Builder
	for record, err := r.Next(); !errors.Is(err, io.EOF); record, err = r.Next() {
		all.WriteString(recordText(r.Definitions, record))
	}
	end, damage = r.End()
	return all.String(), end, damage
}

func TestATraceReadsBackAsWritten(t *testing.T) {
	for seed := range uint64(20) {
		blocks, texts := randomTrace(t, seed, 300)
		if text, end, damage := readTrace(t, bytes.Join(blocks, nil)); text != strings.Join(texts, "") || end != TraceComplete {
			t.Fatalf("seed %d: the trace differs, and ends %s: %v", seed, end, damage)
		}
	}
}

func TestEveryBlockBeforeDamageIsRead(t *testing.T) {
	blocks, texts := randomTrace(t, 1, 100)
	whole := bytes.Join(blocks[:2], nil)
	flipped := slices.Clone(blocks[2])
	flipped[len(flipped)/2] ^= 4
	for name, c := range map[string]struct {
		rest []byte
		want error
	}{
		"killed between blocks": {nil, nil},
		"killed in a length":    {blocks[2][:5], ErrTruncated},
		"killed in a block":     {blocks[2][:len(blocks[2])-1], ErrTruncated},
		"zeros":                 {make([]byte, 4096), ErrCorrupt},
		"a flipped bit":         {slices.Concat(flipped, blocks[3]), ErrCorrupt},
	} {
		text, end, damage := readTrace(t, slices.Concat(whole, c.rest))
		if text != texts[0]+texts[1] || end != TraceCut || !errors.Is(damage, c.want) {
			t.Errorf("%s: got %d lines, %s, %v", name, strings.Count(text, "\n"), end, damage)
		}
	}
}

func TestWhatIsNoTraceIsRefused(t *testing.T) {
	blocks, _ := randomTrace(t, 1, 50)
	profile, err := os.ReadFile("testdata/version-1.profile.zst")
	check(t, err)
	for want, content := range map[error][]byte{ErrEmpty: nil, ErrForeign: profile, ErrCorrupt: blocks[1]} {
		if _, _, err := readTrace(t, content); !errors.Is(err, want) || !strings.Contains(err.Error(), "rank-3") {
			t.Errorf("got %v, want %v and the file's name", err, want)
		}
	}
}

// The sample is rank 1 of two in `halo 20` from examples/, as version 1 wrote it.
func TestTraceVersion1StillReads(t *testing.T) {
	content, err := os.ReadFile("testdata/version-1.trace.zst")
	check(t, err)
	text, end, damage := readTrace(t, content)
	const rows = 2 * 20
	if sent, got := strings.Count(text, "; send "), strings.Count(text, "; complete peer=0 "); sent != rows || got != rows ||
		strings.Count(text, " bytes=4096 ") != 2*rows || end != TraceComplete {
		t.Errorf("got %d sends, %d receives, %s, %v; want %d of 4096 bytes each", sent, got, end, damage, rows)
	}
}

func TestAPutsAddressIsReadAsAWrite(t *testing.T) {
	w := NewTraceWriter(TraceHeader{WorldSize: 4})
	w.Define(traceDefinitions)
	var content []byte
	for _, p := range []Part{{Peer: 2, Address: 1 << 50}, {Peer: 3}, {Peer: NoRank, Address: 64}, {Peer: 1, Address: 4096}} {
		p.Kind, p.Bytes = PartPut, 24
		w.Add(&Record{Parts: []Part{p}})
		block, err := w.Block("")
		check(t, err)
		content = append(content, block...)
	}
	const want = `0 0 thread=0 "MPI_Send" site=0; put peer=2 bytes=24; sync write peer=2 object=0x4000000000000 value=24
0 0 thread=0 "MPI_Send" site=0; put peer=3 bytes=24
0 0 thread=0 "MPI_Send" site=0; put peer=-2 bytes=24
0 0 thread=0 "MPI_Send" site=0; put peer=1 bytes=24; sync write peer=1 object=0x1000 value=24
`
	if text, _, damage := readTrace(t, content); text != want {
		t.Errorf("got %v and\n%s", damage, text)
	}
}

// The checksum would stop a fuzzer, so it works on a block's columns.
func FuzzTraceColumns(f *testing.F) {
	w := NewTraceWriter(TraceHeader{})
	w.Add(&Record{Polls: 2, ExitNs: 100, Parts: []Part{{Comm: &TraceComm{Members: []Range{{0, 1, 4}}}, Request: 1}, {Kind: PartRegionBegin}}})
	w.Part(&Part{Kind: PartPut, Address: 1 << 40})
	f.Add(w.entries, w.times, w.addresses)
	f.Fuzz(func(t *testing.T, entries, times, values []byte) {
		defined := *traceDefinitions
		defined.WorldSize = 4
		d := traceDecoder{defined: &defined}
		d.load(&traceBlock{Entries: entries, Times: times, Values: values, Addresses: values}, TraceVersion)
		for r, _ := d.next(); r != nil; r, _ = d.next() {
			if text := recordText(&defined, r); r.EnterNs > r.ExitNs || slices.ContainsFunc(r.Parts, func(p Part) bool { return p.Peer >= 4 }) {
				t.Errorf("accepted %s", text)
			}
		}
	})
}

// The second block begins anew, and its start of a request that is not persistent stays so.
func TestPersistentRequestsKeepTheirFunction(t *testing.T) {
	defined := &Profile{
		Functions: []Function{{Name: "MPI_Start", Class: ClassPointToPoint}, {Name: "MPI_Ssend_init", Class: ClassPointToPoint}},
		Regions:   traceDefinitions.Regions,
		Sites:     traceDefinitions.Sites,
	}
	w := NewTraceWriter(TraceHeader{WorldSize: 1})
	w.Define(defined)
	comm := &TraceComm{ID: 1}
	var content []byte
	for _, first := range []uint64{1, 300} {
		w.Add(&Record{Parts: []Part{
			{Comm: comm, Request: first, Persistent: true, MadeBy: 1},
			{Comm: comm, Request: first + 1},
			{Comm: comm, Request: first + 2, Persistent: true, MadeBy: 1},
			{Kind: PartComplete, Request: first + 2},
		}})
		block, err := w.Block("")
		if err != nil {
			t.Fatal(err)
		}
		content = append(content, block...)
	}
	text, _, damage := readTrace(t, content)
	if damage != nil || strings.Count(text, "made_by") != 4 {
		t.Fatalf("damage %v in\n%s", damage, text)
	}
	for _, request := range []string{"1", "3", "300", "302"} {
		if !strings.Contains(text, " request="+request+` made_by="MPI_Ssend_init"`) {
			t.Errorf("request %s has lost its function in\n%s", request, text)
		}
	}
}
