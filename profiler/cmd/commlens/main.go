// Command commlens profiles MPI and OpenSHMEM jobs and reports on them.
package main

import (
	"os"

	"commlens/profiler/internal/cli"
	"commlens/profiler/internal/fabric/mad"
)

func main() { mad.Exit(cli.Main(os.Args[1:], os.Stdout, os.Stderr)) }
