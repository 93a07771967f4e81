package format

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// disk is a file in a page cache. It calls observe at each moment at which the
// rank could be killed, or its node lost.
type disk struct {
	cached, durable []byte
	unsynced        []diskChange
	observe         func()
	duringSync      func() // runs once, after a sync has chosen what it writes
}

// diskChange is a write of part of a sector, or a truncation if it has no data.
type diskChange struct {
	offset int
	data   []byte
}

func (c diskChange) apply(file []byte) []byte {
	file = append(file, make([]byte, max(c.offset+len(c.data)-len(file), 0))...)
	if c.data == nil {
		return file[:c.offset]
	}
	copy(file[c.offset:], c.data)
	return file
}

func (d *disk) change(c diskChange) {
	d.cached, d.unsynced = c.apply(d.cached), append(d.unsynced, c)
	if d.observe != nil {
		d.observe()
	}
}

func (d *disk) WriteAt(data []byte, offset int64) (int, error) {
	const sector = 512
	at := int(offset)
	for part := range slices.Chunk(data, sector) {
		d.change(diskChange{at, slices.Clone(part)})
		at += len(part)
	}
	return len(data), nil
}

func (d *disk) Truncate(size int64) error {
	d.change(diskChange{offset: int(size)})
	return nil
}

func (d *disk) Reserve(room, unit int64) (int64, error) {
	offset := (int64(len(d.cached)) + unit - 1) / unit * unit
	d.change(diskChange{int(offset), make([]byte, room)})
	return offset, nil
}

func (d *disk) Sync() error {
	count, during := len(d.unsynced), d.duringSync
	if d.duringSync = nil; during != nil {
		during()
	}
	for _, c := range d.unsynced[:count] {
		d.durable = c.apply(d.durable)
	}
	d.unsynced = d.unsynced[count:]
	return nil
}

// afterLoss returns the file with only some of its unsynced changes. A journal
// keeps a truncation ahead of the writes that follow it.
func (d *disk) afterLoss(random *rand.Rand) []byte {
	file, share := slices.Clone(d.durable), random.Float64()*1.2
	for _, c := range d.unsynced {
		if random.Float64() < share {
			file = c.apply(file)
		} else if c.data == nil {
			break
		}
	}
	return file
}

// numbered returns a profile that holds its number, and about so many bytes.
func numbered(t testing.TB, rank, number, size int) []byte {
	noise := rand.New(rand.NewPCG(uint64(number), 0))
	p := &Profile{Rank: rank, WorldSize: 2, Regions: []Region{{}}, PendingCount: uint64(number)}
	for range size / 8 {
		p.Timeline.BinNs, p.Process.Command = 1, append(p.Process.Command, string(rune(0x4e00+noise.IntN(20000)))+
			string(rune(0x4e00+noise.IntN(20000)))+string(rune(0x4e00+noise.IntN(20000))))
	}
	content, err := Encode(p)
	check(t, err)
	return content
}

func TestAKillOrALostNodeLeavesTheLastWholeSave(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		d, shared := new(disk), rapid.Bool().Draw(r, "shared")
		saver, neighbour := NewSaver(d, 1), NewSaver(new(disk), 0)
		if shared {
			neighbour, _, _ = NewNodeSaver(d, 0)
			saver, _, _ = NewNodeSaver(d, 1)
		}
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(r, "seed"), 0))
		saves, saved, synced := [][]byte{nil}, 0, 0
		wantAtLeast := func(what string, file []byte, least int) {
			content, err := lastSaveIn(file)
			if shared {
				slots, _ := Slots(bytes.NewReader(file), int64(len(file)))
				content, err = LastSave(bytes.NewReader(file), slices.DeleteFunc(slots, func(s Slot) bool { return s.Rank != 1 }))
			}
			got := slices.IndexFunc(saves, func(save []byte) bool { return bytes.Equal(save, content) })
			if least > 0 && got < least || what == "a kill" && err != nil && !errors.Is(err, ErrEmpty) {
				r.Fatalf("%s leaves save %d and the error %v, want save %d or later", what, got, err, least)
			}
		}
		d.observe = func() {
			wantAtLeast("a kill", d.cached, saved)
			wantAtLeast("a lost node", d.afterLoss(random), synced)
		}
		save := func(with func([]byte) error) {
			saves = append(saves, numbered(t, 1, len(saves), rapid.SampledFrom([]int{0, 2000, 2500, 9000}).Draw(r, "size")))
			check(t, with(saves[len(saves)-1]))
			saved = len(saves) - 1
		}
		actions := []string{"save", "save", "sync", "save during a sync", "finish", "neighbour"}
		for _, action := range rapid.SliceOfN(rapid.SampledFrom(actions), 1, 12).Draw(r, "actions") {
			switch action {
			case "save":
				save(saver.Save)
			case "save during a sync":
				d.duringSync = func() { save(saver.Save); save(saver.Save) }
				fallthrough
			case "sync":
				before := saved
				check(t, saver.Sync())
				synced, d.duringSync = max(synced, before), nil
			case "finish":
				before := saved
				save(saver.Finish)
				synced = max(synced, before) // the truncation is not synced
				if !shared && !bytes.Equal(d.cached, saves[saved]) {
					r.Fatalf("the finished file has %d bytes, want the %d of its profile", len(d.cached), len(saves[saved]))
				}
			case "neighbour":
				check(t, neighbour.Save(numbered(t, 0, 1, 3000)))
			}
			d.observe()
		}
	})
}

