package handoff

import (
	"io"
	"path/filepath"

	"github.com/vmihailenco/msgpack/v5"
	"golang.org/x/sys/unix"

	"commlens/profiler/format"
)

// Send hands a save to the node's agent and to the user's own, where they run. No
// call in it waits for them, and nothing stays open. An agent that is absent, or whose
// queue is full, misses this save; the next one has all of its totals.
func Send(run string, p *format.Profile) {
	for _, address := range []string{NodeSocket(p.Process.Host), UserSocket(p.Process.Host, unix.Geteuid())} {
		_ = SendTo(address, run, p) // most nodes have no agent
	}
}

// SendTo hands a save to the agent at one address, if that agent may have it.
func SendTo(address, run string, p *format.Profile) error {
	socket, err := unix.Socket(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	if err := unix.Connect(socket, &unix.SockaddrUnix{Name: address}); err != nil {
		return err
	}
	agent, err := unix.GetsockoptUcred(socket, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return err
	}
	if agent.Uid != 0 && int(agent.Uid) != unix.Geteuid() && !isService(agent.Uid, Folder) {
		return unix.EPERM
	}
	header, err := msgpack.Marshal(Header{
		Run: Clip(run), Job: Clip(p.Process.JobID), User: Clip(p.Process.User), Program: Clip(p.Process.Program),
		Rank: p.Rank, WorldSize: p.WorldSize, Ended: p.End.Kind != format.EndSnapshot,
		StartUnixNs: p.Times.StartUnixNs, SavedNs: p.Times.SavedNs, SnapshotNs: p.Times.SnapshotNs,
	})
	if err != nil {
		return err
	}
	file, err := unix.MemfdCreate("commlens-profile", unix.MFD_CLOEXEC)
	if err != nil {
		return err
	}
	defer unix.Close(file)
	if err := writeProfile(file, p); err != nil {
		return err
	}
	return unix.Sendmsg(socket, header, unix.UnixRights(file), nil, unix.MSG_NOSIGNAL)
}

// isService reports whether a user owns a folder that only root can have put there.
func isService(uid uint32, folder string) bool {
	var own, parent unix.Stat_t
	return unix.Lstat(folder, &own) == nil && own.Mode&unix.S_IFMT == unix.S_IFDIR && own.Uid == uid &&
		unix.Stat(filepath.Dir(folder), &parent) == nil && parent.Uid == 0 && parent.Mode&0o022 == 0
}

func writeProfile(file int, p *format.Profile) error {
	content, err := format.Encode(p)
	if err != nil {
		return err
	}
	if len(content) > MaxProfileBytes { // the size alone, which takes no memory, lets the agent say so
		return unix.Ftruncate(file, int64(len(content)))
	}
	written, err := unix.Write(file, content)
	if err == nil && written < len(content) {
		return io.ErrShortWrite
	}
	return err
}
