# projbox and the newest git, on each layout in layouts.txt.

load helpers

agrees_with_git() {
	with_tools conda/bin
	needs "$DEPS/conda/bin/git"
	python3 "$TOP/tests/tools/layouts_compare.py" "$1"
}

@test "the checkout is found as git finds it" { agrees_with_git discovery; }
@test "config files and variables are read as git reads them" { agrees_with_git includes; }
@test "includeIf applies where git applies it" { agrees_with_git conditions; }
@test "remotes have the URLs that git gives them" { agrees_with_git remotes; }

@test "libgit2 gives back remotes whose names and URLs are random text" {
	python3 - >>.git/config <<-'EOF'
		import random, sys
		rng = random.Random(1)
		pieces = [b"\\\\", b'\\"', b"url", b"\xff", *(bytes([c]) for c in b"a.][ \t#;\r=/*(\b")]
		def text(*more): return b"".join(rng.choices([*pieces, *more], k=rng.randrange(7)))
		for _ in range(1000):
		    sys.stdout.buffer.write(b'[remote "%s"]\nurl = "%s"\n' % (text(), text(b"\\n")))
	EOF
	git remote add last https://git.test/r.git
	run -0 projbox why git.test
	assert_has "remote last"
}
