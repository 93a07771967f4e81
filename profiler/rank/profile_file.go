package rank

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"commlens/profiler/format"
)

// profileFile is the open file that holds a rank's saves: its own, or its node's.
type profileFile struct {
	*os.File
	saver *format.Saver
}

// claimRankFile creates a rank's own file. It fails with [fs.ErrExist] if the
// folder has this rank already.
func claimRankFile(in folder, rank, worldSize int) (*profileFile, error) {
	file, err := in.create(format.RankPath(rank, worldSize, format.ProfileSuffix), os.O_WRONLY)
	if err != nil {
		return nil, err
	}
	f := &profileFile{File: file}
	f.saver = format.NewSaver(f, rank)
	return f, nil
}

// claimNodeFile joins the node's file, which the first rank to get there creates.
// It fails with [fs.ErrExist] if the file has this rank already.
func claimNodeFile(in folder, rank, worldSize int) (*profileFile, error) {
	// Only processes under one kernel share a page cache, and host names can repeat.
	host, _ := os.Hostname()
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	name := format.NodePath(host, string(boot))
	file, err := in.create(name, os.O_RDWR)
	if errors.Is(err, fs.ErrExist) {
		path := filepath.Join(in.path, name)
		if isAnotherUsers(path) {
			return claimBeside(path, in, rank, worldSize)
		}
		file, err = os.OpenFile(path, os.O_RDWR|unix.O_NOFOLLOW, 0)
	}
	if err != nil {
		return nil, err
	}
	f := &profileFile{File: file}
	if err := f.join(rank); err != nil {
		_ = file.Close() // it holds no save of ours
		return nil, err
	}
	return f, nil
}

// claimBeside gives a rank a file of its own, since its node's seems to be another
// user's. It may yet be this launch's: some file systems show one owner for all files.
func claimBeside(nodePath string, in folder, rank, worldSize int) (*profileFile, error) {
	file, content, err := format.OpenRegular(nodePath)
	if err != nil {
		return nil, fs.ErrExist
	}
	node := profileFile{File: file}
	err = node.checkAbsent(rank, content.Size())
	_ = file.Close() // it was only read
	if err != nil {
		return nil, err
	}
	return claimRankFile(in, rank, worldSize)
}

// join looks for the rank before it adds it, so that an earlier run stays as it
// is, and again after, since another launch may be starting too.
func (f *profileFile) join(rank int) error {
	size, err := f.Seek(0, io.SeekEnd)
	if err == nil {
		err = f.checkAbsent(rank, size)
	}
	if err == nil {
		f.saver, size, err = format.NewNodeSaver(f, rank)
	}
	if err == nil {
		err = f.checkAbsent(rank, size)
	}
	return err
}

func (f *profileFile) checkAbsent(rank int, size int64) error {
	slots, err := format.Slots(f, size)
	if slices.ContainsFunc(slots, func(slot format.Slot) bool { return slot.Rank == rank }) {
		return fs.ErrExist
	}
	return err
}

// try finds out whether an empty file can be written, which a full disk does not
// show until then.
func (f *profileFile) try() error {
	if _, err := f.WriteAt([]byte{0}, 0); err != nil {
		return err
	}
	return f.Truncate(0)
}

// isRemoved reports whether the file's name no longer leads to it.
func (f *profileFile) isRemoved() bool {
	named, err := os.Stat(f.Name())
	if err != nil {
		return errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ESTALE)
	}
	held, err := f.Stat()
	return errors.Is(err, unix.ESTALE) || err == nil && !os.SameFile(named, held)
}

// Sync leaves out the file's times. It succeeds on a file system that cannot sync.
func (f *profileFile) Sync() error {
	conn, err := f.SyscallConn()
	if err != nil {
		return err
	}
	closed := conn.Control(func(descriptor uintptr) { err = unix.Fdatasync(int(descriptor)) })
	if errors.Is(err, unix.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return errors.Join(err, closed)
}

// Reserve appends zeros. The kernel orders the appends of a node's processes, so
// no rank holds a lock that another could wait for.
func (f *profileFile) Reserve(room, unit int64) (int64, error) {
	if _, err := unix.FcntlInt(f.Fd(), unix.F_SETFL, unix.O_APPEND); err != nil {
		return 0, err
	}
	offset, err := f.appendZeros(room, unit)
	_, resetErr := unix.FcntlInt(f.Fd(), unix.F_SETFL, 0)
	return offset, errors.Join(err, resetErr)
}

// appendZeros tries again if its write is cut short, or follows one that was. On
// a full disk it gives back the space of such writes, once it has learned the cause.
func (f *profileFile) appendZeros(room, unit int64) (int64, error) {
	size, err := f.Seek(0, io.SeekEnd)
	if err != nil {
		return 0, err
	}
	written, err := unix.Write(int(f.Fd()), make([]byte, (unit-size%unit)%unit+room))
	if written <= 0 {
		return 0, cmp.Or(err, io.ErrShortWrite)
	}
	end, err := f.Seek(0, io.SeekCurrent)
	start := end - int64(written)
	offset := (start + unit - 1) / unit * unit
	if err != nil || offset+room <= end {
		return offset, err
	}
	offset, err = f.appendZeros(room, unit)
	// Not every file system can.
	_ = unix.Fallocate(int(f.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, start, int64(written))
	return offset, err
}
