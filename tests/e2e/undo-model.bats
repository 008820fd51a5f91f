#!/usr/bin/env bats
# Seeded properties of undo.

load helpers
load undo

@test "random destruction of a random checkout is undone, and the undo too" {
	with_tools conda/bin
	needs "$DEPS/conda/bin/git"
	# Each user has seeds of their own.
	model random "$((UID ? 0 : 100))" 25
}

@test "beside a user, a database, a small size and kills, all that a checkpoint or an undo saw can be had" {
	python3 -B "$TOP/tests/tools/checkpoint_model.py" "$((UID ? 0 : 100))" 6
}

@test "what a save takes for ignored is what git ignores" {
	model ignores "$((UID ? 0 : 100))" 25
}
