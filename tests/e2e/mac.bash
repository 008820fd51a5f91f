# The macOS back end on any system: on a Mac the real one, and on Linux tests/macos/standin.c.

# Sets MAC to the stand-in's command line, which gives it a /private of its own.
use_standin() {
	needs bwrap
	mkdir -p "$SCRATCH/private/tmp"
	MAC=(bwrap --bind "$SCRATCH/private" /private)
	local dir
	for dir in /bin /dev /etc /lib /lib64 /proc /srv /tmp /usr; do MAC+=(--dev-bind-try "$dir" "$dir"); done
	MAC+=("$BUILD/tests/macos/projbox")
}

# mac ARGUMENT...: runs that projbox. As under Seatbelt, git inside cannot replace a real config.
mac() {
	if [ "$(uname)" = Darwin ]; then
		projbox "$@"
		return
	fi
	[ -n "${MAC-}" ] || use_standin
	local locked=
	[ "$1" = init ] || locked=$(find "$(git rev-parse --path-format=absolute --git-common-dir)" -name config -type f | tr '\n' :)
	STANDIN_LOCKED=:$locked LD_PRELOAD=$BUILD/tests/macos/preload.so "${MAC[@]}" "$@"
}
