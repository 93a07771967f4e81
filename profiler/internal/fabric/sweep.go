package fabric

import (
	"context"
	"math"
	"time"

	"commlens/profiler/internal/topology"
)

// Source gives sweeps: of a real fabric, or of a made-up one.
type Source interface {
	// Sweep reads every port once. A port that does not answer is a gap, not an
	// error. The result is the caller's. Its Network is the very same as the last
	// sweep's for as long as cables, names and routes stay as they are.
	Sweep(ctx context.Context) (*Sweep, error)
	Close() error
}

// Sweep is one reading of every port.
type Sweep struct {
	Time    time.Time // of its start
	Network *topology.Network
	// Readings has one entry for each of Network.Links, read at its From port.
	Readings []Reading
	// Problems has a sentence for each thing that could not be read.
	Problems []string
}

// Reading is a port's counters since they were last reset.
type Reading struct {
	Counts
	// Stuck holds the known counters that have reached their maximum and count no
	// more. Their values are lower bounds.
	Stuck Set
	// Narrow is set if the traffic counters are the 32-bit ones.
	Narrow bool
	// After is how long after the sweep's start the port was read.
	After time.Duration
}

// PutRaw stores a counter as InfiniBand keeps it: in so many bits, stopping at
// their maximum, and with data in words of 4 bytes.
func (r *Reading) PutRaw(counter Counter, value uint64, bits int) {
	limit := uint64(math.MaxUint64) >> (64 - bits)
	if counter == XmitBytes || counter == RcvBytes {
		const maxWords = math.MaxUint64 / 4
		value, limit = 4*min(value, maxWords), 4*min(limit, maxWords)
	}
	r.Put(counter, value)
	r.Stuck &^= 1 << counter
	if value == limit {
		r.Stuck |= 1 << counter
	}
}

// Interval is what happened between two sweeps.
type Interval struct {
	Start, End time.Time
	Network    *topology.Network // the later sweep's
	Deltas     []Delta           // one for each of Network.Links
}

// Delta is what a port counted between two readings.
type Delta struct {
	Counts
	Seconds float64 // between the two; 0 if there was no earlier one
}

// Rate returns a counter's growth a second, and false for a gap.
func (d *Delta) Rate(counter Counter) (float64, bool) {
	if !d.Known.Has(counter) {
		return 0, false
	}
	return float64(d.Values[counter]) / d.Seconds, true
}

// Between sets the interval to the growth from one sweep to a later one, and
// reuses its memory. Ports are matched by identity, so the networks may differ.
func (i *Interval) Between(earlier, later *Sweep) {
	network := later.Network
	i.Start, i.End, i.Network = earlier.Time, later.Time, network
	i.Deltas = append(i.Deltas[:0], make([]Delta, len(network.Links))...)
	elapsed := later.Time.Sub(earlier.Time)
	for link := range i.Deltas {
		old := link
		if earlier.Network != network {
			old = earlier.Network.LinkByKey(network.Key(link))
			if old == topology.None {
				continue
			}
		}
		before, after := &earlier.Readings[old], &later.Readings[link]
		i.Deltas[link] = after.Since(before, elapsed+after.After-before.After, network.Links[link].Speed)
	}
}

// Since returns the growth from an earlier reading of the same port. A counter
// is a gap if either reading lacks it, if it is stuck, if it or one that is reset
// with it has fallen, or if it claims more than a link of this speed can carry.
// A speed of 0 sets no such bound.
func (r *Reading) Since(earlier *Reading, elapsed time.Duration, speed float64) Delta {
	if elapsed <= 0 {
		return Delta{}
	}
	d := Delta{Seconds: elapsed.Seconds()}
	both := r.Known & earlier.Known
	if r.Narrow != earlier.Narrow {
		both &^= Traffic
	}
	d.Known = both &^ (r.Stuck | earlier.Stuck)
	var fallen Set
	for counter, value := range r.Values {
		if value < earlier.Values[counter] {
			fallen |= 1 << counter
		}
		d.Values[counter] = value - earlier.Values[counter]
	}
	// A counter that was reset may already have passed its old value. The 64-bit
	// traffic counters are reset apart from the rest.
	fallen &= both
	if fallen&Traffic != 0 || fallen != 0 && r.Narrow {
		d.Known &^= Traffic
	}
	if fallen&^Traffic != 0 || fallen != 0 && r.Narrow {
		d.Known &= Traffic
	}
	// Some switches refresh their counters only about once a second.
	limit := 1.25 * speed * (d.Seconds + 1)
	for _, counter := range [...]Counter{XmitBytes, RcvBytes} {
		if speed > 0 && d.Known.Has(counter) && float64(d.Values[counter]) > limit {
			d.Known &^= Traffic
		}
	}
	if d.Known != All {
		for counter := range NumCounters {
			if !d.Known.Has(counter) {
				d.Values[counter] = 0
			}
		}
	}
	return d
}
