"""Times scikit-learn's DBSCAN: dbscan.py BURSTS.csv EPS MIN_POINTS LABELS.csv.

It prints the seconds that the clustering alone took, or nothing if it needs more
memory than it may have.
"""

import resource
import sys
import time

import numpy
from sklearn.cluster import DBSCAN

MAX_BYTES = 4 << 30


def main(bursts: str, eps: float, min_points: int, labels: str) -> None:
    points = numpy.log(numpy.loadtxt(bursts, delimiter=",", skiprows=1))
    resource.setrlimit(resource.RLIMIT_DATA, (MAX_BYTES, MAX_BYTES))
    start = time.perf_counter()
    try:
        found = DBSCAN(eps=eps, min_samples=min_points).fit(points)
    except MemoryError:
        return
    print(time.perf_counter() - start)
    cores = numpy.full(len(points), -1)
    cores[found.core_sample_indices_] = found.labels_[found.core_sample_indices_]
    numpy.savetxt(labels, cores, fmt="%d", header="cluster", comments="")


main(sys.argv[1], float(sys.argv[2]), int(sys.argv[3]), sys.argv[4])
