#!/bin/sh
# The inside of cluster.go.
#
#   cluster.sh keep DIR LEAVES HOSTS_PER_LEAF   builds the cluster in fresh namespaces, and holds them
#   cluster.sh enter DIR HOST COMMAND...        stands in for ssh
set -eu

verb=$1 dir=$2
shift 2

if [ "$verb" = enter ]; then
  host=$1
  shift
  export TMPDIR="$dir/$host"
  # shellcheck disable=SC2016 # the inner shell expands these
  exec ip netns exec "$host" unshare --uts --ipc sh -c \
    'hostname "$0" && mount -t tmpfs shm /dev/shm && exec sh -c "$*"' "$host" "$@"
fi

# This changes mounts and the host's name, so it must not be where its parent is.
for kind in net mnt uts; do
  [ "$(readlink /proc/self/ns/$kind)" != "$(readlink /proc/$PPID/ns/$kind)" ] ||
    { echo "cluster.sh keep needs a $kind namespace of its own" >&2; exit 1; }
done

leaves=$1 per_leaf=$2
mount -t tmpfs run /run # for the names of the hosts' namespaces
hostname login
ip link set lo up
ip link add name spine up type bridge
ip address add 10.0.0.1/16 dev spine
printf '127.0.0.1 localhost\n10.0.0.1 login\n' >"$dir/hosts"

for leaf in $(seq 0 $((leaves - 1))); do
  ip link add name "leaf$leaf" up type bridge
  ip link add name "up$leaf" type veth peer name "down$leaf"
  ip link set "up$leaf" master "leaf$leaf" up
  ip link set "down$leaf" master spine up
  for place in $(seq 1 "$per_leaf"); do
    host=n$((leaf * per_leaf + place - 1)) address=10.0.$((leaf + 1)).$place
    ip netns add "$host"
    ip link add name "$host" type veth peer name eth0 netns "$host"
    ip link set "$host" master "leaf$leaf" up
    printf 'link set lo up\naddress add %s/16 dev eth0\nlink set eth0 up\n' "$address" | ip -n "$host" -batch -
    echo "$address $host" >>"$dir/hosts"
    mkdir "$dir/$host"
  done
done
mount --bind "$dir/hosts" /etc/hosts
printf '#!/bin/sh\nexec "%s" enter "%s" "$@"\n' "$0" "$dir" >"$dir/agent"
chmod +x "$dir/agent"

echo ready
exec sleep 7200
