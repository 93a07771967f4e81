#!/bin/sh
# The inside of slurm.go: runs Slurm's daemons in fresh namespaces, and holds them.
#
#   slurm.sh DIR
set -eu

# This changes the host's name, and ending it must end every job.
[ $$ = 1 ] || { echo "slurm.sh needs namespaces of its own" >&2; exit 1; }

hostname node
ip link set lo up
# Without an address besides 127.0.0.1, Slurm's look-ups of names fail.
ip address add 10.0.0.1/32 dev lo
printf '127.0.0.1 localhost node\n' >"$1/hosts"
mount --bind "$1/hosts" /etc/hosts

mkdir "$1/spool" "$1/state"
slurmctld-wlm -D &
slurmd-wlm -D -N node -d "$(command -v slurmstepd-wlm)" &
sleep 1200 &
wait $!
