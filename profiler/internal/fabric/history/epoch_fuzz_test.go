package history

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/DataDog/zstd"
	"github.com/vmihailenco/msgpack/v5"

	"commlens/profiler/internal/runtest"
	"commlens/profiler/internal/topology"
)

// A stored epoch is either called damaged, or has an id for each link. The fuzzer
// alters it as JSON, since it is the values that are parsed here, not msgpack.
func FuzzEpoch(f *testing.F) {
	ring := must(topology.NewGrid([]int{3}, true))
	var sample storedEpoch
	runtest.Check(f, msgpack.Unmarshal(must(zstd.Decompress(nil, must(new(Epoch).next(ring, 1).encode()))), &sample))
	f.Add(must(json.Marshal(sample)))
	f.Fuzz(func(t *testing.T, text []byte) {
		var stored storedEpoch
		if json.Unmarshal(text, &stored) != nil {
			return
		}
		var content bytes.Buffer
		runtest.Check(t, encode(&content, &stored))
		if e, err := decodeEpoch(must(zstd.Compress(nil, content.Bytes()))); err == nil {
			runtest.Equal(t, "ids", len(e.LinkIDs), len(e.Network.Links))
		}
	})
}
