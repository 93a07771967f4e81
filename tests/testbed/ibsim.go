package testbed

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// Fabric is a simulated InfiniBand fabric, managed by the real OpenSM. It carries
// no application's traffic, and each management packet adds 72 words to the
// counters on its way. It has room for 9 clients at once.
type Fabric struct {
	// TopologyFile is what the simulator read.
	TopologyFile string

	dir                string
	env                []string
	lifetime           time.Duration
	simulator, manager *Process
	console            *os.File
	lock               sync.Mutex // of the console
	marks              int
}

// ErrNoSimulator is the cause when ibsim, OpenSM or the diagnostic tools are missing.
var ErrNoSimulator = errors.New("the InfiniBand simulator is not installed")

// FatTree returns ibsim's topology of hosts "n0 mlx5_0", "n1 mlx5_0" and so on,
// under switches "leaf0"... and "spine0"..., with 4xEDR cables (12.5 GB/s). A
// leaf has its hosts at ports 1 and up, and then one port for each spine. Port
// k+1 of a spine leads to leaf k.
func FatTree(leaves, hostsPerLeaf, spines int) string {
	var text strings.Builder
	port := func(number int, remote string, at int) {
		fmt.Fprintf(&text, "[%d] %q[%d] # lid 0 4xEDR\n", number, remote, at)
	}
	host := func(i int) string { return fmt.Sprintf("n%d mlx5_0", i) }
	for i := range leaves * hostsPerLeaf {
		fmt.Fprintf(&text, "\nHca 1 %q\n", host(i))
		port(1, fmt.Sprint("leaf", i/hostsPerLeaf), i%hostsPerLeaf+1)
	}
	for leaf := range leaves {
		fmt.Fprintf(&text, "\nSwitch %d \"leaf%d\"\n", hostsPerLeaf+spines, leaf)
		for i := range hostsPerLeaf {
			port(i+1, host(leaf*hostsPerLeaf+i), 1)
		}
		for spine := range spines {
			port(hostsPerLeaf+spine+1, fmt.Sprint("spine", spine), leaf+1)
		}
	}
	for spine := range spines {
		fmt.Fprintf(&text, "\nSwitch %d \"spine%d\"\n", leaves, spine)
		for leaf := range leaves {
			port(leaf+1, fmt.Sprint("leaf", leaf), hostsPerLeaf+spine+1)
		}
	}
	return text.String()
}

// Daemon returns the path of a program such as opensm or prometheus: the system's,
// or the one that setup.sh unpacked so that no service would start.
func Daemon(name string) (string, error) {
	userCache, _ := os.UserCacheDir() // without one, the other places remain
	unpacked := filepath.Join(cmp.Or(os.Getenv("CACHE"), filepath.Join(userCache, "commlens")), "debian", name, "usr")
	for _, path := range []string{name, "/usr/sbin/" + name, unpacked + "/sbin/" + name, unpacked + "/bin/" + name} {
		if found, err := exec.LookPath(path); err == nil {
			return found, nil
		}
	}
	return "", fmt.Errorf("%s is neither on the PATH nor in %s", name, unpacked)
}

