package main

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"text/tabwriter"

	"commlens/tests/placement/placements"
	"commlens/tests/testbed"
)

const searchTitle = "Placement search: commlens map against Scotch"

func init() {
	sections = append(sections, section{searchTitle, (*bench).searchAgainstScotch},
		section{"Placement search: 65,536 ranks", (*bench).searchAtScale})
}

// bothMappers runs them in turn, and keeps each one's least CPU time.
func (b *bench) bothMappers(c *placements.Case, rounds int) (own, scotch placements.Outcome, err error) {
	for round := range rounds {
		a, ownErr := c.Commlens(testbed.Tool(), b.dir)
		s, scotchErr := c.Scotch(b.dir)
		if err := errors.Join(ownErr, scotchErr); err != nil {
			return own, scotch, err
		}
		if round == 0 || a.CPU < own.CPU {
			own = a
		}
		if round == 0 || s.CPU < scotch.CPU {
			scotch = s
		}
	}
	return own, scotch, nil
}

func (b *bench) searchAgainstScotch() error {
	if !placements.HasScotch() {
		fmt.Println("\nScotch is not installed, so placements are not compared with it.")
		return nil
	}
	rounds := min(b.rounds, 3)
	fmt.Printf("\n%s, on 4,096 shuffled ranks. CPU time of the whole process, best of %d.\n\n", searchTitle, rounds)
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "case\thop-bytes\tScotch's\tratio\tms\tScotch's\tratio")
	var worst, slowest, logSum, tori float64
	for _, c := range placements.Cases(1, false) {
		own, scotch, err := b.bothMappers(&c, rounds)
		if err != nil {
			return err
		}
		hops, time := float64(own.HopBytes)/float64(scotch.HopBytes), own.CPU.Seconds()/scotch.CPU.Seconds()
		fmt.Fprintf(table, "%s\t%d\t%d\t%.3f\t%d\t%d\t%.1fx\n", c.Name, own.HopBytes, scotch.HopBytes, hops,
			own.CPU.Milliseconds(), scotch.CPU.Milliseconds(), time)
		if worst, slowest = max(worst, hops), max(slowest, time); c.IsTorus {
			logSum, tori = logSum+math.Log(hops), tori+1
		}
	}
	fmt.Fprintf(table, "Worst\t\t\t%.3f (target 1)\t\t\t%.1fx (target 5x)\n", worst, slowest)
	fmt.Fprintf(table, "Geometric mean on tori\t\t\t%.3f (target 0.9)\n", math.Exp(logSum/tori))
	return table.Flush()
}

func (b *bench) searchAtScale() error {
	const ranks = 65536
	fmt.Print("\nPlacement search: 65,536 shuffled ranks. Target: under 2,048 MiB.\n\n")
	random := rand.New(rand.NewPCG(1, 0))
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "case\thop-bytes\tCPU, s\tpeak MiB")
	for _, c := range []placements.Case{
		placements.NewCase(random, placements.Stencil(true, false, 64, 32, 32), placements.Torus(1, 32, 32, 64)),
		placements.NewCase(random, placements.Stencil(false, true, 64, 32, 32), placements.Tree(16, 16, 16, 16)),
		placements.NewCase(random, placements.Mesh(random, ranks, 3), placements.Torus(1, 32, 32, 64)),
		placements.NewCase(random, placements.PowerLaw(random, ranks), placements.Tree(1, 64, 32, 32)),
	} {
		own, err := c.Commlens(testbed.Tool(), b.dir)
		if err != nil {
			return err
		}
		fmt.Fprintf(table, "%s\t%d\t%.1f\t%d\n", c.Name, own.HopBytes, own.CPU.Seconds(), own.PeakKiB/1024)
	}
	return table.Flush()
}
