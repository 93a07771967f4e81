"""Uses functions that mpi4py 4 finds through weak symbols, or does without."""
from array import array

from mpi4py import MPI

world = MPI.COMM_WORLD
sent, received = array("i", [7]), array("i", [0])
world.Sendrecv(sent, 0, 0, received, 0)
print("received", received[0])
world.Allreduce(sent, received)
try:
    world.Isendrecv(sent, 0, 0, received, 0).Wait()
    print("has Isendrecv")
except (AttributeError, NotImplementedError) as error:
    print("lacks Isendrecv:", type(error).__name__)
