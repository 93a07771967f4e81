package launch

import (
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"syscall"
	"time"
)

// relayed are the signals that users and schedulers send to a launcher.
var relayed = []os.Signal{
	syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGABRT,
	syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM, syscall.SIGXCPU,
}

// relay lets a child get each signal once. A terminal, timeout(1) and schedulers
// signal the child as well as this process, and mpirun takes a second signal as
// an order to quit and leave its ranks behind.
//
// A signal does not say who else got it. So the relay keeps a witness, an idle
// process beside the child, and passes on only what the witness survives.
type relay struct {
	signals chan os.Signal
	done    chan struct{}
	witness <-chan struct{} // has a value once a signal has ended it
}

func newRelay() *relay {
	r := &relay{signals: make(chan os.Signal, len(relayed)), done: make(chan struct{})}
	for _, s := range relayed {
		if !signal.Ignored(s) { // under nohup, the command must inherit that
			signal.Notify(r.signals, s)
		}
	}
	r.startWitness()
	return r
}

func (r *relay) stop() {
	signal.Stop(r.signals)
	close(r.done)
}

// startWitness starts a process that lives until a signal, or until its input
// closes with this process. Without one, every signal is passed on.
func (r *relay) startWitness() {
	signalled := make(chan struct{}, 1)
	r.witness = signalled
	command := exec.Command("/bin/sh", "-c", "ulimit -c 0; read line")
	command.Env = []string{}
	if _, err := command.StdinPipe(); err != nil || command.Start() != nil {
		return
	}
	go func() {
		_ = command.Wait() // its status is the result
		if status, ok := command.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
			signalled <- struct{}{}
		}
	}()
}

func (r *relay) serve(child *os.Process) {
	// Long enough for a sender to get round all processes on a busy node.
	const gathering = 200 * time.Millisecond
	for {
		var batch []os.Signal
		select {
		case <-r.done:
			return
		case s := <-r.signals:
			batch = append(batch, s)
		}
		time.Sleep(gathering)
		for len(r.signals) > 0 {
			batch = append(batch, <-r.signals)
		}
		if len(r.witness) > 0 {
			r.startWitness()
			if group, err := syscall.Getpgid(child.Pid); err == nil && group == syscall.Getpgrp() {
				continue
			}
		}
		for _, s := range slices.Compact(batch) {
			_ = child.Signal(s) // it may have just ended
		}
	}
}
