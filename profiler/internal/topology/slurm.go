package topology

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// slurmReader reads topology.conf, or what `scontrol show topology` prints. The
// file has no ports, so they are numbered in its order.
type slurmReader struct {
	continued strings.Builder // the lines that ended in a backslash
	switches  []slurmSwitch
	children  int
}

type slurmSwitch struct {
	name            string
	line            int
	block           bool
	hosts, switches []string
}

var slurmKey = regexp.MustCompile(`(?:^|[\s,;])([A-Za-z]+)\s*=`)

func (r *slurmReader) line(line string, number int) error {
	line, more := strings.CutSuffix(withoutComment(line), `\`)
	r.continued.WriteString(line)
	if r.continued.Len() > maxLineBytes {
		return fmt.Errorf("the continued line is longer than the limit of %d MiB", maxLineBytes>>20)
	} else if more {
		return nil
	}
	line = r.continued.String()
	r.continued.Reset()
	keys := slurmKey.FindAllStringSubmatchIndex(line, -1)
	switch {
	case line == "":
		return nil
	case strings.EqualFold(strings.Fields(line)[0], "include"):
		return errors.New("an Include is not followed; save the output of `scontrol show topology` instead")
	case len(keys) == 0 || keys[0][0] > 0:
		return fmt.Errorf("expected SwitchName=NAME with Nodes=LIST or Switches=LIST, got %s", excerpt(line))
	}
	values := map[string]string{}
	for i, at := range keys {
		end := len(line)
		if i+1 < len(keys) {
			end = keys[i+1][0]
		}
		key := strings.ToLower(line[at[2]:at[3]])
		_, repeated := values[key]
		switch {
		case repeated:
			return fmt.Errorf("%s is given twice", line[at[2]:at[3]])
		case !strings.Contains(" switchname blockname nodes switches "+
			"linkspeed level blocksizes blocksize blockindex ", " "+key+" "):
			return fmt.Errorf("%s is no key of topology.conf; expected SwitchName, Nodes, Switches or LinkSpeed",
				excerpt(line[at[2]:at[3]]))
		}
		values[key] = strings.Trim(strings.TrimSpace(line[at[1]:end]), `"',; `)
	}
	return r.add(values, number)
}

func (r *slurmReader) add(values map[string]string, number int) (err error) {
	s := slurmSwitch{name: values["switchname"], line: number}
	if s.name == "" {
		s.name, s.block = values["blockname"], true
	}
	if _, sizes := values["blocksizes"]; sizes && s.name == "" {
		return nil
	} else if s.name == "" || len(s.name) > MaxName || strings.ContainsFunc(s.name, isSeparator) {
		return fmt.Errorf("expected one name after SwitchName=, got %s", excerpt(s.name))
	}
	s.switches, err = ExpandHosts(values["switches"])
	if err != nil {
		return err
	}
	// With a Level, it is scontrol's, which lists all hosts under an upper switch.
	if _, shown := values["level"]; !shown || len(s.switches) == 0 {
		s.hosts, err = ExpandHosts(values["nodes"])
		if err != nil {
			return err
		}
	}
	if len(s.hosts)+len(s.switches) > MaxPort {
		return fmt.Errorf("%q is too large: a switch has at most %d ports", s.name, MaxPort)
	}
	r.children += 1 + len(s.hosts) + len(s.switches)
	if r.children > 2*MaxNodes {
		return errTooLarge
	}
	r.switches = append(r.switches, s)
	return nil
}

func (r *slurmReader) network() (*Network, error) {
	if r.continued.Len() > 0 {
		return nil, errors.New("its last line ends in a backslash; is the file cut short?")
	}
	var b Builder
	switches, hosts := map[string]int{}, map[string]int{}
	for i, s := range r.switches {
		if other, ok := switches[strings.ToLower(s.name)]; ok {
			return nil, fmt.Errorf("line %d: the switch %q is already on line %d", s.line, s.name, r.switches[other].line)
		}
		switches[strings.ToLower(s.name)] = i
		b.Switch(s.name)
	}
	ports, joined := map[int]int{}, map[[2]int]bool{}
	join := func(x, y int) {
		if pair := [2]int{min(x, y), max(x, y)}; !joined[pair] {
			joined[pair] = true
			ports[x]++
			ports[y]++
			b.Cable(End{Node: x, Port: ports[x]}, End{Node: y, Port: ports[y]}, 0)
		}
	}
	for i, s := range r.switches {
		for _, name := range s.hosts {
			host, ok := hosts[strings.ToLower(name)]
			if !ok && len(b.nodes) == MaxNodes {
				return nil, errTooLarge
			} else if !ok {
				host = b.Host(name)
				hosts[strings.ToLower(name)] = host
			}
			join(i, host)
		}
	}
	top := None // blocks say nothing of what joins them
	for i, s := range r.switches {
		for _, name := range s.switches {
			child, ok := switches[strings.ToLower(name)]
			if !ok || child == i {
				return nil, fmt.Errorf("line %d: %q lists the switch %q, which no other line defines",
					s.line, s.name, name)
			}
			join(i, child)
		}
		if s.block {
			if top == None {
				top = b.Switch("all blocks")
			}
			join(top, i)
		}
	}
	if len(hosts) == 0 {
		return nil, errors.New("no switch in it has Nodes")
	}
	return b.Build()
}
