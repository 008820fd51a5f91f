#include "support.h"

#include <stdlib.h>

#include "base/path.h"
#include "lending.h"
#include "monitor/state.h"
#include "proxy/ssh_request.h"
#include "wire/ssh_shim.h"

#define OID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

/* A request of git's over TLS, as far as the first filter. */
struct sent {
	struct http_head head;
	struct inspection *inspection;
	struct loan *loan;
};

static void sent_release(struct sent *sent)
{
	inspection_free(sent->inspection);
	http_head_release(&sent->head);
}

static enum loan_kind match(struct lending *lending, struct sent *sent, const char *host,
			    const char *request)
{
	sent_release(sent);
	sent->head.method = xstrndup(request, strcspn(request, " "));
	sent->head.target = xstrdup(strchr(request, ' ') + 1);
	sent->inspection = xcalloc(1, sizeof(*sent->inspection));
	*sent->inspection = (struct inspection){ .inspector = &lending->inspector,
						 .target = target_from_text(host),
						 .head = &sent->head,
						 .secure = true,
						 .from_git = true };
	sent->loan = &sent->inspection->loan;
	assert_null(git_filter_match(sent->inspection));
	return sent->loan->kind;
}

/* Whether the request can go out without asking the monitor. */
static bool identify(const struct sent *sent)
{
	assert_null(git_filter_head(sent->inspection));
	return !sent->inspection->waits;
}

static void only_a_lent_repositorys_own_operations_match(void **state)
{
	static const struct {
		const char *request;
		enum loan_kind kind;
		const char *sent; /* if it differs */
	} cases[] = {
		{ "GET /a/b.git/info/refs?service=git-upload-pack", LOAN_FETCH, NULL },
		{ "POST /a/b/git-upload-pack", LOAN_FETCH, "/a/b.git/git-upload-pack" },
		{ "POST /a/x/../%62.git/git-receive-pack", LOAN_PUSH, "/a/b.git/git-receive-pack" },
		{ "GET /a/b.git/info/refs?service=git-receive-pack", LOAN_PUSH_REFS, NULL },
		{ "POST /a/b.git/info/lfs/objects/batch", LOAN_LFS_BATCH, NULL },
		{ "PUT /a/b.git/info/lfs/objects/" OID "/12", LOAN_LFS_WRITE, NULL },
		{ "GET /a/b.git/gitlab-lfs/objects/" OID, LOAN_LFS_READ, NULL },
		{ "GET /a/b.git/info/lfs/locks?path=x&refspec=y", LOAN_LFS_READ, NULL },
		{ "POST /a/b.git/info/lfs/locks/7/unlock", LOAN_LFS_WRITE, NULL },
		{ "POST /lib/git-upload-pack", LOAN_FETCH, NULL },
		{ "POST /lib.git/git-upload-pack", LOAN_FETCH, NULL },
		{ "POST /lib/git-receive-pack", LOAN_REFUSED, NULL },
		{ "PUT /lib.git/info/lfs/objects/" OID, LOAN_REFUSED, NULL },
		{ "POST /a/b2.git/git-upload-pack", LOAN_NONE, NULL },
		{ "POST /a/b/c.git/git-upload-pack", LOAN_NONE, NULL },
		{ "POST /a/b.git.git/git-upload-pack", LOAN_NONE, NULL },
		{ "POST /a/b.git/../c.git/git-upload-pack", LOAN_NONE, NULL },
		{ "POST /a/b.git/info/lfs/objects/git-receive-pack", LOAN_NONE, NULL },
		{ "POST /a/b.git/git-upload-pack?service=git-receive-pack", LOAN_NONE, NULL },
		{ "GET /a/b.git/info/refs?service=git-upload-pack&x=1", LOAN_NONE, NULL },
		{ "GET /a/b.git/info/lfs/locks?repository_path=c", LOAN_NONE, NULL },
		{ "GET /a/b.git/info/refs", LOAN_NONE, NULL },
		{ "PUT /a/b.git/refs/heads/main", LOAN_NONE, NULL },
		{ "PROPFIND /a/b.git/", LOAN_NONE, NULL },
		{ "GET /a/b/settings", LOAN_NONE, NULL },
		{ "POST /plain/git-upload-pack", LOAN_NONE, NULL },
	};
	struct lending *lending = *state;
	AUTO(sent_release) struct sent sent = { 0 };

	lending_lend(lending, "https://git.test/a/b.git", false);
	lending_lend(lending, "https://git.test/a/b.git/", true);
	lending_lend(lending, "https://git.test/lib", false);
	lending_lend(lending, "http://git.test:443/plain", true);
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		if (match(lending, &sent, "git.test", cases[i].request) != cases[i].kind)
			fail_msg("%s gave %d", cases[i].request, sent.loan->kind);
		if (sent.loan->kind != LOAN_NONE)
			assert_string_equal(sent.loan->request_target,
					    cases[i].sent ? cases[i].sent
							  : strchr(cases[i].request, ' ') + 1);
		assert_int_equal(match(lending, &sent, "git.test:444", cases[i].request),
				 LOAN_NONE);
	}
}

