package phases

import (
	"encoding/csv"
	"io"
	"math"
	"strconv"

	"commlens/profiler/internal/textfile"
)

// WriteCSV writes a row for every burst, in the source's order. One that was too
// short has no phase.
func (r *Result) WriteCSV(out io.Writer) error {
	s, w := r.source, csv.NewWriter(out)
	var row []string
	add := func(wanted bool, cells ...string) {
		if wanted {
			row = append(row, cells...)
		}
	}
	add(true, "rank", "thread")
	add(s.hasMoments, "begin_s")
	add(s.hasDurations, "duration_s")
	for _, name := range s.counters {
		add(true, textfile.Text(name))
	}
	add(s.hasSites, "after", "before")
	add(true, "phase", "core")
	_ = w.Write(row) // Error reports it

	number := func(value float64) string {
		if math.IsNaN(value) {
			return ""
		}
		return strconv.FormatFloat(value, 'f', -1, 64)
	}
	names := make([][]string, len(s.bounds))
	for i := 0; s.hasSites && i < len(names); i++ {
		names[i] = []string{textfile.Text(s.bounds[i].after.String()), textfile.Text(s.bounds[i].before.String())}
	}
	next := 0
	err := s.each(func(b *Burst, counts []float64) {
		row = append(row[:0], strconv.Itoa(int(b.Rank)), strconv.Itoa(int(b.Thread)))
		add(s.hasMoments, number(float64(b.Begin)/1e9))
		add(s.hasDurations, number(b.Ns/1e9))
		for _, count := range counts {
			add(true, number(count))
		}
		add(s.hasSites, names[b.bounds]...)
		if b.Ns < r.kept.minNs {
			add(true, "", "")
		} else {
			add(true, strconv.Itoa(int(r.kept.labels[next])), strconv.FormatBool(r.kept.core[next]))
			next++
		}
		_ = w.Write(row)
	})
	w.Flush()
	if err != nil {
		return err
	}
	return w.Error()
}
