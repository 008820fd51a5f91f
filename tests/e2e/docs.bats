#!/usr/bin/env bats

load helpers

@test "every policy and preset that the docs show is valid" {
	mkdir -p "$SCRATCH/examples" "$HOME/.config/projbox/presets"
	awk -v dir="$SCRATCH/examples" '
		/^ *```ini/ { file = dir "/" ++n; next }
		/^ *```/ { if (file) close(file); file = "" }
		file { print >file }' "$TOP/README.md" "$TOP"/docs/*.md
	[ -e "$SCRATCH/examples/7" ]
	for example in "$SCRATCH"/examples/*; do
		place=$HOME/.config/projbox/config.ini
		! grep -q '^\[preset\]' "$example" || place=$HOME/.config/projbox/presets/example.ini
		cp "$example" "$place"
		projbox profile >/dev/null || fail "$(cat "$example")"
		rm "$place"
	done
}

@test "every link in the docs leads to a page and a heading" {
	run python3 - "$TOP" <<-'END'
		import re, sys
		from pathlib import Path
		top = Path(sys.argv[1])
		def anchors(page):
		    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
		    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}
		for page in [*top.glob("*.md"), *top.glob("docs/*.md")]:
		    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
		        target = page.parent / name if name else page
		        good = target.exists() and (not anchor or anchor in anchors(target))
		        print("good" if good else "broken", page.name, name, anchor)
	END
	assert_has "good README.md docs/keys.md"
	assert_equal "$(grep -v ^good <<<"$output")" ""
}

@test "the manual stays short" {
	[ "$(cat "$TOP"/*.md "$TOP"/docs/*.md | wc -w)" -le 24000 ]
}
