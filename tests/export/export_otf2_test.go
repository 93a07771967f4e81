package export

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"commlens/profiler/format"
	. "commlens/tests/internal/harness"
)

var (
	otf2Event   = regexp.MustCompile(`(?m)^([A-Z_]+) +(\d+) +(\d+) `)
	otf2Region  = regexp.MustCompile(`(?s)Region: "(.*?)" <\d+>`)
	otf2Peer    = regexp.MustCompile(`(?:Receiver|Sender|Remote): \d+ \("thread 0" <(\d+)>\)`)
	otf2Polls   = regexp.MustCompile(`"polls" <\d+>; UINT64; (\d+)`)
	otf2Number  = regexp.MustCompile(`(Length|Bytes|Sent|Received|Request): (\d+)`)
	otf2Counter = regexp.MustCompile(`"symmetric heap" <\d+>; UINT64; (\d+)`)
)

// otf2Contents is what otf2-print found in an archive that it has no warning about.
type otf2Contents struct {
	entered, stuck map[string]uint64
	sent, received Matrix
	puts, gets     format.Traffic
	collective     [2]uint64 // bytes sent and received
	heapPeak       uint64
}

func (e *exportable) readOTF2(t *testing.T, flags ...string) otf2Contents {
	t.Helper()
	printer := NeedCommand(t, "otf2-print")
	path, _ := e.export(t, "otf2", flags...)
	outcome := RunCommand(t, printer, "-Werror", "-A", filepath.Join(path, "traces.otf2"))
	if outcome.Status != 0 || outcome.Stderr != "" || strings.Contains(outcome.Stdout, "INVALID") {
		t.Fatalf("otf2-print ended with status %d\n%s\n%s", outcome.Status, Tail(outcome.Stderr),
			regexp.MustCompile(`.*INVALID.*`).FindString(outcome.Stdout))
	}
	_, text, _ := strings.Cut(outcome.Stdout, "=== Events")
	c := otf2Contents{entered: map[string]uint64{}, stuck: map[string]uint64{}, sent: Matrix{}, received: Matrix{}}
	stacks, requests := map[uint64][]string{}, map[string]bool{}
	starts := append(otf2Event.FindAllStringSubmatchIndex(text, -1), []int{len(text)})
	for i, at := range starts[:len(starts)-1] {
		kind, location, rest := text[at[2]:at[3]], ParseCount(t, text[at[4]:at[5]]), text[at[1]:starts[i+1][0]]
		rank, stack := int(uint32(location)), stacks[location]
		if kind == "ENTER" || kind == "LEAVE" {
			stacks[location] = c.nest(t, kind, rest, stack)
			continue
		}
		if kind == "METRIC" {
			if level := otf2Counter.FindStringSubmatch(rest); level != nil {
				c.heapPeak = max(c.heapPeak, ParseCount(t, level[1]))
			}
			continue
		}
		if len(stack) == 0 {
			t.Fatalf("%s%s lies in no call", kind, rest)
		}
		numbers, peer := map[string]uint64{}, -1
		for _, match := range otf2Number.FindAllStringSubmatch(rest, -1) {
			numbers[match[1]] = ParseCount(t, match[2])
		}
		if match := otf2Peer.FindStringSubmatch(rest); match != nil {
			peer = int(ParseCount(t, match[1]))
		}
		if number, ok := numbers["Request"]; ok {
			key, begins := fmt.Sprint(rank, number), kind == "MPI_ISEND" || strings.HasSuffix(kind, "_REQUEST")
			if requests[key] == begins {
				t.Fatalf("%s%s ends a request that has not begun, or begins one twice", kind, rest)
			}
			requests[key] = begins
		}
		c.transfer(kind, rank, peer, numbers)
	}
	for location, stack := range stacks {
		CheckEqual(t, fmt.Sprint("regions left open at ", location), len(stack), 0)
	}
	if len(stacks) == 0 {
		t.Error("otf2-print found no call")
	}
	return c
}

func (c *otf2Contents) nest(t *testing.T, kind, rest string, stack []string) []string {
	name := otf2Region.FindStringSubmatch(rest)[1]
	if kind == "LEAVE" {
		if len(stack) == 0 || stack[len(stack)-1] != name {
			t.Fatalf("%s is left within %q", name, stack)
		}
		return stack[:len(stack)-1]
	}
	if strings.Contains(rest, `"unfinished"`) {
		c.stuck[name]++
	} else if polls := otf2Polls.FindStringSubmatch(rest); polls != nil {
		c.entered[name] += ParseCount(t, polls[1])
	} else {
		c.entered[name]++
	}
	return append(stack, name)
}

func (c *otf2Contents) transfer(kind string, rank, peer int, numbers map[string]uint64) {
	add := func(to *format.Traffic, bytes uint64) { to.Messages, to.Bytes = to.Messages+1, to.Bytes+bytes }
	switch kind {
	case "MPI_SEND", "MPI_ISEND":
		c.sent.Add(rank, peer, 1, numbers["Length"])
	case "MPI_RECV", "MPI_IRECV":
		c.received.Add(peer, rank, 1, numbers["Length"])
	case "RMA_PUT":
		add(&c.puts, numbers["Bytes"])
	case "RMA_GET":
		add(&c.gets, numbers["Bytes"])
	case "RMA_ATOMIC":
		add(&c.puts, numbers["Sent"])
		add(&c.gets, numbers["Received"])
	default:
		c.collective[0] += numbers["Sent"]
		c.collective[1] += numbers["Received"]
	}
}

func (e *exportable) checkOTF2(t *testing.T) {
	got := e.readOTF2(t)
	entered := map[string]uint64{}
	for _, counts := range []map[string]uint64{e.calls, e.regions} {
		for name, count := range counts {
			entered[name] += count
		}
	}
	var collective [2]uint64
	var heapPeak uint64
	for _, p := range e.profiles {
		heapPeak = max(heapPeak, p.Symmetric.PeakBytes)
		for _, comm := range p.Communicators {
			for _, c := range comm.Collectives {
				collective = [2]uint64{collective[0] + c.BytesSent, collective[1] + c.BytesReceived}
			}
		}
	}
	CheckEqual(t, "calls and regions", got.entered, entered)
	CheckEqual(t, "unfinished calls", got.stuck, e.stuck)
	CheckEqual(t, "sends", got.sent, e.messages)
	CheckEqual(t, "receives", got.received, e.arrived)
	CheckEqual(t, "puts", got.puts, e.puts)
	CheckEqual(t, "gets", got.gets, e.gets)
	CheckEqual(t, "bytes in collectives", got.collective, collective)
	CheckEqual(t, "heap peak", got.heapPeak, heapPeak)
}
