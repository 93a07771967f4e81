package rank

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"

	"commlens/profiler/format"
	"commlens/profiler/internal/runtest"
)

// A file system that maps owners shows a launch's own file so.
func TestARankStaysInItsRunIfTheNodesFileHasAnotherOwner(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can act as several users")
	}
	in := folder{path: t.TempDir(), share: 0o055}
	runtest.Check(t, errors.Join(os.Chmod(filepath.Dir(in.path), 0o755), os.Chmod(in.path, 0o777)))
	node, err := claimNodeFile(in, 0, 2)
	runtest.Check(t, err)
	defer node.Close()
	runtest.Check(t, node.Chmod(0o666))

	runtime.LockOSThread() // the raw call changes this thread alone
	defer runtime.UnlockOSThread()
	const user = 61001
	if _, _, errno := unix.RawSyscall(unix.SYS_SETRESUID, 0, user, 0); errno != 0 {
		t.Fatal(errno)
	}
	own, ownErr := claimNodeFile(in, 1, 2)
	_, takenErr := claimNodeFile(in, 0, 2)
	if _, _, errno := unix.RawSyscall(unix.SYS_SETRESUID, 0, 0, 0); errno != 0 {
		t.Fatal(errno)
	}

	runtest.Check(t, ownErr)
	defer own.Close()
	if want := filepath.Join(in.path, format.RankPath(1, 2, format.ProfileSuffix)); own.Name() != want {
		t.Errorf("rank 1 got %s, want %s", own.Name(), want)
	}
	if !errors.Is(takenErr, fs.ErrExist) {
		t.Errorf("a second rank 0 got %v, want it to move on", takenErr)
	}
}
