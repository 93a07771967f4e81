package rank

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"commlens/profiler/format"
	"commlens/profiler/handoff"
	"commlens/profiler/rank/internal/process"
)

// output writes a rank's files on a goroutine of its own, so that a slow file
// system never keeps the worker from draining.
type output struct {
	parent, name    string
	rank, worldSize int
	trace           *traceFile // nil without a trace; set before the first block or profile

	queue   chan func() error
	pending sync.WaitGroup
	busy    atomic.Int32
	costNs  atomic.Uint64

	// The goroutine owns these while a job is pending.
	folder string // the run's; empty until it is claimed
	failed bool   // the last job did
	warned bool
}

func newOutput(parent, name string, rank, worldSize int) *output {
	o := &output{parent: parent, name: name, rank: rank, worldSize: worldSize, queue: make(chan func() error, 4)}
	go func() {
		for job := range o.queue {
			o.run(job)
		}
	}()
	o.submit(o.prepare)
	return o
}

func (o *output) submit(job func() error) {
	o.pending.Add(1)
	o.busy.Add(1)
	o.queue <- job
}

func (o *output) run(job func() error) {
	defer o.pending.Done()
	defer o.busy.Add(-1)
	thread, before := unix.Gettid(), process.ThreadNs()
	err := guarded(job)
	if unix.Gettid() == thread { // a goroutine rarely moves, and to lock it would take two more threads
		o.costNs.Add(process.ThreadNs() - before)
	}
	if o.failed = err != nil; o.failed && !o.warned {
		o.warned = true
		if isFirstOnNode(o.name) {
			say(fmt.Sprintf("cannot save profiles in %q: %v; the job goes on, and saving will be tried again", o.parent, cause(err)))
		}
	}
}

func guarded(job func() error) (err error) {
	defer func() {
		if fault := recover(); fault != nil {
			err = fmt.Errorf("internal error: %v", fault)
		}
	}()
	return job()
}

func cause(err error) error {
	if errno, ok := errors.AsType[unix.Errno](err); ok {
		return errno
	}
	return err
}

// isFirstOnNode elects one of a run's ranks on this node. The socket is only a
// name, which needs no disk and goes with the process; nothing connects to it.
func isFirstOnNode(run string) bool {
	socket, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return true
	}
	if errors.Is(unix.Bind(socket, &unix.SockaddrUnix{Name: "@" + run}), unix.EADDRINUSE) {
		_ = unix.Close(socket) // it holds no data
		return false
	}
	return true
}

// prepare finds out at the start whether profiles can be saved. A full disk still
// takes empty files, so one rank tries a byte.
func (o *output) prepare() error {
	if err := o.claim(); err != nil || o.rank != 0 {
		return err
	}
	trial := filepath.Join(o.folder, "trial.tmp")
	defer os.Remove(trial)
	return os.WriteFile(trial, []byte{0}, 0o666)
}

// claim takes this rank's name in the first run of this name where it is free.
// A second launch with the same name thus moves on to a folder of its own.
func (o *output) claim() error {
	for attempt := 1; o.folder == ""; attempt++ {
		folder := filepath.Join(o.parent, o.name)
		if attempt > 1 {
			folder += fmt.Sprintf("-%d", attempt)
		}
		path := filepath.Join(folder, format.RankPath(o.rank, o.worldSize, format.ProfileSuffix))
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			return err
		}
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		if errors.Is(err, fs.ErrExist) {
			continue
		}
		if err != nil {
			return err
		}
		o.folder = folder
		return file.Close()
	}
	return nil
}

// write saves a profile in the background.
func (o *output) write(p *format.Profile) {
	o.submit(func() error {
		defer func() { handoff.Send(filepath.Base(cmp.Or(o.folder, o.name)), p) }() // also if the disk fails
		if o.trace != nil {
			return o.trace.saveProfile(p, o.save)
		}
		return o.save(p)
	})
}

func (o *output) save(p *format.Profile) error {
	if err := o.claim(); err != nil {
		return err
	}
	path := filepath.Join(o.folder, format.RankPath(o.rank, o.worldSize, format.ProfileSuffix))
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil { // someone may have removed it
		return err
	}
	return format.WriteFile(path, p)
}

func (o *output) isIdle() bool { return o.busy.Load() == 0 }

// wait returns the run's folder once all is written, and whether that worked.
func (o *output) wait() (string, bool) {
	o.pending.Wait()
	return o.folder, !o.failed
}
