package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"commlens/profiler/internal/fabric"
	"commlens/profiler/internal/topology"
)

// agentURLs returns nil without --agents.
func (f *serveFlags) agentURLs() (func(*topology.Network) []string, error) {
	var urls []string
	var everyHost *url.URL
	for _, list := range f.agents {
		entries, err := []string{list}, error(nil)
		if _, notIPv6 := netip.ParseAddr(agentURL(list, false).Hostname()); notIPv6 != nil {
			entries, err = topology.ExpandHosts(list)
		}
		if err != nil || len(entries) == 0 {
			return nil, fmt.Errorf("--agents %q: %w", list, cmp.Or(err, errors.New("it names no host")))
		}
		for _, entry := range entries {
			address := agentURL(entry, f.agentCAFile != "")
			switch address.Hostname() {
			case "":
				return nil, fmt.Errorf("--agents %q is not of the form HOST, HOST:PORT or https://HOST:PORT", entry)
			case "all":
				everyHost = address
			default:
				urls = append(urls, address.String())
			}
		}
	}
	if len(f.agents) == 0 {
		return nil, nil
	}
	return func(network *topology.Network) []string {
		all := slices.Clone(urls)
		for host := 0; everyHost != nil && host < network.Hosts; host++ {
			// Anyone who runs a node chooses its description, so that gives only a name.
			if name := network.Nodes[host].Name; hostName.MatchString(name) {
				all = append(all, everyHost.Scheme+"://"+net.JoinHostPort(name, everyHost.Port()))
			}
		}
		return all
	}, nil
}

var hostName = regexp.MustCompile(`^[A-Za-z0-9_.-]+$`)

// agentURL completes an address. The result has no host if the address is not one.
func agentURL(address string, secure bool) *url.URL {
	if !strings.Contains(address, "://") && secure {
		address = "https://" + address
	} else if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	parsed, err := url.Parse(address)
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" ||
		parsed.User != nil || parsed.RawQuery+parsed.Fragment != "" {
		return &url.URL{}
	}
	_, usualPort, _ := net.SplitHostPort(fabric.AgentAddress) // it is valid
	port := cmp.Or(parsed.Port(), usualPort)
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return &url.URL{}
	}
	parsed.Host = net.JoinHostPort(parsed.Hostname(), port)
	parsed.Path = strings.TrimSuffix(parsed.Path, "/")
	return parsed
}
