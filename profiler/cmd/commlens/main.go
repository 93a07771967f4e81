// Command commlens profiles MPI and OpenSHMEM jobs and reports on them.
package main

import (
	"os"

	"commlens/profiler/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:], os.Stdout, os.Stderr)) }
