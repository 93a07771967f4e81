package format

import "testing"

// The sample is rank 1 of two in `halo 20` from examples/, as version 1 wrote
// it. It must never be written again: it stands for the files that users keep.
func TestVersion1StillReads(t *testing.T) {
	const steps, rowBytes = 20, 512 * 8
	p, err := ReadFile("testdata/version-1.profile.zst")
	check(t, err)
	if p.Rank != 1 || p.WorldSize != 2 || p.Process.Program != "halo" || p.End.Kind != EndFinalize || p.Times.CommNs == 0 {
		t.Errorf("got rank %d of %d, %+v, %+v, %+v", p.Rank, p.WorldSize, p.Process, p.End, p.Times)
	}
	// Each step sends a row to both neighbours, which are the same rank.
	want := Traffic{Messages: 2 * steps, Bytes: 2 * steps * rowBytes}
	if len(p.Peers) != 1 || p.Peers[0] != (Peer{Rank: 0, Sent: want, Received: want}) {
		t.Errorf("got the peers %+v, want %+v each way with rank 0", p.Peers, want)
	}
	var sends Traffic
	for _, site := range p.Sites {
		if p.Functions[site.Function].Name == "MPI_Isend" && p.Regions[site.Region].Name == "exchange" {
			sends = Traffic{sends.Messages + site.Count, sends.Bytes + site.BytesSent}
		}
	}
	if sends != want {
		t.Errorf("got the sends %+v, want %+v", sends, want)
	}
}
