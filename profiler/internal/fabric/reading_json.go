package fabric

import (
	"encoding/json"
	"time"
)

// countsJSON is Counts with null for a gap.
type countsJSON struct {
	XmitBytes       *uint64 `json:"xmit_bytes"`
	RcvBytes        *uint64 `json:"rcv_bytes"`
	XmitPackets     *uint64 `json:"xmit_packets"`
	RcvPackets      *uint64 `json:"rcv_packets"`
	XmitWait        *uint64 `json:"xmit_wait"`
	SymbolErrors    *uint64 `json:"symbol_errors"`
	LinkRecoveries  *uint64 `json:"link_recoveries"`
	LinkDowned      *uint64 `json:"link_downed"`
	RcvErrors       *uint64 `json:"rcv_errors"`
	RcvRemoteErrors *uint64 `json:"rcv_remote_errors"`
	RcvRelayErrors  *uint64 `json:"rcv_relay_errors"`
	XmitDiscards    *uint64 `json:"xmit_discards"`
	IntegrityErrors *uint64 `json:"integrity_errors"`
	BufferOverruns  *uint64 `json:"buffer_overruns"`
}

func (j *countsJSON) fields() [NumCounters]**uint64 {
	return [...]**uint64{
		&j.XmitBytes, &j.RcvBytes, &j.XmitPackets, &j.RcvPackets, &j.XmitWait,
		&j.SymbolErrors, &j.LinkRecoveries, &j.LinkDowned, &j.RcvErrors, &j.RcvRemoteErrors,
		&j.RcvRelayErrors, &j.XmitDiscards, &j.IntegrityErrors, &j.BufferOverruns,
	}
}

func (c *Counts) toJSON() (j countsJSON) {
	for counter, field := range j.fields() {
		if c.Known.Has(Counter(counter)) {
			*field = &c.Values[counter]
		}
	}
	return j
}

func (j *countsJSON) counts() (c Counts) {
	for counter, field := range j.fields() {
		if *field != nil {
			c.Put(Counter(counter), **field)
		}
	}
	return c
}

type readingJSON struct {
	countsJSON
	Stuck  []string `json:"stuck"`
	Narrow bool     `json:"narrow"`
	AfterS float64  `json:"after_s,omitempty"`
}

func (r *Reading) toJSON() readingJSON {
	return readingJSON{r.Counts.toJSON(), r.Stuck.Names(), r.Narrow, r.After.Seconds()}
}

func (j *readingJSON) reading() Reading {
	r := Reading{Counts: j.counts(), Narrow: j.Narrow, After: time.Duration(j.AfterS*1e9 + 0.5)}
	for _, name := range j.Stuck {
		for counter := range NumCounters {
			if counter.String() == name {
				r.Stuck |= 1 << counter
			}
		}
	}
	return r
}

// MarshalJSON writes an object with a key for each counter.
func (r Reading) MarshalJSON() ([]byte, error) { return json.Marshal(r.toJSON()) }

// UnmarshalJSON reads what MarshalJSON writes.
func (r *Reading) UnmarshalJSON(content []byte) error {
	var j readingJSON
	err := json.Unmarshal(content, &j)
	*r = j.reading()
	return err
}