func TestARunningRanksFileStaysSmallAndOpensWithZstd(t *testing.T) {
	d := new(disk)
	saver := NewSaver(d, 1)
	var content []byte
	for number := range 200 {
		content = numbered(t, 1, number, 1000+20*number)
		check(t, saver.Save(content))
		check(t, saver.Sync())
	}
	if len(d.cached) > 16*len(content) {
		t.Errorf("200 saves of up to %d bytes take %d", len(content), len(d.cached))
	}
	unzstd := func(input []byte) []byte {
		command := exec.Command("zstd", "-dc")
		command.Stdin = bytes.NewReader(input)
		data, err := command.Output()
		check(t, err)
		return data
	}
	if !bytes.Equal(unzstd(d.cached), unzstd(content)) {
		t.Error("zstd does not give the last save")
	}
}

func TestALiveReaderSeesNoDamage(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "rank-1"+ProfileSuffix))
	check(t, err)
	defer file.Close()
	saver, contents := NewSaver(unsyncedFile{file}, 1), [][]byte{numbered(t, 1, 1, 3000), numbered(t, 1, 2, 30000)}
	check(t, saver.Save(contents[0]))
	// A save follows each read at once, and so overlaps the next.
	turns, done := make(chan int), make(chan error)
	go func() {
		var err error
		for turn := range turns {
			write := []func([]byte) error{saver.Save, saver.Save, saver.Finish}[turn%3]
			err = errors.Join(err, write(contents[turn%2]), saver.Sync())
		}
		done <- err
	}()
	for turn := range 600 {
		turns <- turn
		if _, err := ReadFile(file.Name()); err != nil {
			t.Error(err)
		}
	}
	close(turns)
	check(t, <-done)
}

type unsyncedFile struct{ *os.File }

func (unsyncedFile) Sync() error                         { return nil }
func (unsyncedFile) Reserve(int64, int64) (int64, error) { return 0, errors.ErrUnsupported }

// The sample is a rank of tests/programs/deadlocks.c that was killed in its ring. It
// must never be written again: it stands for the files that users keep.
func TestSlotsOfVersion1StillRead(t *testing.T) {
	p, err := ReadFile("testdata/slots-1.profile.zst")
	check(t, err)
	if p.Rank != 1 || p.End.Kind != EndSnapshot || p.Threads[0].InFlight.Tag != 7 {
		t.Errorf("got rank %d, %+v and %+v", p.Rank, p.End, p.Threads)
	}
}

func FuzzSlots(f *testing.F) {
	for _, path := range []string{"testdata/slots-1.profile.zst", "../run/testdata/slots-1/node-sample" + NodeSuffix} {
		content, err := os.ReadFile(path)
		check(f, err)
		f.Add(content)
	}
	f.Add(append(numbered(f, 1, 1, 0), make([]byte, 100)...))
	f.Fuzz(func(t *testing.T, content []byte) {
		if save, err := lastSaveIn(content); err == nil && !bytes.Contains(content, save) {
			t.Error("the save is no part of the file")
		}
	})
}
