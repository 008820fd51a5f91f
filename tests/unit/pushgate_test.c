#include "support.h"

#include <unistd.h>

#include "base/os.h"
#include "base/text.h"
#include "lending.h"
#include "proxy/inspect/push_gate.h"

#define ZERO "0000000000000000000000000000000000000000"
#define ONE "1111111111111111111111111111111111111111"
#define TWO "2222222222222222222222222222222222222222"
#define WIDE "222222222222222222222222"
#define CREATE ZERO " " ONE " refs/heads/"
#define UPDATE ONE " " TWO " refs/heads/"
#define DELETE ONE " " ZERO " refs/heads/"
#define REMOTE "https://git.test/r"
#define ANOTHER "https://git.test/another"
#define USUAL "| report-status side-band-64k"

/* Packets from lines, where "|" stands for NUL and "." for a flush. */
static void add_packets(struct buf *out, const char *lines)
{
	AUTO_STRV struct strv list = { 0 };

	strv_split(&list, lines, "\n");
	STRV_EACH(line, &list) {
		bool flush = !strcmp(line, ".");

		buf_addf(out, "%04zx", flush ? 0 : strlen(line) + 4);
		for (; !flush && *line; line++)
			buf_addc(out, *line == '|' ? '\0' : *line);
	}
}

struct passage {
	enum pushgate_state state;
	struct buf out;
	struct error err;
};

/* Feeds a request `step` bytes at a time, then shows the gate the answer byte by byte. */
static struct passage exchange(struct lending *lending, const char *remote,
			       const struct buf *request, size_t step, const char *answer)
{
	struct target target = target_from_text("git.test");
	struct pushgate *gate = pushgate_new(&lending->link, 1, remote, &target);
	struct passage passage = { 0 };
	size_t sent_early = 0;

	lending_begin_calls(lending);
	for (size_t at = 0; at < request->len; at += step)
		if (pushgate_feed(gate, request->data + at,
				  request->len - at < step ? request->len - at : step, false,
				  &passage.out, &passage.err) == PUSHGATE_READING)
			sent_early += passage.out.len;
	passage.state = pushgate_feed(gate, "", 0, true, &passage.out, &passage.err);
	/* The monitor knows no such flow, so the review is ours. */
	if (passage.state == PUSHGATE_HOLDING) {
		AUTO_CLOSE int file = os_anonymous_file();

		pushgate_answer(
			gate, &(struct message){ .type = ANSWER_PUSH_FILE, .fds = { dup(file) } });
		pushgate_feed(gate, "", 0, true, &passage.out, &passage.err);
		sent_early += passage.out.len;
		lseek(file, 0, SEEK_SET);
		pushgate_answer(gate, &(struct message){ .type = ANSWER_PUSH_JUDGED });
		while (pushgate_has_more(gate))
			passage.state =
				pushgate_feed(gate, "", 0, true, &passage.out, &passage.err);
	}
	for (; *answer; answer++)
		pushgate_observe(gate, answer, 1);
	pushgate_free(gate);
	lending_end_calls(lending);
	assert_int_equal(sent_early, 0);
	return passage;
}

static enum pushgate_state push(struct lending *lending, const char *remote, const char *lines,
				const char *answer)
{
	AUTO_BUF struct buf request = { 0 };

	add_packets(&request, lines);
	struct passage passage = exchange(lending, remote, &request, MIB, answer);
	buf_release(&passage.out);
	return passage.state;
}

