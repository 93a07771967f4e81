package rank

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"commlens/profiler/config"
	"commlens/profiler/format"
	"commlens/profiler/handoff"
	"commlens/profiler/rank/internal/process"
)

// output writes a rank's files on a goroutine of its own, the writer, so that a
// slow file system never keeps the worker from draining. When the worker has to
// wait anyway it does the queued jobs itself, since the writer may be in a sync.
type output struct {
	parent, name    string
	rank, worldSize int
	nodeFiles       bool
	traced          bool

	queue  chan func() error
	wake   chan struct{}
	busy   atomic.Int32
	costNs atomic.Uint64

	mutex   sync.Mutex // held for each job, and guards the rest
	folder  folder     // the run's; its path is empty until it is claimed
	taken   int        // how many folders of this name belong to other launches
	profile *profileFile
	encoder format.Encoder
	trace   traceFile
	failed  bool // the last job did
	warned  bool
}

func newOutput(parent, name string, rank, worldSize int, settings config.Config) *output {
	o := &output{
		parent: parent, name: name, rank: rank, worldSize: worldSize, nodeFiles: settings.NodeFiles(worldSize),
		traced: settings.Trace, folder: folder{share: settings.Share},
		queue: make(chan func() error, 4), wake: make(chan struct{}, 1),
	}
	o.trace.output = o
	go func() {
		// It must not sleep in a system call instead: without Go's monitor thread, a
		// collection that begins just as it enters one waits until it returns.
		for range o.wake {
			thread, before := unix.Gettid(), process.ThreadNs()
			o.runQueued()
			o.sync()
			if unix.Gettid() == thread { // a goroutine rarely moves, and to lock it would take two more threads
				o.costNs.Add(process.ThreadNs() - before)
			}
		}
	}()
	o.submit(o.prepare)
	return o
}

func (o *output) submit(job func() error) {
	if len(o.queue) == cap(o.queue) {
		o.runQueued()
	}
	o.busy.Add(1)
	o.queue <- job
	select {
	case o.wake <- struct{}{}:
	default:
	}
}

func (o *output) runQueued() {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	for len(o.queue) > 0 {
		err := guarded(<-o.queue)
		o.failed = err != nil
		o.warn(err)
		o.busy.Add(-1)
	}
}

// sync makes the latest save outlive the node. Jobs can be done meanwhile.
func (o *output) sync() {
	o.mutex.Lock()
	file := o.profile
	o.mutex.Unlock()
	if file == nil {
		return
	}
	err := guarded(file.saver.Sync)
	o.mutex.Lock()
	defer o.mutex.Unlock()
	if file == o.profile {
		o.warn(err)
	}
}

func (o *output) warn(err error) {
	if err == nil || o.warned {
		return
	}
	o.warned = true
	if isFirstOnNode(o.name) {
		say(fmt.Sprintf("cannot save profiles in %q: %v; the job goes on, and saving will be tried again", o.parent, cause(err)))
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

// prepare creates the rank's files, and finds out whether profiles can be saved.
func (o *output) prepare() error {
	if err := o.claim(); err != nil {
		return err
	}
	if o.traced {
		_ = o.trace.create() // its first block tries again, and tells of a failure
	}
	if o.rank == 0 && !o.nodeFiles {
		return o.profile.try()
	}
	return nil
}

// claim takes this rank's place in the first run of this name where it is free.
// A second launch with the same name thus moves on to a folder of its own.
func (o *output) claim() (err error) {
	for o.profile == nil {
		in := folder{filepath.Join(o.parent, o.name), o.folder.share}
		if o.taken > 0 {
			in.path += fmt.Sprintf("-%d", o.taken+1)
		}
		if o.nodeFiles {
			o.profile, err = claimNodeFile(in, o.rank, o.worldSize)
		} else {
			o.profile, err = claimRankFile(in, o.rank, o.worldSize)
		}
		switch {
		case err == nil:
			o.folder = in
		case errors.Is(err, fs.ErrExist), errors.Is(err, fs.ErrPermission) && isAnotherUsers(in.path):
			o.taken++
		default:
			return err
		}
	}
	return nil
}

// write saves a profile in the background. The rank's last one waits for the disk.
func (o *output) write(p *format.Profile, last bool) {
	save := func(p *format.Profile) error { return o.save(p, last) }
	o.submit(func() error {
		defer func() { handoff.Send(filepath.Base(cmp.Or(o.folder.path, o.name)), p) }() // also if the disk fails
		if o.traced {
			return o.trace.saveProfile(p, save)
		}
		return save(p)
	})
}

func (o *output) save(p *format.Profile, last bool) error {
	content, err := o.encoder.Encode(p)
	if err != nil {
		return err
	}
	if o.profile != nil && o.profile.isRemoved() {
		_ = o.profile.Close() // nobody can read it any more
		o.profile = nil
	}
	if err := o.claim(); err != nil {
		return err
	}
	if last {
		return o.profile.saver.Finish(content)
	}
	return o.profile.saver.Save(content)
}

func (o *output) isIdle() bool { return o.busy.Load() == 0 }

// wait returns the run's folder once all is written, and whether that worked. It
// does not wait for the writer's sync.
func (o *output) wait() (string, bool) {
	o.runQueued()
	o.mutex.Lock()
	defer o.mutex.Unlock()
	return o.folder.path, !o.failed
}
