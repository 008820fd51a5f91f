#!/usr/bin/env bats
# `allow` and its grants, `why` for what is no host, and the commands that refusals print.
# shellcheck disable=SC2016,SC2088,SC2030,SC2031 # values for projbox, and each test has its own exports

load helpers
load policy
load session
load network
load lend

CONFIG=.config/projbox/config.ini

# cure: runs the first command that the last `run` printed, exactly as it stands.
cure() {
	local command
	command=$(sed -n 's/.*run outside the sandbox: \(projbox .*\)/\1/p' <<<"$output" | tr -d '\r' | head -1)
	[ -n "$command" ] || fail "no command in: $output" || return
	run -0 sh -c "$command"
}

# cured 'WHY ARGUMENTS' SCRIPT: the script fails until the command that `why` gives inside is run.
cured() {
	run ! box sh -c "$2"
	run -1 box sh -c "projbox why $1"
	cure
	run -0 box sh -c "$2 && projbox why $1"
}

saved_rules() { cat ~/.local/state/projbox/repos/*/rules.ini; }

@test "the cures for files work as printed, whatever the name, and can be taken back" {
	mkdir ~/.aws ~/"it's, here"
	echo region >~/.aws/config
	echo key >~/.aws/credentials
	cured '--write ~/notes' 'touch ~/notes/a'
	cured "--write ~/\"it's, here\"" "touch ~/\"it's, here\"/a"
	cured '~/.aws/config' 'cat ~/.aws/config'
	refute box cat ~/.aws/credentials

	run -0 projbox allow --write ~/"it's, here"
	assert_has "for this repository, from"
	sh -c "${output##*to take it back: }"
	refute box touch ~/"it's, here"/b
	box touch ~/notes/b
	new_repo ~/other
	cd ~/other
	refute box touch ~/notes/c
}

@test "the cures for a hidden home, a private /tmp and a device work as printed" {
	linux_only "private directories"
	echo text >~/plain
	repo_policy '[files]' 'home = hidden'
	cured '~/plain' 'cat ~/plain'
	run -1 projbox why /dev/projbox-test
	assert_has "projbox allow --device /dev/projbox-test"
	cure
	allowed /dev/projbox-test
	allowed /dev/urandom
	run -1 projbox why /tmp/projbox-test
	cure
	allowed /tmp/projbox-test
}

@test "where no grant helps, why offers none" {
	local path
	repo_policy '[files]' 'readonly = vendor'
	for path in vendor/a .git/hooks/x /proc/version /sys/x / ~/.local/state/projbox/format ~/'a;b' \
		~/.gitconfig ~/.ssh/config ~/.config/projbox/presets; do
		run -1 projbox why --write "$path"
		assert_lacks "projbox allow"
	done
	run -1 projbox allow --write vendor
	assert_has "still denied by 'readonly = vendor'"
}

@test "a short token as a URL's user name is withheld until its cure, and a person's name is not" {
	local token=dummy-0123456789abcdef
	export FEED=https://$token@feed.test/x PLAIN=https://someone@feed.test/x
	run -0 box env
	assert_lacks "$token"
	assert_has "PLAIN=$PLAIN"
	denied FEED "denied: variable FEED"
	assert_lacks "$token"
	cured FEED "env | grep -q $token"

	linux_only "macOS has no private copy of git's configuration"
	git remote add short "$FEED"
	run -0 box sh -c 'git config user.name Other && git remote get-url short'
	assert_has "https://feed.test/x"
	assert_lacks "$token"
	assert_equal "$(git remote get-url short)" "$FEED"
}

@test "a withheld variable is counted, explained without its value, and passed by its cure" {
	run -0 projbox policy --json
	local before
	before=$(json 'len(j["dropped"])')
	export JWT_SECRET=dummy-value DATABASE_URL=postgres://u:dummy-value@db/x PLAIN=dummy-value
	run -0 projbox true
	assert_has "$((before + 2)) variables withheld"
	denied JWT_SECRET "denied: variable JWT_SECRET"
	assert_lacks dummy-value
	run -1 box projbox why --json DATABASE_URL
	assert_equal "$(json 'j["variable"], j["set"], j["rule"]')" "DATABASE_URL True it holds a URL with a password"
	assert_lacks dummy-value
	allowed PLAIN "variable PLAIN"
	denied PLAIN:443 plain:443
	run -1 box projbox why OTHER_SECRET
	assert_has "projbox why --pass OTHER_SECRET"
	run -1 projbox why --pass OTHER_SECRET
	assert_has "not among your exported variables"
	cured JWT_SECRET '[ "$JWT_SECRET" = dummy-value ]'

	open_session
	projbox allow --pass DATABASE_URL
	run -1 inside 'projbox why DATABASE_URL'
	assert_has "start projbox again"
	close_session
}

@test "why tells a variable that is replaced from one that is passed" {
	user_policy '[env]' 'set = MY_TOKEN=dummy-other' '[credentials]' 'API_TOKEN = api.test'
	export MY_TOKEN=dummy-value API_TOKEN=dummy-value
	allowed MY_TOKEN "that line's value"
	assert_lacks dummy-
	allowed API_TOKEN placeholder
	https_proxy=http://u:dummy-value@corporate.test allowed https_proxy "projbox's value"
}

@test "a socket made outside is denied with its cure, and the agent's own is not" {
	readable_home
	copy_servers_to_home
	mkdir ~/.docker
	serve plain python3 "$SINK" unix ~/db.sock
	serve docker python3 "$SINK" unix ~/.docker/docker.sock
	run -1 projbox why --json ~/db.sock
	assert_equal "$(json 'j["access"], j["verdict"], j["notes"]')" "connect deny []"
	cured '~/db.sock' "python3 $PING unix ~/db.sock"
	assert_has "socket = ~/db.sock"
	run -0 projbox true
	assert_lacks warning

	denied ~/.docker/docker.sock "undoes the sandbox"
	cure
	assert_has "warning: the socket"
	run -0 box python3 "$PING" unix ~/.docker/docker.sock
	assert_has "undoes the sandbox (~/.local/state"
	user_policy '[files]' 'socket = ~/.docker'
	projbox allow --remove --socket ~/.docker/docker.sock
	run -0 box true
	assert_has "docker.sock lets the agent start a container"

	box sh -c 'python3 -c "import socket; socket.socket(socket.AF_UNIX).bind(\"own.sock\")"; projbox why ./own.sock'
}

@test "why tells the truth about a file made or replaced in the home mid-run" {
	linux_only "the home's entries are fixed at launch"
	readable_home
	mkdir ~/docs
	echo old >~/replaced
	open_session
	mkdir ~/new
	touch ~/late ~/new/file ~/docs/late
	echo new >~/next
	mv ~/next ~/replaced
	local name
	for name in late new/file; do
		fails_inside "cat ~/$name"
		run -1 inside "projbox why ~/$name"
		assert_has "made after the launch"
		assert_has "start projbox again"
	done
	run -0 inside 'cat ~/replaced; projbox why ~/replaced'
	assert_equal "${lines[0]}" old
	assert_has "has the old one"
	run -0 inside 'cat ~/docs/late && projbox why ~/docs/late && projbox why ~/never && projbox why ./README'
	assert_lacks note:
	allowed '~/late' "a sandbox is running"
	close_session
	run -0 box sh -c 'cat ~/late && projbox why ~/late'
	run -0 projbox why ~/late
	assert_lacks note:
}

@test "where a grant must wait for a launch, why inside says so, and does not ask for it again" {
	new_repo ~/notes
	open_session
	run -1 inside 'projbox why --write ~/notes'
	cure
	run -1 inside 'projbox why --write ~/notes/today'
	assert_has "'write = ~/notes' came after the launch; to get it, start projbox again"
	run -1 inside 'projbox why --write ~/other'
	assert_has "projbox allow --write"
	close_session
}

@test "the cures in a 403 and in the exit report work as printed, for a deny of yours too" {
	start_origin
	local url=http://sub.denied.test:$PORT/
	run projbox curl -s -o /dev/null "http://other.test:$PORT/"
	cure
	box curl -sf "http://other.test:$PORT/"
	projbox deny denied.test
	run box curl -s "$url"
	cure
	box curl -sf "$url"
	projbox deny --global '*'
	run box curl -s "$url"
	cure
	box curl -sf "$url"
	denied api.test "default deny"
}

@test "why follows a URL through routes, and the cure in a 403 admits that request alone" {
	start_origin
	local site=http://api.test:$PORT
	user_policy '[network]' 'allow = api.test:*, allowed.test' '[inspect]' 'download = api.test'
	allowed "$site/a?key=dummy-value" "download = api.test"
	assert_lacks dummy-value
	run -1 box projbox why --json PUT "$site/a/../b%20c"
	assert_equal "$(json 'j["method"], j["path"], j["port"], j["rule"]')" "PUT /b c $PORT download = api.test"
	cured "PUT '$site/b%20c,%25%23'" "curl -sf -X PUT -d x '$site/b%20c,%25%23'"
	run box curl -s -d x "$site/upload"
	cure
	box curl -sf -d x "$site/upload"
	refute box curl -sf -d x "$site/upload2"
	run -1 projbox why POST "$site/any*"
	assert_lacks "projbox allow"

	denied https://user:dummy-value@other.test/x "projbox allow other.test"
	assert_lacks dummy-value
	denied postgres://other.test:5432/db "projbox allow other.test:5432"
	run -125 projbox allow --route 'GET allowed.test/only'
	assert_has "no 'route' or 'download' line limits"
	run -125 projbox allow --global --route 'GET api.test/only'
	run -125 projbox why postgres://other.test/db
	run -125 projbox why put "$site/"
}

start_remote() {
	make_server_repos
	start_https
	git remote add origin "$HTTPS/repo.git"
	git config --global credential.helper store
	echo "${HTTPS/:\/\//://me:$PASSWORD@}" >~/.git-credentials
	git fetch -q
	commit
}

@test "why agrees with a push, whose cure works as printed and keeps the default" {
	start_remote
	git tag v1
	run -1 projbox why --json --push theirs
	assert_equal "$(json 'j["remote"], j["action"], j["ref"], j["rule"]')" "origin update refs/heads/theirs push = default"
	git pack-refs --all
	cured '--push origin HEAD:theirs' 'git push origin HEAD:theirs'
	cured '--push :theirs' 'git push origin :theirs'
	cured '--push --push-option' 'git push -o ci.skip origin HEAD:refs/heads/new'
	run -1 projbox git push origin v1
	output=$(grep '^projbox: refused' <<<"$output")
	cure
	assert_has "from now on"
	box git push origin v1 HEAD:refs/heads/fresh
	projbox why --push fresh
	run -1 box git push origin main
	output=$(sed -n 's/)$//p' <<<"$output")
	cure
	box git push origin main
	run -1 projbox why --push master
	run -1 projbox why --push elsewhere main
	assert_has "remotes only"
	run -125 projbox why --push 'a..b'
}

@test "allow --push adds to the push lines of any layer, and yields to none" {
	git remote add origin https://git.test/r.git
	projbox allow --global --push 'release/*'
	projbox why --push feature
	approved_policy '[git]' 'push = agent/*'
	projbox why --push agent/a
	projbox why --push release/1
	run -1 projbox why --push feature
	projbox deny git.test
	run -1 projbox why --push agent/a
	cure
	projbox why --push agent/a
	repo_policy '[git]' 'push = none'
	run -1 projbox allow --push main
	assert_has "still denied by 'push = none'"
	run -1 projbox why --push main
	repo_policy '[git]' 'push_also = main'
	assert_launch_refused "for the user to set"
}

@test "allow --fetch lends another repository for reading" {
	start_remote
	refute box git ls-remote "$HTTPS/other.git"
	projbox allow --fetch "$HTTPS/other.git"
	box git ls-remote "$HTTPS/other.git"
}

@test "the cure in a warning works as printed" {
	echo key >~/client.pem
	git config --global http.sslCert ~/client.pem
	git config --global http.sslKey ~/client.pem
	run ! box cat ~/client.pem
	cure
	run -0 box cat ~/client.pem
	assert_equal "$output" key
}

@test "a grant that would stop the next launch is not saved, nor is any beside it" {
	local words
	ln -s ~/.ssh planted
	touch ~/file
	for words in '--write /' '--read /proc/1' '--write /dev/zero' '--read ~/.local/state/projbox' '--write planted' \
		'--write ~/file/below' "--write ~/$CONFIG" '--write ~/.config/git/config' '--device ~' \
		'--write "a*"' '--write "$(printf "a\nb")"' '--pass A=b' '--push a..b' '--push none' \
		--write '--write --pass A' '--write ""' '--global=yes' '--wrote x' '--fetch nonsense' '--route nonsense'; do
		run -125 sh -c "projbox allow a.test $words"
		refute grep -rqs a.test ~/.local/state/projbox
	done
	run -125 projbox deny --write ~/notes
	assert_has "projbox allow --remove --write"
	run -125 box projbox allow --write ~/notes
	assert_has "inside a sandbox"
	if [ "$(id -u)" != 0 ]; then
		mkdir -m 500 ~/closed
		run -125 projbox allow --write ~/closed/new
		assert_has "cannot be created"
	fi
	projbox allow a.test --write=../one ../two --pass A_TOKEN B_TOKEN
	box touch ~/one/a ~/two/a
	assert_equal "$(saved_rules | tail -n +2 | xargs)" \
		"[network] allow = a.test [files] write = ~/one write = ~/two [env] pass = A_TOKEN pass = B_TOKEN"
}

@test "a grant that stops launches later on can still be taken back" {
	projbox allow --write build
	ln -s ~/.ssh build
	assert_launch_refused "could redirect"
	projbox allow --remove --write build
	box true
}

@test "--global works from anywhere, and reaches the running sandboxes of every repository" {
	open_session
	cd ~
	run -0 projbox allow --global other.test --write notes
	assert_has "other.test for all repositories, from now on"
	inside 'projbox why other.test'
	projbox deny --global other.test
	run -1 inside 'projbox why other.test'
	close_session
	run -125 projbox allow --global --write /
	run -125 projbox allow other.test
	cd "$REPO"
	box touch ~/notes/a
	run -1 projbox allow --remove --write ~/notes
	sh -c "${output##*to remove that: }"
	refute box touch ~/notes/b
}

@test "--global keeps every byte that the user wrote, a link, and the mode" {
	mkdir -p ~/dotfiles ~/.config/projbox
	ln -s ~/dotfiles/mine.ini ~/$CONFIG
	printf '\xef\xbb\xbf# mine [env]\r\n[Network]\r\n  Allow = a.test,  B.test. c.test   ; why\r\n\r\n[files]\r\nwrite = "%s/x/" # kept\r\nhide=.env' \
		"$HOME" >~/dotfiles/mine.ini
	chmod 644 ~/dotfiles/mine.ini
	projbox allow --global d.test a.test --read ~/.aws --pass MY_TOKEN
	projbox allow --global --remove b.test --write ~/x
	printf '\xef\xbb\xbf# mine [env]\r\n[Network]\r\n  Allow = a.test,  c.test   ; why\r\nallow = d.test\r\n\r\n[files]\r\n# kept\r\nhide=.env\r\nread = ~/.aws\r\n[env]\r\npass = MY_TOKEN\r\n' |
		cmp - ~/dotfiles/mine.ini
	[ -L ~/$CONFIG ]
	[ -n "$(find ~/dotfiles/mine.ini -perm 644)" ]

	echo 'nonsense' >>~/$CONFIG
	cp ~/$CONFIG ~/before
	run -125 projbox deny --global e.test
	assert_has config.ini:12
	cmp ~/before ~/$CONFIG
}

@test "any item leaves any spelling of a list, and the others stay" {
	local list host
	for list in 'a.test b.test c.test' '"a.test, b.test, c.test" # b.test' "'a.test','b.test' , \"c.test\"," 'a.test,b.test,c.test,b.test,a.test'; do
		user_policy '[network]' "deny = $list"
		for host in b a c; do
			grep -q "^deny.*$host.test" ~/$CONFIG
			projbox deny --global --remove $host.test
		done
		assert_equal "$(grep -v '^# b.test$' ~/$CONFIG)" '[network]'
	done
}

@test "grants saved at once all arrive" {
	local n pids=()
	for n in 1 2 3 4 5 6; do
		projbox allow --global --pass "TOKEN_$n" &
		pids+=($!)
	done
	wait "${pids[@]}"
	assert_equal "$(grep -c TOKEN_ ~/$CONFIG)" 6
}

@test "policy shows the project's rules first, and folds the built-in ones" {
	repo_policy '[files]' 'hide = .env'
	run -0 projbox policy claude
	[[ $output == *"hide = .env"*"allow = api.anthropic.com"*"projbox policy --all claude"* ]]
	assert_lacks '~/.ssh'
	run -0 projbox policy --all claude
	assert_has 'hide = ~/.ssh'
	run -0 projbox policy --json
	assert_has '"~/.ssh"'
}

@test "why takes git's short form of an ssh URL for its host, and not for a file" {
	run -1 projbox why git@other.test:team/app.git
	assert_has "denied: other.test:22"
	run -0 projbox why ./git@other.test:team/app.git
}

@test "why can be run inside by its name, although projbox was started by its path" {
	run -1 env PATH=/usr/bin:/bin "$BUILD/projbox" sh -c 'projbox why other.test'
	assert_has "denied: other.test:443"
}
