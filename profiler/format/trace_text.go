package format

import (
	"fmt"
	"io"
	"strings"
)

var partNames = [PartFinalize + 1]string{
	"send", "receive", "probe", "collective", "put", "get", "fetch", "read", "write", "complete", "abandon",
	"new_comm", "free_comm", "allocate", "free", "region_begin", "region_end", "control", "init", "finalize",
}

func (k PartKind) String() string { return partNames[k] }

// fields returns the fields that a part of this kind has, as names and values.
func (p *Part) fields() (names []string, values []any) {
	add := func(present bool, name string, value any) {
		if present {
			names, values = append(names, name), append(values, value)
		}
	}
	has := func(field uint16) bool { return partFields[p.Kind]&field != 0 }
	if has(hasComm) {
		add(true, "comm", fmt.Sprintf("%016x", p.Comm.ID))
	}
	add(has(hasPeer), "peer", p.Peer)
	add(has(hasTag), "tag", p.Tag)
	add(has(hasBytes), "bytes", p.Bytes)
	add(has(hasObtained), "obtained", p.Obtained)
	add(has(hasSequence), "sequence", p.Sequence)
	add(has(hasPool), "pool", p.Pool)
	add(has(hasRegion), "region", p.Region)
	add(p.Request != 0, "request", p.Request)
	add(p.Matched, "matched", true)
	add(p.Matched && p.Kind == PartReceive, "message", p.Message)
	add(p.Cancelled, "cancelled", true)
	return names, values
}

// WriteTraceText prints a trace, one record to a line. It returns what is wrong
// with the file, if anything, after printing all that can be read.
func (s Source) WriteTraceText(out io.Writer) error {
	r, err := s.OpenTrace()
	if err != nil {
		return err
	}
	h := r.Header
	if _, err := fmt.Fprintf(out, "trace rank=%d world_size=%d host=%q start_unix_ns=%d counters=%q\n", h.Rank,
		h.WorldSize, h.Host, h.StartUnixNs, h.Counters); err != nil {
		return err
	}
	for record, err := r.Next(); err == nil; record, err = r.Next() {
		if _, err := io.WriteString(out, recordText(r.Definitions, record)); err != nil {
			return err
		}
	}
	end, damage := r.End()
	if _, err := fmt.Fprintf(out, "end %s\n", end); err != nil {
		return err
	}
	return damage
}

func recordText(defined *Profile, r *Record) string {
	var line strings.Builder
	fmt.Fprintf(&line, "%d %d thread=%d", r.EnterNs, r.ExitNs, r.Thread)
	if r.Site != None {
		fmt.Fprintf(&line, " %q site=%d", defined.Functions[defined.Sites[r.Site].Function].Name, r.Site)
	}
	if r.Polls > 0 {
		fmt.Fprintf(&line, " polls=%d poll_ns=%d", r.Polls, r.PollNs)
	}
	for _, value := range r.Counters {
		fmt.Fprintf(&line, " count=%d", int64(value))
	}
	if r.StalledNs > 0 {
		fmt.Fprintf(&line, " stalled_ns=%d", r.StalledNs)
	}
	if r.Nested {
		line.WriteString(" nested")
	}
	if r.Failed {
		line.WriteString(" failed")
	}
	for i := range r.Parts {
		p := &r.Parts[i]
		fmt.Fprintf(&line, "; %v", p.Kind)
		names, values := p.fields()
		for j, name := range names {
			fmt.Fprintf(&line, " %s=%v", name, values[j])
		}
		if p.Blocks != nil {
			fmt.Fprintf(&line, " %v", p.Blocks)
		}
		if p.Persistent {
			fmt.Fprintf(&line, " made_by=%q", defined.Functions[p.MadeBy].Name)
		}
		if partFields[p.Kind]&hasRegion != 0 {
			fmt.Fprintf(&line, " %q", defined.Regions[p.Region].Name)
		}
	}
	for _, s := range r.Syncs {
		fmt.Fprintf(&line, "; %v", s)
	}
	return line.String() + "\n"
}
