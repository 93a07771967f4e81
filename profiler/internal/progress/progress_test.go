package progress_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"commlens/profiler/internal/progress"
	"commlens/profiler/internal/runtest"
)

func TestOnlyATerminalGetsABar(t *testing.T) {
	t.Setenv("TERM", "xterm")
	file, err := os.Create(t.TempDir() + "/log")
	runtest.Check(t, err)
	for _, out := range []io.Writer{nil, file, &strings.Builder{}} {
		bar := progress.Start(out, "reading", 4)
		bar.Add(1)
		bar.Stop()
		runtest.Equal(t, "the bar", bar, nil)
	}

	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Skip(err)
	}
	defer screen.Close()
	runtest.Check(t, unix.IoctlSetPointerInt(int(screen.Fd()), unix.TIOCSPTLCK, 0))
	runtest.Check(t, unix.IoctlSetWinsize(int(screen.Fd()), unix.TIOCSWINSZ, &unix.Winsize{Row: 24, Col: 80}))
	number, err := unix.IoctlGetInt(int(screen.Fd()), unix.TIOCGPTN)
	runtest.Check(t, err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	runtest.Check(t, err)
	defer time.AfterFunc(time.Minute, func() { _ = terminal.Close() }).Stop()

	bar := progress.Start(terminal, "reading", 4)
	bar.Add(1)
	shown := bufio.NewReader(screen)
	line, _ := shown.ReadString('\n')
	runtest.Contains(t, line, "reading", "25")
	bar.Stop()
	bar.Stop()
	runtest.Check(t, terminal.Close())
	rest, _ := io.ReadAll(shown) // it ends in EIO
	if upAndErase := "\x1b[1A\x1b[J"; !strings.HasSuffix(string(rest), upAndErase) {
		t.Errorf("the bar was not erased: %q", rest)
	}
}
