// Package planted makes bursts whose phases are known, and scores labels against them.
package planted

import (
	"encoding/csv"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
)

// Elongated returns CSV with five clusters in instructions and IPC, and each
// row's cluster. Two are long, parallel and close; one is upright, one slanted,
// and one round and far denser than the rest.
func Elongated(seed uint64, bursts int) (text string, truth []string) {
	random := rand.New(rand.NewPCG(seed, 0))
	var out strings.Builder
	out.WriteString("instructions,ipc\n")
	for range bursts {
		kind, along, across := random.IntN(5), random.Float64(), random.NormFloat64()
		var decades, ipc float64
		switch kind {
		case 0:
			decades, ipc = 6+1.5*along, 1+0.015*across
		case 1:
			decades, ipc = 6+1.5*along, 1.3+0.02*across
		case 2:
			decades, ipc = 8+0.015*across, 0.6+1.6*along
		case 3:
			decades, ipc = 6.2+1.2*along, 1.8+0.8*along+0.03*across
		case 4:
			decades, ipc = 6.8+0.005*random.NormFloat64(), 0.6+0.004*across
		}
		fmt.Fprintf(&out, "%.0f,%.5f\n", math.Pow(10, decades), ipc)
		truth = append(truth, fmt.Sprint(kind))
	}
	return out.String(), truth
}

// Columns returns some columns of a CSV file.
func Columns(in io.Reader, names ...string) ([][]string, error) {
	rows, err := csv.NewReader(in).ReadAll()
	if err != nil {
		return nil, err
	}
	columns := make([][]string, len(names))
	for i, name := range names {
		if len(rows) == 0 || !slices.Contains(rows[0], name) {
			return nil, fmt.Errorf("there is no column %q", name)
		}
		at := slices.Index(rows[0], name)
		for _, row := range rows[1:] {
			columns[i] = append(columns[i], row[at])
		}
	}
	return columns, nil
}

// RandIndex is Hubert and Arabie's adjusted Rand index: 1 for labels that make
// the same groups, and about 0 for chance. Noise is a group like any other.
func RandIndex(a, b []string) float64 {
	inA, inB, inBoth := map[[2]string]float64{}, map[[2]string]float64{}, map[[2]string]float64{}
	for i := range a {
		inA[[2]string{a[i]}]++
		inB[[2]string{b[i]}]++
		inBoth[[2]string{a[i], b[i]}]++
	}
	pairs := func(groups map[[2]string]float64) (sum float64) {
		for _, n := range groups {
			sum += n * (n - 1) / 2
		}
		return sum
	}
	chance, most := pairs(inA)*pairs(inB)/(float64(len(a))*float64(len(a)-1)/2), (pairs(inA)+pairs(inB))/2
	if most == chance {
		return 1
	}
	return (pairs(inBoth) - chance) / (most - chance)
}
