package auth

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"time"
)

const (
	maxConnections = 512
	// leastStay is how long a connection may take over its request however many others wait.
	leastStay = 250 * time.Millisecond
)

// lobby is a listener that bounds its open connections. When it is full, one that
// is not being answered behind Protect gives way to a newcomer, so that clients
// without the token cannot shut out those with it.
type lobby struct {
	*net.TCPListener
	closed context.Context
	close  context.CancelFunc

	lock   sync.Mutex // also of each guest's since and served
	guests map[*guest]bool
}

// guest is an open connection.
type guest struct {
	*net.TCPConn
	lobby  *lobby
	from   netip.Addr
	since  time.Time // it came, or its last protected answer was sent
	served bool      // a protected answer is under way
}

func newLobby(listener *net.TCPListener) *lobby {
	l := &lobby{TCPListener: listener, guests: map[*guest]bool{}}
	l.closed, l.close = context.WithCancel(context.Background())
	return l
}

func (l *lobby) Close() error {
	l.close()
	return l.TCPListener.Close()
}

func (l *lobby) Accept() (net.Conn, error) {
	connection, err := l.AcceptTCP()
	if err != nil {
		return nil, err
	}
	g := &guest{TCPConn: connection, lobby: l}
	if address, ok := connection.RemoteAddr().(*net.TCPAddr); ok {
		g.from = address.AddrPort().Addr()
	}
	for !l.admit(g) {
		select {
		case <-time.After(leastStay / 25):
		case <-l.closed.Done():
			_ = connection.Close() // nothing was sent
			return nil, net.ErrClosed
		}
	}
	return g, nil
}

func (l *lobby) admit(g *guest) bool {
	l.lock.Lock()
	defer l.lock.Unlock()
	if len(l.guests) >= maxConnections {
		idle := l.idlest()
		if idle == nil || time.Since(idle.since) < leastStay {
			return false
		}
		delete(l.guests, idle)
		_ = idle.TCPConn.Close() // its own goroutine notices
	}
	g.since, l.guests[g] = time.Now(), true
	return true
}

// idlest returns the oldest unserved guest of the address that has the most.
func (l *lobby) idlest() (idlest *guest) {
	counts := map[netip.Addr]int{}
	for g := range l.guests {
		if !g.served {
			counts[g.from]++
		}
	}
	most := 0
	for g := range l.guests {
		if count := counts[g.from]; !g.served && (count > most || count == most && g.since.Before(idlest.since)) {
			idlest, most = g, count
		}
	}
	return idlest
}

func (g *guest) Close() error {
	g.lobby.lock.Lock()
	delete(g.lobby.guests, g)
	g.lobby.lock.Unlock()
	return g.TCPConn.Close()
}

func (g *guest) setServed(served bool) {
	g.lobby.lock.Lock()
	defer g.lobby.lock.Unlock()
	if g.served {
		g.since = time.Now()
	}
	g.served = served
}

type guestKey struct{}

// followGuests lets a server's requests find their guests, and ends a guest's
// service once its answer has been sent.
func followGuests(server *http.Server) {
	guestOf := func(connection net.Conn) *guest {
		if secure, ok := connection.(*tls.Conn); ok {
			connection = secure.NetConn()
		}
		return connection.(*guest)
	}
	server.ConnContext = func(ctx context.Context, connection net.Conn) context.Context {
		return context.WithValue(ctx, guestKey{}, guestOf(connection))
	}
	server.ConnState = func(connection net.Conn, state http.ConnState) {
		if state == http.StateIdle {
			guestOf(connection).setServed(false)
		}
	}
}

// keepUntilAnswered stops a request's connection from giving way.
func keepUntilAnswered(r *http.Request) {
	if g, ok := r.Context().Value(guestKey{}).(*guest); ok {
		g.setServed(true)
	}
}