static const struct {
	const char *lines;
	enum pushgate_state state;
	const char *says;
} cases[] = {
	{ ".", PUSHGATE_ALLOWED, NULL },
	{ CREATE "new" USUAL "\n.\nPACK", PUSHGATE_ALLOWED, NULL },
	{ "shallow " ONE "\n" UPDATE "work" USUAL "\n" CREATE "b\n.", PUSHGATE_ALLOWED, NULL },
	{ ONE WIDE " " TWO WIDE " refs/heads/work| object-format=sha256\n.", PUSHGATE_ALLOWED,
	  NULL },
	{ CREATE "new| push-options\n.\n.", PUSHGATE_ALLOWED, NULL },
	{ UPDATE "main" USUAL "\n.\nPACK", PUSHGATE_REFUSED, "--push main" },
	{ UPDATE "theirs| report-status-v2\n.", PUSHGATE_REFUSED, "ng refs/heads/theirs projbox" },
	{ DELETE "work" USUAL "\n.", PUSHGATE_REFUSED, "--push :work" },
	{ ZERO " " ZERO " refs/heads/work" USUAL "\n.", PUSHGATE_REFUSED, ":work" },
	{ ZERO " " ONE " refs/tags/v1" USUAL "\n.", PUSHGATE_REFUSED, "refs/tags/v1" },
	{ CREATE "new" USUAL "\n" UPDATE "main\n.", PUSHGATE_REFUSED, "all or nothing" },
	{ CREATE "new" USUAL " push-options\n.\nci.skip\n.", PUSHGATE_REFUSED, "--push-option" },
	{ CREATE "new" USUAL "\tpush-options=1\n.\nx\n.", PUSHGATE_REFUSED, "--push-option" },
	{ CREATE "a\n" CREATE "b| push-options\n.\nx\n.", PUSHGATE_MALFORMED, "out of place" },
	{ "push-cert" USUAL "\n.", PUSHGATE_MALFORMED, "--no-signed" },
	{ CREATE "a\n" UPDATE "a\n.", PUSHGATE_MALFORMED, "twice" },
	{ CREATE "a/../main\n.", PUSHGATE_MALFORMED, "invalid ref" },
	{ ZERO " " ONE " HEAD\n.", PUSHGATE_MALFORMED, "invalid ref" },
	{ ZERO " " ONE WIDE " refs/heads/a\n.", PUSHGATE_MALFORMED, "no command" },
	{ "shallow " ONE "| push-options\n.", PUSHGATE_MALFORMED, "shallow" },
	{ CREATE "a", PUSHGATE_MALFORMED, "ends before" },
};

static void requests_are_judged_alike_however_they_are_cut(void **state)
{
	for (size_t i = 0; i < ARRAY_LEN(cases); i++)
		for (size_t step = 1; step < 1000; step *= 7) {
			AUTO_BUF struct buf request = { 0 };

			add_packets(&request, cases[i].lines);
			struct passage got = exchange(*state, REMOTE, &request, step, "");
			if (got.state != cases[i].state)
				fail_msg("case %zu gave %d", i, got.state);
			if (got.state == PUSHGATE_ALLOWED) {
				assert_int_equal(got.out.len, request.len);
				assert_memory_equal(got.out.data, request.data, request.len);
			} else if (got.state == PUSHGATE_REFUSED) {
				assert_contains(got.out.data, cases[i].says);
			} else {
				assert_int_equal(got.out.len, 0);
				assert_contains(got.err.text, cases[i].says);
			}
			buf_release(&got.out);
		}
}

static void a_branch_is_the_agents_only_where_the_server_confirmed_it(void **state)
{
	const char *create = CREATE "b" USUAL "\n.", *update = UPDATE "b" USUAL "\n.";

	push(*state, REMOTE, create, "");
	push(*state, REMOTE, create, "000eunpack ok\n0017ng refs/heads/b no\n0000");
	push(*state, REMOTE, create, "0019\0020014ok refs/heads/b\n0000");
	assert_int_equal(push(*state, REMOTE, update, ""), PUSHGATE_REFUSED);

	push(*state, REMOTE, create, "000d\0010014ok r0011\001efs/heads/b\n0000");
	assert_int_equal(push(*state, REMOTE, update, ""), PUSHGATE_ALLOWED);
	assert_int_equal(push(*state, ANOTHER, update, ""), PUSHGATE_REFUSED);

	lending_use_policy(*state, "[git]\npush = default, :b");
	lending_lend(*state, REMOTE, true);
	push(*state, REMOTE, DELETE "b| report-status\n.", "0014ok refs/heads/b\n0000");
	assert_int_equal(push(*state, REMOTE, update, ""), PUSHGATE_REFUSED);
}

