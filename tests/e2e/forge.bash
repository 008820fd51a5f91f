# start_forge: git's own HTTP server, with a copy of $REPO as its remote "origin".
# shellcheck disable=SC2153 # serve sets $PORT

start_forge() {
	FORGE=$SCRATCH/forge
	git clone -q --bare "$REPO" "$FORGE/app.git"
	git -C "$FORGE/app.git" config http.receivepack true
	serve forge python3 "$BATS_TEST_DIRNAME/../servers/githttp.py" "$FORGE"
	FORGE_URL=http://git.test:$PORT
	git -C "$REPO" remote add origin "$FORGE_URL/app.git"
	git -C "$REPO" fetch -q
}
