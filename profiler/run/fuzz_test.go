package run

import (
	"bytes"
	"io"
	"os"
	"reflect"
	"testing"

	"commlens/profiler/format"
)

func FuzzSelection(f *testing.F) {
	f.Add("0, 4-7,16-1023:16")
	f.Fuzz(func(t *testing.T, text string) {
		selection, err := ParseSelection(text)
		if err != nil {
			return
		}
		written := FormatRanges(selection)
		again, err := ParseSelection(written)
		for _, r := range selection {
			if last := r.First + (r.Count-1)*r.Stride; err != nil || !again.Has(r.First) || !again.Has(last) || again.Has(last+1) != selection.Has(last+1) {
				t.Errorf("written as %q, it reads as %v, %v", written, again, err)
			}
		}
	})
}

// No change to a pack may change what is read from it, other than to lose it.
func FuzzPack(f *testing.F) {
	read := func(content []byte) (profiles []*format.Profile) {
		var s store
		if s.readPack(io.NewSectionReader(bytes.NewReader(content), 0, int64(len(content)))) != nil {
			return nil
		}
		for _, file := range s.traces {
			_, _ = s.readToPack(file)
		}
		for _, file := range s.profiles {
			if p, err := s.profile(file); err == nil {
				profiles = append(profiles, p)
			}
		}
		return profiles
	}
	seed, err := os.ReadFile("testdata/version-1.commlens")
	want := read(seed)
	if err != nil || len(want) != 2 {
		f.Fatalf("the sample has %d profiles: %v", len(want), err)
	}
	f.Add(seed)
	f.Fuzz(func(t *testing.T, content []byte) {
		for _, p := range read(content) {
			if p.Rank >= len(want) || !reflect.DeepEqual(p, want[p.Rank]) {
				t.Errorf("rank %d reads differently", p.Rank)
			}
		}
	})
}
