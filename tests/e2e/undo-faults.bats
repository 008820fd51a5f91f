#!/usr/bin/env bats
# A save and an undo that are stopped at each of their steps.

load helpers
load undo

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
