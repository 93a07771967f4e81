package cli

import (
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"commlens/profiler/internal/runtest"
)

func TestOnlyASignalThatIsNotIgnoredEndsAWrite(t *testing.T) {
	signal.Ignore(syscall.SIGHUP) // as nohup does
	defer signal.Reset(syscall.SIGHUP)
	for _, c := range []struct {
		signal syscall.Signal
		takes  time.Duration
		files  int
	}{{syscall.SIGTERM, time.Minute, 0}, {syscall.SIGHUP, 100 * time.Millisecond, 1}} {
		dir, command := t.TempDir(), &cobra.Command{}
		command.SetContext(t.Context())
		err := writePath(command, filepath.Join(dir, "out"), func(io.Writer) error {
			err := syscall.Kill(os.Getpid(), c.signal)
			time.Sleep(c.takes)
			return err
		})
		entries, _ := os.ReadDir(dir)
		runtest.Equal(t, c.signal.String(), []any{len(entries), err == nil}, []any{c.files, c.files == 1})
	}
}
