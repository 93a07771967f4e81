package process

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"commlens/profiler/format"
)

// LaunchDaemon identifies the launcher's process that serves this rank. Two launches
// with one id still have a daemon each. It returns nil if that is unknown, and under
// Hydra and Open MPI: their ids are unique, and they can put several daemons on a host.
func LaunchDaemon(env Environment) *format.Daemon {
	if env.first("I_MPI_HYDRA_UUID", "HYDI_CONTROL_FD", "MPI_LOCALRANKID", "OMPI_COMM_WORLD_RANK") != "" {
		return nil
	}
	id := env.first("PMIX_SERVER_URI21", "PMIX_SERVER_URI2")
	if id == "" {
		id = pmiServer(env["PMI_FD"])
	}
	if id == "" {
		return nil
	}
	// What cannot be read stays empty, alike in all ranks.
	host, _ := os.Hostname()
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	pids, _ := os.Readlink(self + "/ns/pid")
	// Slurm and Flux can make several nodes of one host; a Flux broker's socket is named after its
	// rank. Each part of a heterogeneous Slurm step has its own daemon, and its own port.
	node := []string{
		host, string(boot), pids, env["SLURMD_NODENAME"], env["SLURM_SRUN_COMM_PORT"], filepath.Base(env["FLUX_URI"]),
	}
	return &format.Daemon{Node: digest(strings.Join(node, "\x00")), ID: digest(id)}
}

// pmiServer returns the process at the other end of PMI's socket. It must be an
// ancestor, or else the number has come to stand for another socket.
func pmiServer(descriptor string) string {
	number, err := strconv.Atoi(descriptor)
	if target, _ := os.Readlink("/proc/self/fd/" + descriptor); err != nil || !strings.HasPrefix(target, "socket:") {
		return ""
	}
	// This thread has a table of descriptors of its own, so it borrows the program's. That needs Linux 5.6.
	program, err := unix.PidfdOpen(os.Getpid(), 0)
	if err != nil {
		return ""
	}
	defer unix.Close(program)
	socket, err := unix.PidfdGetfd(program, number, 0)
	if err != nil {
		return ""
	}
	defer unix.Close(socket)
	peer, err := unix.GetsockoptUcred(socket, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return ""
	}
	pid := strconv.Itoa(int(peer.Pid))
	if !slices.Contains(ancestors(), pid) {
		return ""
	}
	return pid
}
