package main

import (
	"fmt"
	"os"
	"strconv"
	"text/tabwriter"
	"time"

	"commlens/tests/testbed"
)

const fabricMapTitle = "Page: the fabric's map"

func init() { sections = append(sections, section{fabricMapTitle, (*bench).fabricMap}) }

// fabricMap prints how the page of the map grows with the hosts.
func (b *bench) fabricMap() error {
	program, err := b.syntheticServer()
	if err != nil {
		return err
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "hosts\tseconds to load\tslowest redraw")
	sizes := [2]int{4000, 20000}
	var costs [2]pageCost
	for i, hosts := range sizes {
		if costs[i], err = b.visitMap(program, hosts); err != nil {
			return fmt.Errorf("%s: %w", fabricMapTitle, err)
		}
		fmt.Fprintf(table, "%d\t%.2f\t%.3f\n", hosts, costs[i].load, costs[i].redraw)
	}
	fmt.Fprintf(table, "%dx\t%.1fx\t%.1fx\n", sizes[1]/sizes[0], costs[1].load/costs[0].load, costs[1].redraw/costs[0].redraw)
	fmt.Printf("\n%s, of a synthetic fat tree, in headless Chromium without a GPU.\n\n", fabricMapTitle)
	return table.Flush()
}

func (b *bench) visitMap(program string, hosts int) (pageCost, error) {
	const someSweeps = 5 * time.Second
	server, err := testbed.Start(b.dir, nil, 10*time.Minute, program, "-hosts", strconv.Itoa(hosts), "-reroute", "0", "-history", fmt.Sprint("map-", hosts, ".db"))
	if err != nil {
		return pageCost{}, err
	}
	defer server.Kill()
	url, err := testbed.ServiceURL(server)
	if err != nil {
		return pageCost{}, err
	}
	time.Sleep(someSweeps)
	return b.visit(url + "/")
}