static void a_list_of_branches_in_a_later_format_is_left_alone(void **state)
{
	struct lending *lending = *state;
	AUTO_FREE char *digest = text_digest(REMOTE);
	AUTO_FREE char *path = xasprintf("%s/branches/%s", lending->dir, digest);
	AUTO_BUF struct buf text = { 0 };
	struct error err;

	buf_adds(&text, "projbox branches 2\nrefs/heads/b\n");
	assert_int_equal(file_replace_exact(path, &text, 0600, &err), 0);
	push(lending, REMOTE, CREATE "b\n.", "0014ok refs/heads/b\n");
	assert_int_equal(push(lending, REMOTE, UPDATE "b\n.", ""), PUSHGATE_REFUSED);
	assert_contains(lending->journal.pending.data, "upgrade projbox");
	AUTO_FREE char *first = file_first_line(path);
	assert_string_equal(first, "projbox branches 2");
}

static void endless_commands_are_refused(void **state)
{
	AUTO_BUF struct buf shallow = { 0 };
	AUTO_BUF struct buf refs = { 0 };

	for (int i = 0; i < 30000; i++) {
		buf_adds(&shallow, "shallow " ONE "\n");
		buf_addf(&refs, CREATE "%d\n", i);
	}
	buf_adds(&shallow, ".");
	buf_adds(&refs, ".");
	assert_int_equal(push(*state, REMOTE, shallow.data, ""), PUSHGATE_MALFORMED);
	assert_int_equal(push(*state, REMOTE, refs.data, ""), PUSHGATE_MALFORMED);
}

static void damaged_requests_pass_whole_or_not_at_all(void **state)
{
	uint64_t seed = 5;

	for (int round = 0; round < 5000; round++) {
		AUTO_BUF struct buf request = { 0 };

		add_packets(&request, cases[1 + random_below(&seed, ARRAY_LEN(cases) - 1)].lines);
		random_mutate(&seed, &request);
		struct passage whole = exchange(*state, REMOTE, &request, MIB, "");
		struct passage cut =
			exchange(*state, REMOTE, &request, 1 + random_below(&seed, 9), "");
		assert_int_equal(whole.state, cut.state);
		assert_int_equal(whole.out.len, cut.out.len);
		if (whole.state == PUSHGATE_ALLOWED) {
			assert_memory_equal(whole.out.data, request.data, whole.out.len);
			assert_null(
				memmem(whole.out.data, whole.out.len, " refs/heads/main\0", 17));
		}
		buf_release(&whole.out);
		buf_release(&cut.out);
	}
}

static void only_a_remote_takes_a_push(void **state)
{
	const char *create = CREATE "b" USUAL "\n.";

	lending_lend(*state, "https://git.test/fetched", false);
	assert_int_equal(push(*state, REMOTE, create, ""), PUSHGATE_ALLOWED);
	assert_int_equal(push(*state, "https://git.test/fetched", create, ""), PUSHGATE_MALFORMED);
	assert_int_equal(push(*state, "https://git.test/unknown", create, ""), PUSHGATE_MALFORMED);
}

static int setup(void **state)
{
	lending_setup(state);
	lending_lend(*state, REMOTE, true);
	lending_lend(*state, ANOTHER, true);
	return 0;
}

#define PUSH_TEST(test) cmocka_unit_test_setup_teardown(test, setup, lending_teardown)

int main(void)
{
	const struct CMUnitTest tests[] = {
		PUSH_TEST(requests_are_judged_alike_however_they_are_cut),
		PUSH_TEST(a_branch_is_the_agents_only_where_the_server_confirmed_it),
		PUSH_TEST(a_list_of_branches_in_a_later_format_is_left_alone),
		PUSH_TEST(only_a_remote_takes_a_push),
		PUSH_TEST(endless_commands_are_refused),
		PUSH_TEST(damaged_requests_pass_whole_or_not_at_all),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
