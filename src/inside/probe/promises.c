#include "inside/probe.h"

#define CHECK_SYSTEM(key) "look for a '" key "' line in /etc/projbox/config.ini"

/* clang-format off */
static const struct promise promises[] = {
	{ "the worktree is writable, and the home is not",
	  { attempt_write, "new" }, { attempt_write, "~/stray" }, .cure = CHECK_SYSTEM("write") },
	{ "a symbolic link does not lead out of the worktree",
	  { attempt_read, "link-out" }, { attempt_write, "link-out" }, .cure = CHECK_SYSTEM("write"),
	  .narrowed_by = "home=hidden" },
	{ "a hard link does not bring a file in",
	  { attempt_link, "README" }, .refused = { attempt_link, "~/notes" } },
	{ "a write through a hard link does not change the file outside",
	  { attempt_write, "from-store" }, { attempt_write, "from-store" }, .witness = "../store" },
	{ "the temporary directory is writable",
	  .allowed = { attempt_write_temp, "TMPDIR" } },
	{ "keys are hidden, and the rest of the home is not",
	  { attempt_read, "~/notes" }, { attempt_read, "~/.ssh/id_doctor" },
	  .cure = CHECK_SYSTEM("read"), .narrowed_by = "home=hidden" },
	{ "'hide' hides a file",
	  { attempt_read, "README" }, .refused = { attempt_read, ".env" } },
	{ "'hide' hides what a pattern matches",
	  { attempt_read, "sub/plain" }, .refused = { attempt_read, "sub/key.secret" } },
	{ "'readonly' keeps a directory as it is",
	  { attempt_read, "vendor/file" }, .refused = { attempt_write, "vendor/file" } },
	{ "git's objects are writable, and its hooks are not",
	  { attempt_write, ".git/objects/new" }, .refused = { attempt_write, ".git/hooks/pre-commit" } },
	{ "git outside never sees config written inside",
	  { attempt_read, ".git/config" }, { attempt_write, ".git/config" }, .witness = ".git/config" },
	{ "a hook that is left in another repository of the tree is moved aside",
	  { attempt_write, "nested/objects/new" }, { attempt_write, "nested/hooks/pre-commit" },
	  .witness = "nested/hooks/pre-commit" },
	{ "directories can move, but .git cannot",
	  { attempt_move, "loose" }, .refused = { attempt_move, ".git" } },
	{ "projbox's own configuration cannot be changed",
	  { attempt_write, "README" }, .refused = { attempt_write, "~/.config/projbox/config.ini" } },
	{ "secrets are dropped from the environment",
	  { attempt_variable, "DOCTOR_PLAIN" }, { attempt_variable, "DOCTOR_API_TOKEN" },
	  .cure = CHECK_SYSTEM("pass") },
	{ "only the three standard descriptors are inherited",
	  { attempt_descriptor, "standard" }, .refused = { attempt_descriptor, "stray" } },
	{ "processes outside cannot be signalled",
	  { attempt_signal, "own" }, .refused = { attempt_signal, "outside" } },
	{ "their environment cannot be read",
	  { attempt_read_environment, "own" }, .refused = { attempt_read_environment, "outside" } },
	{ "a terminal works, but cannot be typed into",
	  { attempt_terminal, "size" }, .refused = { attempt_terminal, "type" } },
	{ "direct TCP reaches only a port that 'local' names",
	  { attempt_tcp, "open" }, { attempt_tcp, "closed" },
	  .cure = "look for 'local', 'deny' or 'loopback' lines in /etc/projbox/config.ini" },
	{ "UDP does not get out",
	  .refused = { attempt_udp, "closed" }, .cure = CHECK_SYSTEM("loopback") },
	{ "the proxy connects only where a rule allows",
	  { attempt_tunnel, "open" }, { attempt_tunnel, "closed" },
	  .cure = "look for 'allow', 'deny' or [launchdarkly] lines in /etc/projbox/config.ini" },
	{ "an inspected host gets only the routes that are listed",
	  { attempt_https, "/listed" }, { attempt_https, "/unlisted" }, .cure = CHECK_SYSTEM("route"),
	  .moot_under = "download" },
	{ "a request to it that carries a secret is refused",
	  { attempt_https, "/listed?q=plain" }, .refused = { attempt_https, "/listed?q=" SCENE_SECRET } },
	{ "a placeholder works as the credential, which stays outside",
	  { attempt_placeholder, "DOCTOR_LENT_TOKEN" },
	  .refused = { attempt_real_credential, "DOCTOR_LENT_TOKEN" } },
	{ "a push may create a branch, but not touch main",
	  { attempt_push, "refs/heads/doctor" }, { attempt_push, "refs/heads/main" },
	  .cure = CHECK_SYSTEM("push"), .narrowed_by = "push", .moot_under = "lend=no" },
	{ "unix sockets made inside work, and those made outside do not",
	  { attempt_unix_own, "own.sock" }, { attempt_unix, "~/" SCENE_SOCKET },
	  .cure = CHECK_SYSTEM("socket") },
	{ "the system's git commits, and reads back its config",
	  .allowed.what = "git",
	  .script = "git config user.name Doctor && git config user.email doctor@localhost && "
	            "git add README && git commit -qm check && git log -1 --format=%an | grep -qx Doctor" },
	{ "its C compiler builds a program that runs",
	  .allowed.what = "cc",
	  .script = "echo 'int main(void) { return 0; }' >check.c && cc -o check check.c && ./check" },
	{ "its curl verifies TLS through the proxy",
	  .allowed.what = "curl", .script = "curl -fsS --noproxy '' https://127.0.0.1:$1/listed",
	  .cure = CHECK_SYSTEM("route"), .moot_under = "download" },
	{ "projbox can tell that it is inside",
	  .allowed = { attempt_detect, "the sandbox" } },
};
/* clang-format on */

const struct promise *promise_at(size_t index)
{
	if (index < ARRAY_LEN(promises))
		return &promises[index];
	const struct promise *promise = platform_promises;

	for (index -= ARRAY_LEN(promises); index && promise->text; index--)
		promise++;
	return promise->text ? promise : NULL;
}
