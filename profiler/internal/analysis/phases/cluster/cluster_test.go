package cluster

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// bruteForce returns each core point's cluster, as its first point, or Noise.
func bruteForce(points Points, p Parameters) (clusters []int32, neighbours [][]int32) {
	n := int32(points.Len())
	neighbours, clusters = make([][]int32, n), slices.Repeat([]int32{Noise}, int(n))
	for i := range n {
		for j := range n {
			sum := 0.0
			for d, x := range points.At(i) {
				sum += float64((x - points.At(j)[d]) * (x - points.At(j)[d]))
			}
			if sum <= p.Eps*p.Eps {
				neighbours[i] = append(neighbours[i], j)
			}
		}
	}
	var flood func(i, label int32)
	flood = func(i, label int32) {
		if clusters[i] == Noise && len(neighbours[i]) >= p.MinPoints {
			clusters[i] = label
			for _, j := range neighbours[i] {
				flood(j, label)
			}
		}
	}
	for i := range n {
		flood(i, i)
	}
	return clusters, neighbours
}

func TestDBSCANEqualsBruteForce(t *testing.T) {
	for seed := range uint64(150) {
		random := rand.New(rand.NewPCG(seed, 0))
		points := Points{Dims: 1 + random.IntN(4)}
		p := Parameters{float64(1+random.IntN(8)) / 8, 1 + random.IntN(20)}
		for range 1 + random.IntN(6) {
			centre, width := 8*random.Float64(), math.Exp(5*random.Float64()-4)
			for range points.Dims * random.IntN(150) {
				x := centre + width*random.NormFloat64()
				if seed%3 == 0 { // equal points, and distances of exactly eps
					x = math.Round(8*x) / 8
				}
				points.Coords = append(points.Coords, x)
			}
			points.Coords = points.Coords[:points.Len()*points.Dims]
		}
		want, neighbours := bruteForce(points, p)
		got, firsts := DBSCAN(points, p), map[int32]int32{}
		for i, label := range got.Labels {
			if _, seen := firsts[label]; !seen && got.Core[i] {
				firsts[label] = int32(i)
			}
			isCore := func(j int32) bool { return want[j] != Noise }
			switch {
			case got.Core[i] != isCore(int32(i)):
				t.Fatalf("seed %d: point %d has %d neighbours of %d, and core is %t", seed, i, len(neighbours[i]), p.MinPoints, got.Core[i])
			case got.Core[i] && firsts[label] != want[i]:
				t.Fatalf("seed %d: core point %d is with %d, want %d", seed, i, firsts[label], want[i])
			case (label != Noise) != slices.ContainsFunc(neighbours[i], func(j int32) bool { return isCore(j) && (label == Noise || got.Labels[j] == label) }):
				t.Fatalf("seed %d: point %d has the label %d, which its core neighbours do not bear out", seed, i, label)
			}
		}
	}
}

func TestFindSuitsEachDensity(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	// The first two lie closer together than the third's own points do.
	blobs := []struct {
		x, width float64
		size     int
	}{{0, 0.01, 2000}, {0.12, 0.01, 2000}, {5, 0.5, 200}, {-4, 0.005, 4}}
	points := Points{Dims: 2}
	for _, b := range blobs {
		for range b.size {
			points.Coords = append(points.Coords, b.x+b.width*random.NormFloat64(), b.width*random.NormFloat64())
		}
	}
	found := Find(points, Search{Resolution: 0.04, MinPoints: 16, Rare: true})
	labels := found.Labels
	for number, b := range blobs {
		right := 0
		for _, label := range labels[:b.size] {
			if label == int32(number) {
				right++
			}
		}
		labels = labels[b.size:]
		if right < b.size*97/100 || len(found.Clusters) != len(blobs) {
			t.Errorf("blob %d: %d of %d points are in its cluster, and there are %d clusters", number, right, b.size, len(found.Clusters))
		}
	}
}
