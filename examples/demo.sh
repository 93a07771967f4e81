#!/bin/sh
# Profiles the halo exchange on 4 ranks of this machine, and prints its report.
# The argument is the build folder.
set -eu

build=$(cd "${1:-build}" && pwd)
examples=$(cd "$(dirname "$0")" && pwd)
mkdir -p "$build/demo"

# Let Open MPI run as root and on fewer than 4 cores, and keep to shared memory.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader UCX_TLS=sm,self UCX_NET_DEVICES=lo

show() {
  echo "\$ $*"
  "$@"
}

show mpicc -g -O2 -I"$build/include" -o "$build/demo/halo" "$examples/halo.c"
show timeout --foreground 300 "$build/bin/commlens" run --dir "$build/demo" -- mpirun -n 4 "$build/demo/halo"
echo
echo "For more: $build/bin/commlens report --help. The run is in $build/demo."
