package process

import (
	"bytes"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"golang.org/x/sys/unix"
)

func TestReleaseKeepsWhatNoFileHolds(t *testing.T) {
	const pages = 1000
	if _, err := os.Stat(self + "/pagemap"); err != nil {
		t.Skip(err)
	}
	size := os.Getpagesize()
	want, path := bytes.Repeat([]byte{1}, pages*size), filepath.Join(t.TempDir(), "code")
	if err := os.WriteFile(path, want, 0o666); err != nil {
		t.Fatal(err)
	}
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	memory, err := unix.Mmap(int(file.Fd()), 0, len(want), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = unix.Munmap(memory) }()
	for _, page := range []int{0, 255, 256, 700, pages - 1} {
		memory[page*size], want[page*size] = 2, 2
	}
	if !bytes.Equal(memory, want) {
		t.Fatal("the mapping is not the file's")
	}
	residentKiB := func() int { return int(number(readProc(self+"/status"), "VmRSS")) }
	start, before := uint64(reflect.ValueOf(&memory[0]).Pointer()), residentKiB()
	Span{start, start + uint64(len(memory))}.Release()
	if released := before - residentKiB(); released < len(memory)>>10/2 {
		t.Errorf("%d of %d KiB were released", released, len(memory)>>10)
	}
	if !bytes.Equal(memory, want) {
		t.Error("a changed page was lost")
	}
}
