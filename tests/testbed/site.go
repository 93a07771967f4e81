package testbed

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Site is a Cluster with an agent for each host, whose real traffic can be mirrored
// into a simulated InfiniBand fabric of the same shape. The agents listen on this
// machine's loopback, as if on a management network.
type Site struct {
	*Cluster
	Fabric *Fabric  // nil until Mirror
	Agents []string // their URLs
	// Runs is the folder in which the jobs save their profiles.
	Runs string

	leaves, perLeaf int
	lifetime        time.Duration
	meters          map[string]*meter // by host; "" has the switches
	processes       []*Process
	stop            chan struct{}
	mirroring       sync.WaitGroup
	mirrorErr       error
}

// SiteSpeed is the speed of each of a site's links in bytes a second: that of the
// slowest InfiniBand, one lane of SDR.
const SiteSpeed = 250e6

// StartSite builds a site with its files in dir, whose path must be short. All that
// it starts ends after the lifetime, whatever becomes of the caller.
func StartSite(dir string, leaves, hostsPerLeaf int, lifetime time.Duration) (*Site, error) {
	cluster, err := StartCluster(dir, leaves, hostsPerLeaf)
	if err != nil {
		return nil, err
	}
	s := &Site{
		Cluster: cluster, Runs: filepath.Join(dir, "runs"), leaves: leaves, perLeaf: hostsPerLeaf, lifetime: lifetime,
		meters: map[string]*meter{}, stop: make(chan struct{}),
	}
	if err := s.start(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Site) start() (err error) {
	if err := os.Mkdir(s.Runs, 0o777); err != nil {
		return err
	}
	devices := slices.Clone(s.Hosts)
	for leaf := range s.leaves {
		devices = append(devices, fmt.Sprint("up", leaf), fmt.Sprint("down", leaf))
	}
	if s.meters[""], err = startMeter(s.Command(), devices); err != nil {
		return err
	}
	for _, host := range s.Hosts {
		if s.meters[host], err = startMeter(s.Command("ip", "netns", "exec", host), []string{"eth0"}); err != nil {
			return err
		}
		// The meter's view of /sys and /run is the host's.
		root := fmt.Sprintf("/proc/%d/root", s.meters[host].command.Process.Pid)
		_, url, err := s.service(Tool(), "fabric", "agent", "--listen", "127.0.0.1:0", "--host", host, "--root", root)
		if err != nil {
			return err
		}
		s.Agents = append(s.Agents, url)
	}
	return nil
}

// Background starts a command that ends with the site at the latest. A terminal's
// Ctrl-C does not reach it.
func (s *Site) Background(pairs []string, command ...string) (*Process, error) {
	limit := []string{"timeout", "--kill-after", "10", fmt.Sprint(s.lifetime.Seconds())}
	p, err := Start(s.dir, pairs, s.lifetime, append(limit, command...)...)
	if err == nil {
		s.processes = append(slices.DeleteFunc(s.processes, (*Process).Ended), p)
	}
	return p, err
}

func (s *Site) service(command ...string) (*Process, string, error) {
	p, err := s.Background(nil, command...)
	if err != nil {
		return nil, "", err
	}
	url, err := ServiceURL(p)
	return p, url, err
}

var announcement = regexp.MustCompile(`(?:listening on|serving at) (https?://[^\s/]+)\s*[/\n]`)

// ServiceURL waits until an agent or a server says where it listens.
func ServiceURL(p *Process) (string, error) {
	if err := await(p, "commlens fabric", func() bool { return announcement.MatchString(p.Stderr()) }); err != nil {
		return "", err
	}
	return announcement.FindStringSubmatch(p.Stderr())[1], nil
}

// Serve starts a server for the site, and returns its URL. Without a Fabric, it is
// given the site's topology.conf.
func (s *Site) Serve(flags ...string) (*Process, string, error) {
	command := []string{Tool(), "fabric", "serve", "--listen", "127.0.0.1:0", "--history", filepath.Join(s.dir, "fabric.db"), "--agents", strings.Join(s.Agents, ",")}
	if s.Fabric != nil {
		return s.service(s.Fabric.Command(append(command, flags...)...)...)
	}
	conf := fmt.Sprintf("SwitchName=spine0 Switches=leaf[0-%d]\n", s.leaves-1)
	for leaf := range s.leaves {
		conf += fmt.Sprintf("SwitchName=leaf%d Nodes=n[%d-%d]\n", leaf, leaf*s.perLeaf, (leaf+1)*s.perLeaf-1)
	}
	path := filepath.Join(s.dir, "topology.conf")
	if err := os.WriteFile(path, []byte(conf), 0o666); err != nil {
		return nil, "", err
	}
	return s.service(slices.Concat(command, []string{"--topology", path}, flags)...)
}

// StartJob starts a program with rank i on the host placement[i].
func (s *Site) StartJob(m *MPI, placement, pairs []string, command ...string) (*Process, error) {
	launch, err := s.Launch(m, placement, pairs, command...)
	if err != nil {
		return nil, err
	}
	environment := m.Environment()
	if m.Major < 5 { // for windows over TCP, which Debian's settings turn off
		environment = append(environment, "OMPI_MCA_osc=sm,pt2pt")
	}
	return s.Background(environment, launch...)
}

// Profiled returns the settings of a job that the agents are to see.
func (s *Site) Profiled(snapshot time.Duration) []string {
	return []string{"LD_PRELOAD=" + Library(), "COMMLENS_DIR=" + s.Runs, "COMMLENS_QUIET=1", "COMMLENS_SNAPSHOT=" + snapshot.String()}
}

// Sent returns the bytes that a host has sent, as tc counts them: with all headers.
func (s *Site) Sent(host string) (uint64, error) {
	queues, err := s.meters[host].read()
	return queues["eth0"].Bytes, err
}

// Mirror starts the Fabric, and from then on copies tc's counts into it: bytes as
// XmitData, and the times that a queue held a packet back as XmitWait.
func (s *Site) Mirror() (err error) {
	// The server and OpenSM sit on a host of their own, which no traffic is copied to.
	topology := fmt.Sprintf("Hca 1 \"login mlx5_0\"\n[1] \"spine0\"[%d] # lid 0 4xEDR\n%s[%[1]d] \"login mlx5_0\"[1] # lid 0 4xEDR\n", s.leaves+1,
		strings.Replace(FatTree(s.leaves, s.perLeaf, 1), fmt.Sprintf("Switch %d \"spine0\"", s.leaves), fmt.Sprintf("Switch %d \"spine0\"", s.leaves+1), 1))
	if s.Fabric, err = StartFabric(s.dir, strings.ReplaceAll(topology, "4xEDR", "1xSDR"), s.lifetime); err != nil {
		return err
	}
	start := time.Now()
	if err := s.copyCounts(0); err != nil {
		return err
	}
	s.mirroring.Go(func() {
		for s.mirrorErr == nil {
			select {
			case <-s.stop:
				return
			case <-time.After(40 * time.Millisecond):
				s.mirrorErr = s.copyCounts(time.Since(start))
			}
		}
	})
	return nil
}

// ManagementRate is the bytes a second that Mirror adds to each link. It must
// exceed what the simulator counts for the server's own questions, or the next copy
// would set a counter back.
const ManagementRate = 32e3

func (s *Site) copyCounts(elapsed time.Duration) error {
	var commands []string
	put := func(node string, port int, q queue) {
		words := (q.Bytes + uint64(ManagementRate*elapsed.Seconds())) / 4
		commands = append(commands, SetCounter(node, port, "PortCountersExtended.PortXmitData", words), SetCounter(node, port, "PortCounters.PortXmitWait", q.Overlimits))
	}
	switches, err := s.meters[""].read()
	if err != nil {
		return err
	}
	for leaf := range s.leaves {
		put(fmt.Sprint("leaf", leaf), s.perLeaf+1, switches[fmt.Sprint("up", leaf)])
		put("spine0", leaf+1, switches[fmt.Sprint("down", leaf)])
	}
	for i, host := range s.Hosts {
		own, err := s.meters[host].read()
		if err != nil {
			return err
		}
		put(host+" mlx5_0", 1, own["eth0"])
		put(fmt.Sprint("leaf", i/s.perLeaf), i%s.perLeaf+1, switches[host])
	}
	_, err = s.Fabric.Console(commands...)
	return err
}

// Close ends all that the site has started, and reports a failure of Mirror's.
func (s *Site) Close() error {
	close(s.stop)
	s.mirroring.Wait()
	for _, p := range slices.Backward(s.processes) {
		_ = p.Signal(syscall.SIGTERM) // so that a launcher ends its daemons; it may have ended
	}
	deadline := time.After(10 * time.Second)
	for _, p := range s.processes {
		select {
		case <-p.ended:
		case <-deadline:
			deadline = time.After(0)
		}
		p.Kill()
	}
	if s.Fabric != nil {
		s.Fabric.Close()
	}
	for _, m := range s.meters {
		m.close()
	}
	s.Cluster.Close()
	return s.mirrorErr
}

// meter is a tc that stays in one namespace, where it limits and counts the devices.
type meter struct {
	lock    sync.Mutex
	command *exec.Cmd
	input   io.WriteCloser
	output  *json.Decoder
	stderr  output
}

type queue struct {
	Device            string `json:"dev"`
	Bytes, Overlimits uint64
}

func startMeter(enter, devices []string) (m *meter, err error) {
	m = &meter{command: exec.Command(enter[0], append(enter[1:], "tc", "-s", "-j", "-batch", "-")...)}
	m.command.Stderr, m.command.SysProcAttr = &m.stderr, &syscall.SysProcAttr{Setpgid: true}
	if m.input, err = m.command.StdinPipe(); err != nil {
		return nil, err
	}
	output, err := m.command.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if m.output, err = json.NewDecoder(output), m.command.Start(); err != nil {
		return nil, err
	}
	for _, device := range devices {
		_, _ = fmt.Fprintf(m.input, "qdisc add dev %s root tbf rate %sbps burst 1m limit 4m\n", device, strconv.Itoa(SiteSpeed)) // read tells of a failure
	}
	if _, err := m.read(); err != nil {
		m.close()
		return nil, fmt.Errorf("%w: %w", ErrNoNamespaces, err)
	}
	return m, nil
}

func (m *meter) read() (map[string]queue, error) {
	m.lock.Lock()
	defer m.lock.Unlock()
	var list []queue
	_, err := io.WriteString(m.input, "qdisc show\n")
	if err = errors.Join(err, m.output.Decode(&list)); err != nil {
		return nil, fmt.Errorf("tc: %w: %s", err, m.stderr.String())
	}
	queues := map[string]queue{}
	for _, q := range list {
		queues[q.Device] = q
	}
	return queues, nil
}

// close ends tc's input, and so tc.
func (m *meter) close() {
	if m != nil {
		_ = m.input.Close()
		_ = m.command.Wait()
	}
}
