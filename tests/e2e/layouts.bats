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
