package memory

import (
	"cmp"
	"fmt"

	"commlens/profiler/format"
	"commlens/profiler/symbol"
)

// Target is the one-sided traffic of all ranks towards the blocks or windows of
// one call, one static variable, or anything else.
type Target struct {
	Kind string `json:"kind"` // allocation, variable or unknown
	Name string `json:"name"` // of the call or the variable
	symbol.Location
	Puts    Traffic `json:"puts"`
	Gets    Traffic `json:"gets"`
	Fetches Traffic `json:"fetches"`
}

// Traffic counts operations and their payload.
type Traffic struct {
	Count uint64 `json:"count"`
	Bytes uint64 `json:"bytes"`
}

func (t *Traffic) add(more format.Traffic) {
	t.Count, t.Bytes = t.Count+more.Messages, t.Bytes+more.Bytes
}

// Bytes returns the payload of all its operations.
func (t Target) Bytes() uint64 { return t.Puts.Bytes + t.Gets.Bytes + t.Fetches.Bytes }

type targets struct{ rows[targetKey, Target] }

type targetKey struct {
	Target
	site *symbol.Site
}

func (t *targets) add(r rank) {
	for _, target := range r.Targets {
		key := targetKey{Target: Target{Kind: "unknown"}}
		if at := target.Variable; target.Site != format.None {
			place := r.place(target.Site)
			key = targetKey{Target{Kind: "allocation", Name: place.Call, Location: place.Location}, place.Site}
		} else if at != nil && at.Module != format.NoModule {
			key.Target = Target{
				Kind: "variable", Name: cmp.Or(r.symbols.Variable(r.Profile, *at), fmt.Sprintf("%#x", at.Address)),
				Location: symbol.Location{Module: r.Modules[at.Module].Path, Address: at.Address},
			}
		}
		row := t.at(key, key.Target)
		row.Puts.add(target.Put)
		row.Gets.add(target.Got)
		row.Fetches.add(target.Fetched)
	}
}

func (t *targets) sorted() []Target { return t.by(Target.Bytes) }
