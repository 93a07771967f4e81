package testbed

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Process is a started command, with all that it goes on to start.
type Process struct {
	command        *exec.Cmd
	stdout, stderr output
	deadline       time.Time
	ended          chan struct{}
	// descendants holds handles, so a recycled id is never signalled.
	descendants map[int]*os.Process
}

// Outcome is how a command ended.
type Outcome struct {
	Status         int // as a shell gives it: 128 + the number of a fatal signal
	Stdout, Stderr string
}

type output struct {
	lock sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(data []byte) (int, error) {
	o.lock.Lock()
	defer o.lock.Unlock()
	return o.text.Write(data)
}

func (o *output) String() string {
	o.lock.Lock()
	defer o.lock.Unlock()
	return o.text.String()
}

// Start starts a command in dir, with the NAME=value pairs added to an
// environment that is cleared of preloads and of the profiler's settings.
func Start(dir string, pairs []string, limit time.Duration, command ...string) (*Process, error) {
	p := &Process{
		command:     exec.Command(command[0], command[1:]...),
		deadline:    time.Now().Add(limit),
		ended:       make(chan struct{}),
		descendants: map[int]*os.Process{},
	}
	inherited := slices.DeleteFunc(os.Environ(), func(pair string) bool {
		return strings.HasPrefix(pair, "COMMLENS_") || strings.HasPrefix(pair, "LD_PRELOAD=")
	})
	p.command.Dir, p.command.Env = dir, slices.Concat(inherited, []string{"PWD=" + dir}, pairs)
	p.command.Stdout, p.command.Stderr = &p.stdout, &p.stderr
	p.command.WaitDelay = 2 * time.Second // for an orphan that holds the pipes
	if err := p.command.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = p.command.Wait() // Wait reads the status from ProcessState
		close(p.ended)
	}()
	return p, nil
}

// Stdout returns what the command has printed so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Stderr returns what the command has printed to stderr so far.
func (p *Process) Stderr() string { return p.stderr.String() }

// Ended reports whether the command has ended.
func (p *Process) Ended() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

// Wait waits for the command. At its time limit, it is killed with its
// descendants, and the outcome comes with an error.
func (p *Process) Wait() (Outcome, error) {
	var err error
	select {
	case <-p.ended:
	case <-time.After(time.Until(p.deadline)):
		if !p.Ended() {
			err = fmt.Errorf("%s: killed at its time limit", p.command)
			p.Kill()
		}
	}
	outcome := Outcome{Status: p.command.ProcessState.ExitCode(), Stdout: p.Stdout(), Stderr: p.Stderr()}
	if status, ok := p.command.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		outcome.Status = 128 + int(status.Signal())
	}
	return outcome, err
}

// Signal signals the command itself, which is usually the launcher.
func (p *Process) Signal(signal os.Signal) error {
	p.findDescendants()
	return p.command.Process.Signal(signal)
}

// Running returns the processes of this command that run the given executable,
// in the order of their ids.
func (p *Process) Running(executable string) []*os.Process {
	p.findDescendants()
	want, err := os.Stat(executable)
	if err != nil {
		return nil
	}
	var found []*os.Process
	consider := func(process *os.Process) {
		if got, err := os.Stat(fmt.Sprintf("/proc/%d/exe", process.Pid)); err == nil && os.SameFile(got, want) {
			found = append(found, process)
		}
	}
	consider(p.command.Process)
	for _, process := range p.descendants {
		consider(process)
	}
	slices.SortFunc(found, func(a, b *os.Process) int { return a.Pid - b.Pid })
	return found
}

// Kill sends SIGKILL to the command and its descendants, and waits for the
// command. Ranks go first, so that the launcher cannot send them SIGTERM.
func (p *Process) Kill() {
	found := p.findDescendants()
	for _, process := range slices.Backward(found) {
		_ = process.Kill() // it may have ended
	}
	for _, process := range p.descendants {
		_ = process.Kill()
	}
	_ = p.command.Process.Kill()
	<-p.ended
}

// findDescendants follows parents, since launchers put ranks in process groups
// and sessions of their own. A parent precedes its children in the result.
func (p *Process) findDescendants() []*os.Process {
	if p.Ended() {
		return nil
	}
	children := map[int][]int{}
	files, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, file := range files {
		text, _ := os.ReadFile(file)
		if fields := strings.Fields(string(text[bytes.LastIndexByte(text, ')')+1:])); len(fields) > 1 {
			parent, _ := strconv.Atoi(fields[1])
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(file)))
			children[parent] = append(children[parent], pid)
		}
	}
	var found []*os.Process
	for queue := children[p.command.Process.Pid]; len(queue) > 0; queue = append(queue[1:], children[queue[0]]...) {
		if p.descendants[queue[0]] == nil {
			p.descendants[queue[0]], _ = os.FindProcess(queue[0]) // never fails on Unix
		}
		found = append(found, p.descendants[queue[0]])
	}
	return found
}

// AllowedCPUs returns the CPUs that this process may run on: at least one.
func AllowedCPUs() ([]int, error) {
	var set unix.CPUSet
	if err := unix.SchedGetaffinity(0, &set); err != nil {
		return nil, err
	}
	var cpus []int
	for cpu := 0; len(cpus) < set.Count(); cpu++ {
		if set.IsSet(cpu) {
			cpus = append(cpus, cpu)
		}
	}
	return cpus, nil
}
