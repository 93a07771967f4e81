package calls_test

import (
	"fmt"

	"commlens/profiler/calls"
)

func ExampleLookup() {
	for _, name := range []string{"MPI_Ibcast", "shmem_broadcast64", "MPI_Allreduce"} {
		fmt.Println(name, calls.Lookup(name).Collective == calls.Broadcast)
	}
	// Output:
	// MPI_Ibcast true
	// shmem_broadcast64 true
	// MPI_Allreduce false
}
