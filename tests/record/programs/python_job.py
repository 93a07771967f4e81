"""Buffers, pickled objects and an executor, on 3 ranks."""

from array import array

from mpi4py import MPI
from mpi4py.futures import MPICommExecutor

world = MPI.COMM_WORLD
rank, size = world.Get_rank(), world.Get_size()

ring = array("d", [rank] * 100)
world.Sendrecv_replace(ring, dest=(rank + 1) % size, source=(rank - 1) % size)
sums = array("i", [0] * 5)
world.Scan(array("i", [rank + 1] * 5), sums)
seen = world.gather({"left": ring[99], "sum": sums[4]})

# mpi4py 4 finds out what the MPI has through weak symbols.
features = []
for name in ("Barrier_init", "Flush_buffer"):
    try:
        request = getattr(MPI.COMM_SELF, name)()
        if request is not None:
            request.Free()
        features.append(name)
    except (AttributeError, NotImplementedError, MPI.Exception) as error:
        features.append(type(error).__name__)

with MPICommExecutor(world) as executor:
    if executor is not None:
        print(seen, list(executor.map(pow, [2, 3, 4], [5, 2, 3])))
        print(features)
