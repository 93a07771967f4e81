// Package progress shows how far a long step has come, on terminals only.
package progress

import (
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/sys/unix"
)

const (
	delay   = 400 * time.Millisecond // a quicker step shows nothing
	refresh = 100 * time.Millisecond
)

// Bar counts the work done. Its methods are cheap, safe for concurrent use, and
// do nothing on a nil Bar.
type Bar struct {
	done    atomic.Int64
	stop    func()
	drawing sync.WaitGroup
}

// Start begins a step of total units. It returns nil unless out is a terminal
// that can redraw a line.
func Start(out io.Writer, label string, total int64) *Bar {
	file, ok := out.(*os.File)
	if !ok || total <= 0 || os.Getenv("TERM") == "dumb" {
		return nil
	}
	if size, err := unix.IoctlGetWinsize(int(file.Fd()), unix.TIOCGWINSZ); err != nil || size.Col == 0 {
		return nil
	}
	stopped := make(chan struct{})
	b := &Bar{stop: sync.OnceFunc(func() { close(stopped) })}
	b.drawing.Go(func() {
		select {
		case <-stopped:
		case <-time.After(delay):
			b.draw(file, label, total, stopped)
		}
	})
	return b
}

func (b *Bar) draw(out io.Writer, label string, total int64, stopped <-chan struct{}) {
	const width = 40
	display := mpb.New(mpb.WithOutput(out), mpb.WithWidth(width), mpb.WithRefreshRate(refresh))
	bar := display.AddBar(total, mpb.BarRemoveOnComplete(),
		mpb.PrependDecorators(decor.Name(label)), mpb.AppendDecorators(decor.Percentage()))
	for tick := time.Tick(refresh); ; {
		bar.SetCurrent(b.done.Load())
		select {
		case <-tick:
		case <-stopped:
			bar.Abort(true)
			display.Wait()
			return
		}
	}
}

// Add counts more units as done.
func (b *Bar) Add(units int64) {
	if b != nil {
		b.done.Add(units)
	}
}

// Set says how many units are done.
func (b *Bar) Set(units int64) {
	if b != nil {
		b.done.Store(units)
	}
}

// Stop erases the bar. Call it before anything else is printed; a second call
// does nothing.
func (b *Bar) Stop() {
	if b != nil {
		b.stop()
		b.drawing.Wait()
	}
}