// StartFabric simulates a topology, with its files in dir, and waits until OpenSM
// has routed it. Clients and OpenSM sit on its first node. Whatever becomes of
// the caller, both programs end after the lifetime.
func StartFabric(dir, topology string, lifetime time.Duration) (*Fabric, error) {
	libraries, _ := filepath.Glob("/usr/lib*/*/umad2sim/libumad2sim.so") // the pattern is valid
	if len(libraries) == 0 {
		return nil, fmt.Errorf("%w: no libumad2sim.so", ErrNoSimulator)
	}
	for _, name := range []string{"ibsim", "opensm", "ibstat"} {
		if _, err := Daemon(name); err != nil {
			return nil, fmt.Errorf("%w: %w", ErrNoSimulator, err)
		}
	}
	f := &Fabric{TopologyFile: filepath.Join(dir, "fabric.net"), dir: dir, lifetime: lifetime, env: []string{
		fmt.Sprintf("IBSIM_SOCKNAME=commlens-%d-%d", os.Getpid(), time.Now().UnixNano()), "IBSIM_SERVER_NAME=", "LD_PRELOAD=" + libraries[0],
	}}
	if err := f.start(topology); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

func (f *Fabric) start(topology string) (err error) {
	console := filepath.Join(f.dir, "console")
	if err := errors.Join(os.WriteFile(f.TopologyFile, []byte(topology), 0o666), unix.Mkfifo(console, 0o600)); err != nil {
		return err
	}
	if f.console, err = os.OpenFile(console, os.O_RDWR, 0); err != nil {
		return err
	}
	room := func(marker string, each int) string { return strconv.Itoa(each*strings.Count(topology, marker) + 256) }
	if f.simulator, err = f.keep(f.env[:1], "sh", "-c", `exec ibsim "$@" <>console`, "ibsim",
		"-s", "-N", room("\n", 1), "-S", room("Switch", 1), "-P", room("\n", 2), f.TopologyFile); err != nil {
		return err
	}
	if _, err := f.Console(); err != nil {
		return err
	}
	// A subnet manager must never reach a real fabric.
	if adapters, err := f.Run("ibstat", "-l"); err != nil || strings.TrimSpace(adapters) != "ibsim0" {
		return errors.Join(fmt.Errorf("the simulator's library is not in effect: the adapters are %q", adapters), err)
	}
	opensm, _ := Daemon("opensm") // it was found before
	log := filepath.Join(f.dir, "opensm.log")
	if f.manager, err = f.keep([]string{"OSM_TMP_DIR=" + f.dir, "OSM_CACHE_DIR=" + f.dir},
		f.Command(opensm, "-F", os.DevNull, "-R", "ftree,minhop", "-d2", "-s", "0", "-f", log)...); err != nil {
		return err
	}
	return await(f.manager, "OpenSM", func() bool {
		text, _ := os.ReadFile(log) // it may not be there yet
		return strings.Contains(string(text), "SUBNET UP")
	})
}

func (f *Fabric) keep(pairs []string, command ...string) (*Process, error) {
	return Start(f.dir, pairs, f.lifetime, append([]string{"timeout", "-s", "KILL", fmt.Sprint(f.lifetime.Seconds())}, command...)...)
}

func await(p *Process, name string, done func() bool) error {
	for deadline := time.Now().Add(5 * time.Minute); !done(); time.Sleep(time.Millisecond) {
		if p.Ended() || time.Now().After(deadline) {
			said := p.Stdout() + p.Stderr()
			return fmt.Errorf("%s has ended or does not answer: %s", name, said[max(0, len(said)-2000):])
		}
	}
	return nil
}

// Close ends the simulator and OpenSM.
func (f *Fabric) Close() {
	f.StopManager()
	if f.simulator != nil {
		f.simulator.Kill()
	}
	_ = f.console.Close() // nothing is buffered
}

// StopManager ends OpenSM, so that routes stay as they are.
func (f *Fabric) StopManager() {
	if f.manager != nil {
		f.manager.Kill()
	}
}

// Command returns the command line that runs a command on the fabric, as ibsim-run
// would. It must run in this network namespace, and in a folder that it may write to.
func (f *Fabric) Command(command ...string) []string {
	return slices.Concat([]string{"env"}, f.env, command)
}

// Run runs a command such as perfquery on the fabric, and returns its stdout.
func (f *Fabric) Run(command ...string) (string, error) {
	program, err := Daemon(command[0])
	if err != nil {
		return "", err
	}
	p, err := Start(f.dir, nil, 3*time.Minute, f.Command(append([]string{program}, command[1:]...)...)...)
	if err != nil {
		return "", err
	}
	outcome, err := p.Wait()
	if err == nil && outcome.Status != 0 {
		err = fmt.Errorf("%s: exit status %d: %s", strings.Join(command, " "), outcome.Status, outcome.Stderr)
	}
	return outcome.Stdout, err
}

// Console gives the simulator commands such as `Unlink "leaf0"[5]`, waits until
// it has carried them out, and returns what it said.
func (f *Fabric) Console(commands ...string) (string, error) {
	f.lock.Lock()
	defer f.lock.Unlock()
	f.marks++
	mark := fmt.Sprintf("#%d.", f.marks) // the simulator repeats a comment
	f.simulator.stdout.forget()
	if _, err := f.console.WriteString(strings.Join(append(slices.Clone(commands), mark), "\n") + "\n"); err != nil {
		return "", err
	}
	err := await(f.simulator, "ibsim", func() bool { return strings.Contains(f.simulator.Stdout(), mark) })
	said, _, _ := strings.Cut(f.simulator.Stdout(), mark)
	if err == nil && (strings.Contains(said, "not found") || strings.Contains(said, "unknown - skipped")) {
		err = fmt.Errorf("ibsim refused a command: %s", said)
	}
	return said, err
}

// SetCounter returns the console's command that sets a counter of a port, such as
// PortCountersExtended.PortXmitData (in words of 4 bytes) or PortCounters.PortXmitWait.
// The node is a switch's name or a host's whole description.
func SetCounter(node string, port int, counter string, value uint64) string {
	return fmt.Sprintf("PerformanceSet %q[%d] %s=%d", node, port, counter, value)
}

// forget drops what has been printed so far.
func (o *output) forget() {
	o.lock.Lock()
	defer o.lock.Unlock()
	o.text.Reset()
}
