#!/bin/sh
# run.sh BUILD CORPUS OPTIONS TARGET...: runs fuzz targets in turn, and stops at the first failure.
set -eu

build=$1 corpus=$2 options=$3
shift 3

for target; do
	dir=$build/$corpus/$target log=$build/$target.log count=0
	mkdir -p "$dir"
	while IFS= read -r seed; do
		count=$((count + 1))
		printf '%b' "$seed" >"$dir/seed-$count"
	done <"tests/fuzz/seeds/$target"
	# Targets look at the environment, and only the input may decide what they do.
	# shellcheck disable=SC2086
	if ! env -i PATH="$PATH" "$build/tests/fuzz/${target}_fuzz" $options -timeout=20 \
		-artifact_prefix="$build/$target-" "$dir" 2>"$log"; then
		tail -n 60 "$log"
		exit 1
	fi
	echo "$target: $(tail -n 1 "$log")"
done
