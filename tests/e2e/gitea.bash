# A real Gitea at forge.test, with the user "me" and the private repository team/app.

GITEA_PASSWORD=dummy-pa55word-for-gitea

# Gitea refuses to run as root.
gitea_command() {
	GITEA=(env "HOME=$SCRATCH/gitea" "GITEA_WORK_DIR=$SCRATCH/gitea")
	[ "$(id -u)" != 0 ] || GITEA+=(unshare --map-user=4343 --map-group=4343)
	GITEA+=("$DEPS/forge/bin/gitea" --config "$SCRATCH/gitea/app.ini")
}

# gitea_api METHOD PATH [JSON]
gitea_api() {
	curl -sS --fail-with-body --cacert "$SCRATCH/tls.pem" -u "me:$GITEA_PASSWORD" -X "$1" \
		-H 'Content-Type: application/json' -d "${3-}" "$GITEA_HTTPS/api/v1$2"
}

# Sets $GITEA_HTTPS and $GITEA_SSH, and gives the user a key that Gitea knows.
start_gitea() {
	linux_only "forge.test exists only in the test network"
	needs "$DEPS/forge/bin/gitea" git-lfs ssh
	local web=$((24000 + BATS_SUITE_TEST_NUMBER)) ssh=$((26000 + BATS_SUITE_TEST_NUMBER))
	# shellcheck disable=SC2034
	GITEA_HTTPS=https://forge.test:$web GITEA_SSH=ssh://git@forge.test:$ssh
	[ -f "$SCRATCH/tls.pem" ] || trusted_certificate forge.test
	export GIT_SSL_CAINFO=$SCRATCH/tls.pem
	mkdir -p "$SCRATCH/gitea" ~/.ssh
	ssh-keygen -qt ed25519 -N '' -f "$SCRATCH/gitea/host"
	ssh-keygen -qt ed25519 -N '' -f ~/.ssh/key
	printf '%s\n' "IdentityFile $HOME/.ssh/key" "UserKnownHostsFile $HOME/.ssh/known_hosts" >~/.ssh/config
	git config --global core.sshCommand "ssh -F $HOME/.ssh/config"
	echo "* $(cat "$SCRATCH/gitea/host.pub")" >~/.ssh/known_hosts
	cat >"$SCRATCH/gitea/app.ini" <<-END
		RUN_USER = $USER
		[server]
		PROTOCOL = https
		HTTP_ADDR = forge.test
		HTTP_PORT = $web
		ROOT_URL = $GITEA_HTTPS/
		CERT_FILE = $SCRATCH/tls.pem
		KEY_FILE = $SCRATCH/tls.key
		START_SSH_SERVER = true
		BUILTIN_SSH_SERVER_USER = git
		SSH_LISTEN_HOST = forge.test
		SSH_PORT = $ssh
		SSH_SERVER_HOST_KEYS = $SCRATCH/gitea/host
		LFS_START_SERVER = true
		OFFLINE_MODE = true
		[database]
		DB_TYPE = sqlite3
		[security]
		INSTALL_LOCK = true
		; The defaults cost a slow hash for each request, and a new RSA key for each start.
		PASSWORD_HASH_ALGO = pbkdf2\$100\$50
		[oauth2]
		JWT_SIGNING_ALGORITHM = HS256
		[cron.update_checker]
		ENABLED = false
		[queue]
		TYPE = channel
		[indexer]
		ISSUE_INDEXER_TYPE = db
	END
	gitea_command
	"${GITEA[@]}" migrate >/dev/null
	"${GITEA[@]}" admin user create --username me --password "$GITEA_PASSWORD" \
		--email test@example.com --must-change-password=false >/dev/null
	background gitea "${GITEA[@]}" web
	wait_long_for gitea_api GET /user >/dev/null 2>&1
	gitea_api POST /orgs '{"username": "team"}' >/dev/null
	gitea_api POST /orgs/team/repos '{"name": "app", "private": true}' >/dev/null
	gitea_api POST /user/keys "{\"title\": \"key\", \"key\": \"$(cat ~/.ssh/key.pub)\"}" >/dev/null
}

sign_with_ssh_key() {
	git config --global gpg.format ssh
	git config --global user.signingKey ~/.ssh/key.pub
	git config --global commit.gpgSign true
}

# Gitea trusts an ssh key's signatures once its owner has signed a challenge, on a web page.
demand_signatures() {
	python3 -c 'import sqlite3, sys; db = sqlite3.connect(sys.argv[1]); db.execute("update public_key set verified = 1"); db.commit()' \
		"$SCRATCH/gitea/data/gitea.db"
	gitea_api POST /repos/team/app/branch_protections \
		'{"rule_name": "work*", "enable_push": true, "require_signed_commits": true}' >/dev/null
}

gitea_has_branch() { git ls-remote origin "refs/heads/$1" | grep -q "$(git rev-parse HEAD)"; }
