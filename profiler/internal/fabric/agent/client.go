package agent

import (
	"encoding/binary"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// clientUser asks the kernel whose a request on loopback is.
func clientUser(r *http.Request) (uid uint32, known bool) {
	local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	client, err := netip.ParseAddrPort(r.RemoteAddr)
	if local == nil || err != nil {
		return 0, false
	}
	server := local.AddrPort()
	// An IPv6 socket can reach an IPv4 address too.
	for table, form := range map[string]func(netip.Addr) []byte{
		"tcp":  func(a netip.Addr) []byte { return a.Unmap().AsSlice() },
		"tcp6": func(a netip.Addr) []byte { return new(a.As16())[:] },
	} {
		from, to := kernelAddress(form(client.Addr()), client.Port()), kernelAddress(form(server.Addr()), server.Port())
		for line := range strings.Lines(text("/proc/self/net", table)) {
			const source, target, owner, inode = 1, 2, 7, 9
			fields := strings.Fields(line)
			// A closed socket has no inode, and shows as root's.
			if len(fields) > inode && fields[source] == from && fields[target] == to && fields[inode] != "0" {
				number, err := strconv.ParseUint(fields[owner], 10, 32)
				return uint32(number), err == nil
			}
		}
	}
	return 0, false
}

// kernelAddress writes an address as /proc/net/tcp does.
func kernelAddress(address []byte, port uint16) string {
	var words strings.Builder
	for word := range slices.Chunk(address, 4) {
		fmt.Fprintf(&words, "%08X", binary.NativeEndian.Uint32(word))
	}
	return fmt.Sprintf("%s:%04X", &words, port)
}
