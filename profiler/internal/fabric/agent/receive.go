package agent

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/vmihailenco/msgpack/v5"
	"golang.org/x/sys/unix"

	"commlens/profiler/handoff"
	"commlens/profiler/internal/units"
)

const (
	// backlog bounds the saves that wait for a stopped agent. Each counts against its
	// user's limit of descriptors in flight, usually 1,024, which the job may need too.
	backlog = 500
	// maxPending bounds the connections of one user that are being read.
	maxPending  = 1024
	sendTimeout = 10 * time.Second
)

// sender is a user whose ranks have connected.
type sender struct {
	uid     uint32
	name    func() string
	pending atomic.Int32
	reading sync.Mutex // so that a user's flood takes one thread and one profile's memory
}

func newSender(uid uint32) *sender {
	return &sender{uid: uid, name: sync.OnceValue(func() string {
		number := strconv.FormatUint(uint64(uid), 10)
		if account, err := user.LookupId(number); err == nil {
			return account.Username
		}
		return number
	})}
}

// Receive takes the saves that ranks hand over, until its result is closed. It gets
// all users' if it may listen in handoff.Folder, and otherwise its own user's; the
// notice says which.
func (a *Agent) Receive() (socket io.Closer, notice string, err error) {
	listener, nodeErr := listenForNode(filepath.Join(a.Root, handoff.NodeSocket(a.Host)))
	notice = "the agent sees the ranks of all users"
	if nodeErr != nil {
		notice = fmt.Sprintf("the agent sees only its own user's ranks (%v)", nodeErr)
		listener, err = listen(handoff.UserSocket(a.Host, os.Geteuid()))
	}
	if err != nil {
		return nil, "", fmt.Errorf("no rank can reach this agent; is another one running? %w", err)
	}
	a.receiving.Store(true)
	go a.watcher.accept(listener)
	return listener, notice, nil
}

func listenForNode(path string) (*net.UnixListener, error) {
	if os.Mkdir(filepath.Dir(path), 0o755) == nil {
		_ = os.Chmod(filepath.Dir(path), 0o755) // whatever the umask; the folder is its own
	}
	folder, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	other, err := net.Dial("unixpacket", path)
	if err == nil {
		_ = other.Close() // it lives, so listening will fail
	} else if errors.Is(err, unix.ECONNREFUSED) {
		_ = folder.Remove(filepath.Base(path)) // a killed agent's; if it stays, listening will fail
	}
	listener, err := listen(path)
	if err != nil {
		return nil, err
	}
	if err := folder.Chmod(filepath.Base(path), 0o666); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

func listen(address string) (*net.UnixListener, error) {
	listener, err := net.ListenUnix("unixpacket", &net.UnixAddr{Name: address})
	if err != nil {
		return nil, err
	}
	if err := control(listener, func(socket int) error { return unix.Listen(socket, backlog) }); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

func (w *watcher) accept(listener *net.UnixListener) {
	senders := map[uint32]*sender{}
	for {
		connection, err := listener.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil { // out of descriptors or memory, for now
			time.Sleep(100 * time.Millisecond)
			continue
		}
		var peer *unix.Ucred
		err = control(connection, func(socket int) (err error) {
			peer, err = unix.GetsockoptUcred(socket, unix.SOL_SOCKET, unix.SO_PEERCRED)
			return err
		})
		if err == nil && senders[peer.Uid] == nil {
			senders[peer.Uid] = newSender(peer.Uid)
		}
		if err != nil || senders[peer.Uid].pending.Load() >= maxPending {
			_ = connection.Close() // nothing was written
			continue
		}
		from := senders[peer.Uid]
		from.pending.Add(1)
		go func() {
			defer from.pending.Add(-1)
			defer connection.Close()
			if err := w.receive(connection, from, int(peer.Pid)); err != nil {
				w.refuse(from.name(), err)
			}
		}()
	}
}

// receive reads one save. Any user can have sent anything.
func (w *watcher) receive(connection *net.UnixConn, from *sender, pid int) error {
	message, rights := make([]byte, handoff.MaxHeaderBytes), make([]byte, unix.CmsgSpace(4))
	_ = connection.SetReadDeadline(time.Now().Add(sendTimeout)) // the connection is open
	length, rightsLength, _, _, err := connection.ReadMsgUnix(message, rights)
	if err != nil && rightsLength <= 0 {
		return nil // a rank that does not trust this agent, or was killed, sends nothing
	}
	from.reading.Lock()
	defer from.reading.Unlock()
	var files []int
	if controls, err := unix.ParseSocketControlMessage(rights[:rightsLength]); err == nil && len(controls) > 0 {
		files, _ = unix.ParseUnixRights(&controls[0]) // none is refused below
	}
	for _, file := range files {
		defer unix.Close(file)
	}
	var header handoff.Header
	if len(files) != 1 || msgpack.Unmarshal(message[:length], &header) != nil {
		return errNoSave
	}
	content, err := readMemoryFile(files[0])
	if err != nil {
		return err
	}
	w.take(newFollowed(from, pid, header, content), time.Now())
	return nil
}

var (
	errNoSave   = errors.New("it is not a rank's save")
	errTooLarge = fmt.Errorf("a profile may have at most %s", units.Bytes(handoff.MaxProfileBytes))
)

func readMemoryFile(file int) ([]byte, error) {
	// Only files in memory have seals. Reading any other kind could hang.
	var info unix.Stat_t
	if _, err := unix.FcntlInt(uintptr(file), unix.F_GET_SEALS, 0); err != nil || unix.Fstat(file, &info) != nil {
		return nil, errNoSave
	}
	if info.Size > handoff.MaxProfileBytes {
		return nil, errTooLarge
	}
	content := make([]byte, info.Size)
	if length, err := unix.Pread(file, content, 0); err != nil || length == 0 || length < len(content) {
		return nil, errNoSave
	}
	return content, nil
}

func control(socket syscall.Conn, use func(socket int) error) error {
	raw, err := socket.SyscallConn()
	if err != nil {
		return err
	}
	var useErr error
	err = raw.Control(func(descriptor uintptr) { useErr = use(int(descriptor)) })
	return errors.Join(err, useErr)
}
