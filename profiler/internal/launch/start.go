package launch

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// StartError says that a command could not be started.
type StartError struct {
	Command string
	Cause   error
}

func (e *StartError) Error() string { return fmt.Sprintf("cannot run %s: %v", e.Command, e.Cause) }

// Status returns the exit status that a shell would give.
func (e *StartError) Status() int {
	const cannotExecute, notFound = 126, 127
	if errors.Is(e.Cause, exec.ErrNotFound) || errors.Is(e.Cause, os.ErrNotExist) {
		return notFound
	}
	return cannotExecute
}

// start finds the executable and calls begin as execvp would: a script without
// a #! line goes to the shell.
func (p *Plan) start(begin func(path string, arguments []string) error) error {
	path, err := exec.LookPath(cmp.Or(p.path, p.Command[0]))
	if err == nil || errors.Is(err, exec.ErrDot) {
		if err = begin(path, p.Command); errors.Is(err, syscall.ENOEXEC) && !isBinary(path) {
			err = begin("/bin/sh", append([]string{"/bin/sh", path}, p.Command[1:]...))
		}
	}
	if err == nil {
		return nil
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return &StartError{p.Command[0], err}
}

// Exec replaces this process with the command. It returns only if that fails.
func (p *Plan) Exec() error {
	return p.start(func(path string, arguments []string) error { return syscall.Exec(path, arguments, p.Environ) })
}

// Run runs the command to its end, and passes signals on to it.
func (p *Plan) Run() (syscall.WaitStatus, error) {
	r := newRelay()
	defer r.stop()
	var child *os.Process
	if err := p.start(func(path string, arguments []string) (err error) {
		child, err = os.StartProcess(path, arguments,
			&os.ProcAttr{Env: p.Environ, Files: []*os.File{os.Stdin, os.Stdout, os.Stderr}})
		return err
	}); err != nil {
		return 0, err
	}
	go r.serve(child)
	state, err := child.Wait()
	if err != nil {
		return 0, err
	}
	return state.Sys().(syscall.WaitStatus), nil
}

// Mimic returns the exit status that stands for how a child ended. If a signal
// to stop ended it, this process dies of the same, since a shell leaves a loop
// only then.
func Mimic(status syscall.WaitStatus) int {
	const signalBase = 128
	if !status.Signaled() {
		return status.ExitStatus()
	}
	if s := status.Signal(); s == syscall.SIGINT || s == syscall.SIGTERM || s == syscall.SIGHUP {
		if syscall.Kill(os.Getpid(), s) == nil {
			time.Sleep(100 * time.Millisecond) // another thread may take it
		}
	}
	return signalBase + int(status.Signal())
}
