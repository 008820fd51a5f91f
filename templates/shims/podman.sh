#!/bin/sh
# Rootless Podman would ask newuidmap for ranges of ids, which a sandbox lacks. So it is given the
# namespace that it would have made, with the one id that there is.
podman=podman
#@settings
[ -z "${_CONTAINERS_USERNS_CONFIGURED-}" ] || exec "$podman" "$@"
_CONTAINERS_ROOTLESS_UID=$(id -u) _CONTAINERS_ROOTLESS_GID=$(id -g)
export _CONTAINERS_USERNS_CONFIGURED="done" _CONTAINERS_ROOTLESS_UID _CONTAINERS_ROOTLESS_GID
# Every call joins one namespace, or `podman exec` could not enter an earlier call's container.
holder=$XDG_RUNTIME_DIR/podman-namespace
exec 9>>"$holder"
flock 9
if ! read -r pid <"$holder" || ! kill -0 "$pid" 2>/dev/null; then
	# crun refuses a system that has both versions of cgroups, so it sees only the second.
	# shellcheck disable=SC2016 # the inner shell expands it
	pid=$(unshare -Urm sh -c '
		[ ! -d /sys/fs/cgroup/unified ] || mount --bind /sys/fs/cgroup/unified /sys/fs/cgroup
		setsid sleep infinity </dev/null >/dev/null 2>&1 9>&- & echo $!') || exit
	echo "$pid" >"$holder"
fi
exec 9>&-
exec nsenter -t "$pid" -U -m --preserve-credentials --wd="$PWD" "$podman" "$@"
