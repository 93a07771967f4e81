package traffic

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"commlens/profiler/format"
	"commlens/profiler/internal/runtest"
	"commlens/profiler/run"
)

// However few cells may be held, all come out as a full table adds them up.
func TestADenseMatrixIsStillExact(t *testing.T) {
	const size = 5
	rapid.Check(t, func(r *rapid.T) {
		traffic := func() format.Traffic {
			messages := rapid.Uint64Range(0, 2).Draw(r, "messages")
			return format.Traffic{Messages: messages, Bytes: messages * rapid.Uint64Range(0, 9).Draw(r, "bytes")}
		}
		unread := rapid.SliceOfN(rapid.IntRange(0, size-1), 0, 3).Draw(r, "unread")
		var table [size][size]Counts
		var selected run.Selection
		world := runtest.NewWorld(size)
		for rank, p := range world {
			for _, other := range rapid.Permutation([]int{0, 1, 2, 3, 4}).Draw(r, "peers") {
				p.Peers = append(p.Peers, format.Peer{Rank: other, Sent: traffic(), Received: traffic(), Put: traffic(), Got: traffic()})
			}
			if slices.Contains(unread, rank) {
				continue
			}
			selected = append(selected, format.Range{First: rank, Stride: 1, Count: 1})
			for _, peer := range p.Peers {
				table[rank][peer.Rank].add(peer.Sent, peer.Put)
				if table[peer.Rank][rank].add(peer.Got); slices.Contains(unread, peer.Rank) {
					table[peer.Rank][rank].add(peer.Received)
				}
			}
			p.Peers = append(p.Peers, format.Peer{Rank: format.OutsideRank, Sent: traffic()})
		}
		var got, want []Cell
		for from := range int32(size) {
			for to := range int32(size) {
				if table[from][to] != (Counts{}) {
					want = append(want, Cell{from, to, table[from][to]})
				}
			}
		}
		saved := world.Save(t)
		pairs := NewMatrix(saved)
		pairs.limit = rapid.IntRange(0, 2*size*size).Draw(r, "most")
		_, err := saved.Each(selected, pairs.Add)
		runtest.Check(t, err)
		runtest.Check(t, pairs.Each(func(cell Cell) { got = append(got, cell) }))
		if !slices.Equal(got, want) || len(want) > pairs.limit && !pairs.Dense() {
			r.Fatalf("dense: %v\n got %v\nwant %v", pairs.Dense(), got, want)
		}

		want = slices.DeleteFunc(want, func(c Cell) bool { return c.From == c.To })
		slices.SortFunc(want, heavierFirst)
		want = slices.SortedFunc(slices.Values(want[:min(3, len(want))]), ByPair)
		if got, _, _ = pairs.Heaviest(3); !slices.Equal(got, want) {
			r.Fatalf("the heaviest:\n got %v\nwant %v", got, want)
		}
	})
}