static void damaged_paths_never_borrow_for_another_repository(void **state)
{
	struct lending *lending = *state;
	AUTO(sent_release) struct sent sent = { 0 };
	uint64_t seed = 9;

	lending_lend(lending, "https://git.test/a/b.git", true);
	for (int round = 0; round < 20000; round++) {
		AUTO_BUF struct buf path = { 0 };

		buf_adds(&path, "/a/./c/../b//git-upload-pack");
		random_mutate(&seed, &path);
		AUTO_FREE char *request = xasprintf("POST %s", buf_str(&path));
		if (match(lending, &sent, "git.test", request) != LOAN_NONE)
			assert_string_equal(sent.loan->request_target, "/a/b.git/git-upload-pack");
	}
}

static int check_batch(const struct sent *sent, const char *text)
{
	AUTO_BUF struct buf body = { 0 };

	buf_adds(&body, text);
	buf_release(&sent->inspection->held);
	struct refusal *refusal = git_filter_upload(sent->inspection, &body, true);
	int result = refusal ? -1 : 0;

	refusal_free(refusal);
	return result;
}

static void push_none_leaves_lfs_only_downloads(void **state)
{
	struct lending *lending = *state;
	AUTO(sent_release) struct sent sent = { 0 };

	lending_lend(lending, "https://git.test/r", true);
	match(lending, &sent, "git.test", "POST /r.git/info/lfs/objects/batch");
	assert_int_equal(check_batch(&sent, "{\"operation\":\"upload\"}"), 0);

	lending_use_policy(lending, "[git]\npush = none");
	lending_lend(lending, "https://git.test/r", true);
	match(lending, &sent, "git.test", "POST /r.git/info/lfs/objects/batch");
	assert_string_equal(sent.loan->writing.rule, "push = none");
	assert_int_equal(check_batch(&sent, "{\"operation\":\"download\"}"), 0);
	assert_int_equal(check_batch(&sent, "{\"operation\":\"upload\"}"), -1);
	assert_int_equal(
		check_batch(&sent, "{\"operation\":\"download\",\"Operation\":\"upload\"}"), -1);
	assert_int_equal(
		check_batch(&sent, "{\"operation\":\"upload\",\"operation\":\"download\"}"), -1);
	assert_int_equal(check_batch(&sent, "download"), -1);
}

/* In place of the user's ssh: it keeps its last argument and GIT_PROTOCOL, and prints "reply". */
static void mock_ssh(const struct lending *lending, const char *reply)
{
	AUTO_FREE char *command = xasprintf("/bin/sh '%s/ssh'", lending->dir);

	lending_write(lending, "ssh",
		      "cd \"${0%/*}\"\n"
		      "for last; do :; done\n"
		      "printf '%s\\n' \"$last\" >command\n"
		      "printf '%s\\n' \"${GIT_PROTOCOL-none}\" >protocol\n"
		      "case $last in git-lfs-authenticate*) /bin/cat reply ;; esac\n");
	lending_write(lending, "reply", reply);
	setenv("GIT_SSH_COMMAND", command, 1);
}

static char *ssh_kept(const struct lending *lending, const char *name)
{
	AUTO_FREE char *path = path_join(lending->dir, name);

	return file_first_line(path);
}

