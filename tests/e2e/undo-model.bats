#!/usr/bin/env bats
# Seeded properties of undo.

load helpers

model() { python3 "$TOP/tests/tools/undo_model.py" "$@"; }

@test "random destruction of a random checkout is undone, and the undo too" {
	with_tools conda/bin
	needs "$DEPS/conda/bin/git"
	# Each user has seeds of their own.
	model random "$((UID ? 0 : 100))" 25
}

@test "what a save takes for ignored is what git ignores" {
	model ignores "$((UID ? 0 : 100))" 25
}

@test "a kill at each step of an undo loses nothing, and another undo finishes it" {
	linux_only 'it preloads a library'
	model faults kill
}

@test "so does a full disk" {
	linux_only 'it preloads a library'
	model faults full
}

@test "a kill or a full disk at each step of a save is a warning, and harms no earlier save" {
	linux_only 'it preloads a library'
	model saving kill
	rm -rf ~/small ~/.local
	model saving full
}
