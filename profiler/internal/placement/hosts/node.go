package hosts

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"commlens/profiler/internal/textfile"
)

// The limits of hwloc's XML.
const (
	maxNodeBytes = 32 << 20
	MaxCores     = 1 << 14
	maxDepth     = 64
)

// Node is the inside of a host.
type Node struct {
	Cores   []Core // in hwloc's logical order, by which launchers number them
	Sockets int
}

// Core is one core, or a hardware thread where hwloc knows of no cores.
type Core struct {
	Socket int
	CPUs   []int // as the operating system numbers them
	// Within numbers the sockets, memory domains and caches that hold the core,
	// outermost first.
	Within []int
}

// ReadNode reads what `lstopo --of xml` writes, in hwloc 1, 2 or 3.
func ReadNode(name string, in io.Reader) (*Node, error) {
	text, err := textfile.ReadText(in, maxNodeBytes)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	decoder := xml.NewDecoder(bytes.NewReader(text))
	decoder.CharsetReader = func(_ string, decoded io.Reader) (io.Reader, error) { return decoded, nil }
	var r nodeReader
	for {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			break
		}
		switch element := token.(type) {
		case xml.StartElement:
			if element.Name.Local == "object" {
				err = r.enter(element.Attr)
			}
		case xml.EndElement:
			if element.Name.Local == "object" {
				r.open = r.open[:len(r.open)-1]
			}
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	if len(r.Cores) == 0 {
		return nil, fmt.Errorf("%s describes no core; write it with `lstopo --of xml` on one of the hosts", name)
	}
	return &r.Node, nil
}

type nodeReader struct {
	Node
	open                 []object
	objects              int
	allowed              []string // the machine's CPU mask: 32 bits a word, the lowest first
	lastCore, lastSocket int      // the objects of the last of Cores
}

type object struct {
	number int
	kind   string
}

func (r *nodeReader) enter(attributes []xml.Attr) error {
	values := map[string]string{}
	for _, attribute := range attributes {
		values[attribute.Name.Local] = strings.TrimSpace(attribute.Value)
	}
	r.objects++
	kind := strings.ToLower(values["type"])
	r.open = append(r.open, object{r.objects, kind})
	if len(r.open) > maxDepth {
		return fmt.Errorf("its objects nest deeper than the limit of %d", maxDepth)
	}
	if mask := values["allowed_cpuset"]; len(r.open) == 1 && mask != "" {
		r.allowed = strings.Split(mask, ",")
		slices.Reverse(r.allowed)
	}
	if kind != "pu" {
		return nil
	}
	cpu, err := strconv.ParseUint(values["os_index"], 10, 20)
	if err != nil {
		return fmt.Errorf("a PU's os_index is %.40q, expected its number", values["os_index"])
	}
	if r.allows(int(cpu)) {
		r.addCPU(int(cpu))
	}
	if len(r.Cores) > MaxCores {
		return fmt.Errorf("it has more than the limit of %d cores", MaxCores)
	}
	return nil
}

// allows is false for a CPU outside the job's control group, which launchers do not count.
func (r *nodeReader) allows(cpu int) bool {
	if cpu/32 >= len(r.allowed) {
		return len(r.allowed) == 0 || r.allowed[len(r.allowed)-1] == "0xf...f"
	}
	word := r.allowed[cpu/32]
	bits, _ := strconv.ParseUint(word, 0, 32) // an empty word is 0
	return word == "0xf...f" || bits>>(cpu%32)&1 == 1
}

func (r *nodeReader) addCPU(cpu int) {
	core, socket := r.objects, -1
	var within []int
	for _, o := range r.open {
		if o.kind == "core" || o.kind == "pu" {
			core = o.number
			break
		} else if o.kind == "package" || o.kind == "socket" {
			socket = o.number
		}
		within = append(within, o.number)
	}
	if socket != r.lastSocket {
		r.Sockets, r.lastSocket = r.Sockets+1, socket
	}
	if core != r.lastCore {
		r.Cores, r.lastCore = append(r.Cores, Core{Socket: r.Sockets - 1, Within: within}), core
	}
	last := &r.Cores[len(r.Cores)-1]
	last.CPUs = append(last.CPUs, cpu)
}

// Binding is the cores that one rank is bound to.
type Binding struct {
	First, Count int // of the node's cores
}

// Bindings divides a node among a host's slots, with the given cores for each, or
// with 0 as many as fit. A seat spans sockets only if it has to. Ranks share a
// core only where the slots count its hardware threads.
func (n *Node) Bindings(slots, coresEach int) ([]Binding, error) {
	minCores, maxCores := coresEach, coresEach
	if coresEach == 0 {
		minCores, maxCores = 1, len(n.Cores)/slots
	}
	for _, spanning := range []bool{false, true} {
		for size := maxCores; size >= minCores; size-- {
			if bindings := n.cut(size, spanning); len(bindings) >= slots {
				return bindings, nil
			}
		}
	}
	if coresEach > 1 {
		return nil, fmt.Errorf("%d slots of %d cores do not fit the node's %d cores", slots, coresEach, len(n.Cores))
	}
	var bindings []Binding
	for i, core := range n.Cores {
		shared := min(len(core.CPUs), (slots+len(n.Cores)-1)/len(n.Cores))
		bindings = append(bindings, slices.Repeat([]Binding{{i, 1}}, shared)...)
	}
	if len(bindings) < slots {
		return nil, fmt.Errorf("%d slots do not fit the node's %d hardware threads", slots, len(bindings))
	}
	return bindings, nil
}

func (n *Node) cut(size int, spanning bool) (bindings []Binding) {
	for first := 0; first+size <= len(n.Cores); {
		if spanning || n.Cores[first].Socket == n.Cores[first+size-1].Socket {
			bindings, first = append(bindings, Binding{first, size}), first+size
		} else {
			first++
		}
	}
	return bindings
}

// CPUs returns the hardware threads of a seat.
func (n *Node) CPUs(bound Binding) (cpus []int) {
	for _, core := range n.Cores[bound.First:][:bound.Count] {
		cpus = append(cpus, core.CPUs...)
	}
	return cpus
}