static enum message_type authenticate(struct lending *lending, const char *authorization)
{
	AUTO_FREE char *reply =
		xasprintf("{\"href\":\"https://lfs.test/r\",\"header\":{\"Authorization\":\"%s\"}}",
			  authorization);
	struct message request = { .type = REQUEST_SSH,
				   .numbers = { SSH_LFS_AUTHENTICATE },
				   TEXTS("git@git.test:r") };

	mock_ssh(lending, reply);
	return lending_ask(lending, request)->type;
}

static bool git_may_reach(struct lending *lending, const char *host)
{
	struct message request = { .type = REQUEST_OPEN, .numbers = { 443, true }, TEXTS(host) };

	return lending_ask(lending, request)->type == ANSWER_ADMITTED;
}

static void a_grant_covers_its_lfs_paths_while_its_remote_is_lent(void **state)
{
	struct lending *lending = *state;
	struct target target = target_from_text("lfs.test");
	AUTO(sent_release) struct sent sent = { 0 };

	lending_use_policy(lending, "[network]\nallow = git.test:22");
	lending_lend(lending, "git@git.test:r", true);
	assert_false(inspector_lends_to(&lending->inspector, &target));
	assert_int_equal(authenticate(lending, "a\\r\\nb: c"), ANSWER_REFUSED);
	assert_contains(lending->answer.texts[1], "an LFS endpoint that projbox cannot use");
	assert_false(inspector_lends_to(&lending->inspector, &target) ||
		     git_may_reach(lending, "lfs.test"));
	assert_int_equal(authenticate(lending, "Token abc"), ANSWER_SSH_ENDED);
	assert_int_equal(match(lending, &sent, "lfs.test", "POST /r/git-receive-pack"), LOAN_NONE);
	assert_int_equal(match(lending, &sent, "lfs.test", "POST /r2/objects/batch"), LOAN_NONE);
	assert_int_equal(match(lending, &sent, "lfs.test", "POST /r/objects/batch"),
			 LOAN_LFS_BATCH);
	assert_true(identify(&sent));
	assert_string_equal(sent.loan->authorization, "Token abc");

	assert_true(inspector_lends_to(&lending->inspector, &target) &&
		    git_may_reach(lending, "lfs.test"));
	lending_use_policy(lending, "");
	assert_false(inspector_lends_to(&lending->inspector, &target) ||
		     git_may_reach(lending, "lfs.test"));
}

static void a_rejected_credential_is_left_out_until_the_next_401(void **state)
{
	struct lending *lending = *state;
	AUTO(sent_release) struct sent sent = { 0 };

	lending_use_policy(lending, "[network]\nallow = git.test");
	lending_lend(lending, "https://u:stale@git.test/r", true);
	for (int attempt = 0; attempt < 4; attempt++) {
		bool pushes = attempt >= 2; /* a refused push says nothing against fetching */

		match(lending, &sent, "git.test",
		      pushes ? "POST /r/git-receive-pack" : "POST /r/git-upload-pack");
		assert_false(identify(&sent));
		lending_settle(lending);
		assert_true(identify(&sent));
		assert_int_equal(sent.loan->authorization == NULL, attempt == 1);
		struct refusal *refusal =
			git_filter_response(sent.inspection, &(struct http_head){ .status = 401 });
		AUTO_FREE char *advice = buf_detach(&refusal->content);

		refusal_free(refusal);
		assert_contains(advice, "did not accept");
		assert_contains(advice, pushes ? "git push --dry-run https://git.test/r HEAD"
					       : "git ls-remote");
	}
}

