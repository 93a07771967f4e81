#!/bin/sh
# Runs a command in a network namespace that holds only loopback, if this user
# may make one, and as it is otherwise.
set -eu

as_root=--map-root-user
[ "$(id -u)" != 0 ] || as_root=
if unshare --net ${as_root:+"$as_root"} ip link set lo up 2>/dev/null; then
  exec unshare --net ${as_root:+"$as_root"} sh -c 'ip link set lo up && exec "$@"' sh "$@"
fi
exec "$@"
