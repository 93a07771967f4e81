package memory

import (
	"fmt"
	"strconv"
	"testing"

	"commlens/profiler/format"
	"commlens/profiler/internal/runtest"
	"commlens/profiler/symbol"
)

// sized returns runs whose ranks hold, for each formula, a type and a site.
func sized(t *testing.T, formulas map[string]func(pes, local int) int, sizes ...Size) (runs []*Usage) {
	for _, size := range sizes {
		world := runtest.NewWorld(size.PEs)
		for i, r := range world {
			r.Process.Host, r.Runtime = strconv.Itoa(i/size.PerNode), &format.Runtime{}
			for name, formula := range formulas {
				held := format.Holding{Bytes: uint64(formula(size.PEs, size.PerNode))}
				r.Runtime.Origins = append(r.Runtime.Origins, format.RuntimeOrigin{Unloaded: "lib" + name, Type: len(r.Runtime.Types), Held: held})
				r.Runtime.Types = append(r.Runtime.Types, format.RuntimeType{Name: name, Bytes: held.Bytes})
				r.Runtime.Total.Bytes += held.Bytes
			}
		}
		usage, err := Analyse(world.Save(t), symbol.NewResolver(symbol.Options{}), nil)
		runtest.Check(t, err)
		runs = append(runs, usage)
	}
	return runs
}

func describeTypes(list []Growth) (lines []string) {
	for _, g := range list {
		if g.Kind == KindType {
			lines = append(lines, fmt.Sprint(g.Name, " ", g.Fit, " ", g.PerPE, g.PerLocalPE, g.Bytes, g.High))
		}
	}
	return lines
}

func TestAStepIsNotTakenForGrowth(t *testing.T) {
	s, err := Scale(sized(t, map[string]func(int, int) int{
		"proc":    func(pes, _ int) int { return 120 * pes },
		"fixed":   func(int, int) int { return 5000 },
		"library": func(pes, _ int) int { return 100_000 * min(pes/4, 1) },
		"chunk":   func(pes, _ int) int { return 4096 * (pes / 8) },
		"square":  func(pes, _ int) int { return pes * pes },
	}, Size{8, 8}, Size{2, 2}, Size{4, 4}), Size{PEs: 108})
	runtest.Check(t, err)
	// The squares rise by 6 and then by 12 for each PE.
	runtest.Equal(t, "growth", describeTypes(s.Growth), []string{"proc exact 120 0 12960 12960", "square poor 6 0 664 1264"})
	runtest.Equal(t, "steps", describeTypes(s.Steps), []string{"library step 0 0 100000 100000", "chunk step 0 0 4096 4096"})
	const rest = 12960 + 5000 + 100_000 + 4096
	runtest.Equal(t, "runtime", s.Projection.Runtime, Projected{rest + 664, rest + 1264})
	runtest.Equal(t, "verified", s.Projection.Verified, false)
}

func TestGrowthByNodeIsToldApart(t *testing.T) {
	s, err := Scale(sized(t, map[string]func(int, int) int{
		"total": func(pes, _ int) int { return 7 + 120*pes },
		"local": func(_, local int) int { return 352 * (local + 1) },
		"both":  func(pes, local int) int { return 10*pes + 30*local },
	}, Size{2, 2}, Size{4, 4}, Size{4, 2}, Size{8, 2}), Size{1000, 50})
	runtest.Check(t, err)
	runtest.Equal(t, "growth", describeTypes(s.Growth),
		[]string{"total exact 120 0 120007 120007", "both exact 10 30 11500 11500", "local exact 0 352 17952 17952"})
	runtest.Equal(t, "verified", s.Projection.Verified, true)
	runtest.Equal(t, "two nodes at every size", separable([]Size{{2, 1}, {4, 2}, {8, 4}}), false)
	runtest.Equal(t, "full nodes", separable([]Size{{4, 4}, {8, 4}, {16, 4}}), true)
}

func TestRunsThatCannotBeFittedAreNamed(t *testing.T) {
	for want, spoil := range map[string]func(*Usage){
		"these have only 2 and 4": func(u *Usage) { u.WorldSize = 4 },
		"different programs":      func(u *Usage) { u.sample.programs = map[string]bool{"other": true} },
		"different libraries":     func(u *Usage) { u.sample.software["MPICH"] = true },
		"COMMLENS_MEMORY=runtime": func(u *Usage) { u.Runtime.Tracked = false },
	} {
		runs := sized(t, nil, Size{2, 2}, Size{4, 4}, Size{8, 8})
		spoil(runs[2])
		_, err := Scale(runs, Size{PEs: 16})
		runtest.Contains(t, fmt.Sprint(err), want)
	}
}

func TestAPEThatIsOnlyBehindIsNotAsymmetric(t *testing.T) {
	world := runtest.NewWorld(5)
	for i, sizes := range [][]uint64{{8, 16}, {8, 16}, {8}, {8}, {9}} {
		r := world[i]
		r.Symmetric = format.Heap{SizeVariable: "SHMEM_SYMMETRIC_SIZE", StepCount: uint64(len(sizes))}
		for _, size := range sizes {
			r.Symmetric.StepHash += size
			r.Symmetric.Steps = append(r.Symmetric.Steps, format.HeapStep{Site: r.Call("shmem_malloc", format.ClassHeap, size, 1, 1, 0), Bytes: size})
		}
	}
	world[2].End.Kind, world[4].End.Kind = format.EndSnapshot, format.EndSnapshot
	usage, err := Analyse(world.Save(t), symbol.NewResolver(symbol.Options{}), nil)
	runtest.Check(t, err)
	var flagged []int
	for _, finding := range usage.Findings {
		flagged = append(flagged, finding.Ranks...)
	}
	runtest.Equal(t, "flagged", flagged, []int{3, 4})
}