static void a_helpers_answer_becomes_one_header(void **state)
{
	static const char *const cases[][2] = {
		{ "host=h\nusername=u\npassword= p=\n", "Basic dTogcD0=" },
		{ "authtype=Bearer\ncredential=t\n", "Bearer t" },
		{ "authtype=Bearer\ncredential=t\rx: y\n", "none" },
		{ "username=u\n", "none" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		AUTO_FREE char *value = credential_answer(cases[i][0]);

		assert_string_equal(value ? value : "none", cases[i][1]);
	}
}

/* The command that ssh was given, or else the rule by which either half refused. */
static char *run_ssh(struct lending *lending, const struct ssh_request *request,
		     const struct refusal *refusal)
{
	if (refusal)
		return xstrdup(refusal->rule);
	const struct message *answer = lending_ask(
		lending, (struct message){ .type = REQUEST_SSH,
					   .numbers = { request->service, request->uploads,
							(uint64_t)request->protocol + 1 },
					   TEXTS(request->lent->name) });

	if (answer->type == ANSWER_REFUSED)
		return xstrdup(answer->texts[0]);
	AUTO_FREE char *protocol = ssh_kept(lending, "protocol");
	assert_string_equal(protocol, request->protocol == 2 ? "version=2" : "none");
	return ssh_kept(lending, "command");
}

static void ssh_runs_only_a_command_rebuilt_from_a_lent_url(void **state)
{
	static const struct {
		char *args[7];
		const char *result; /* the command, or else the refusing rule */
	} cases[] = {
		{ { "-o", "SendEnv=GIT_PROTOCOL", "git@h.test", "git-upload-pack 'a/b.git'" },
		  "git-upload-pack 'a/b.git'" },
		{ { "-4", "git@H.test", "git-receive-pack", "'a/b'" },
		  "git-receive-pack 'a/b.git'" },
		{ { "-oProxyCommand=x", "--", "git@h.test", "git-lfs-transfer /a/b.git upload" },
		  "git-lfs-transfer a/b.git upload" },
		{ { "-p", "2222", "h.test", "git-upload-pack '/it'\\''s'" },
		  "git-upload-pack '/it'\\''s'" },
		{ { "-p2222", "h.test", "git-lfs-authenticate /it\\'s download" },
		  "git-lfs-authenticate '/it'\\''s' download" },
		{ { "-p2222", "h.test", "git-receive-pack /it\\'s" },
		  "fetch = ssh://h.test:2222/it's" },
		{ { "-p2222", "h.test", "git-lfs-transfer /it\\'s upload" },
		  "fetch = ssh://h.test:2222/it's" },
		{ { "h.test", "git-upload-pack /it\\'s" }, "remotes only" },
		{ { "root@h.test", "git-upload-pack 'a/b.git'" }, "remotes only" },
		{ { "-p23", "git@h.test", "git-upload-pack 'a/b.git'" }, "remotes only" },
		{ { "-px", "git@h.test", "git-upload-pack 'a/b.git'" }, "remotes only" },
		{ { "git@h.test", "git-upload-pack '/a/b.git'" }, "remotes only" },
		{ { "git@h.test", "git-upload-pack 'a/b.git/../c.git'" }, "remotes only" },
		{ { "git@h.test", "git-upload-pack 'a/b.git'; true" }, "remotes only" },
		{ { "git@h.test", "git-upload-archive 'a/b.git'" }, "git only" },
		{ { "git@h.test", "git-lfs-transfer upload" }, "git only" },
		{ { "git@h.test" }, "git only" },
	};
	struct lending *lending = *state;
	struct error err;

	mock_ssh(lending, "{\"href\":\"https://lfs.test/r\"}");
	lending_use_policy(lending, "[network]\nallow = h.test:22 h.test:2222");
	lending_lend(lending, "git@h.test:a/b.git", true);
	lending_lend(lending, "ssh://h.test:2222/it's", false);
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		AUTO_JSON json_t *asked = ssh_shim_request(cases[i].args, &err);
		struct ssh_request request;

		json_set_text(asked, "protocol", i ? "version=2:other" : "version=2");
		struct refusal *refusal =
			ssh_request_match(&request, &lending->inspector.rules, asked);
		AUTO_FREE char *result = run_ssh(lending, &request, refusal);

		refusal_free(refusal);
		assert_string_equal(result, cases[i].result);
		assert_int_equal(request.protocol, i ? -1 : 2);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		LENDING_TEST(only_a_lent_repositorys_own_operations_match),
		LENDING_TEST(damaged_paths_never_borrow_for_another_repository),
		LENDING_TEST(push_none_leaves_lfs_only_downloads),
		LENDING_TEST(a_grant_covers_its_lfs_paths_while_its_remote_is_lent),
		LENDING_TEST(a_rejected_credential_is_left_out_until_the_next_401),
		LENDING_TEST(ssh_runs_only_a_command_rebuilt_from_a_lent_url),
		cmocka_unit_test(a_helpers_answer_becomes_one_header),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
