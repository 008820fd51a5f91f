#include "support.h"

#include "sandbox/denials.h"

#define LINE(message)                                                                              \
	"{\"eventMessage\":\"" message "\",\"timestamp\":\"2025-03-01 09:30:00.123456-0800\"}"
#define WRITE LINE("Sandbox: my (tool)(42) deny(1) file-write-create /a b\\nprojbox:ab12")

static void a_report_is_read_into_its_parts(void **state)
{
	AUTO_DENIAL struct seatbelt_denial denial = { 0 };

	(void)state;
	assert_true(denial_parse(&denial, WRITE, "ab12"));
	assert_string_equal(denial.process, "my (tool)");
	assert_int_equal(denial.pid, 42);
	assert_string_equal(denial.operation, "file-write-create");
	assert_string_equal(denial.target, "/a b");
	assert_int_equal(denial.count, 1);
	assert_int_equal(denial.time_ms, 1740850200123);
}

static void folded_reports_are_counted(void **state)
{
	AUTO_DENIAL struct seatbelt_denial denial = { 0 };

	(void)state;
	assert_true(denial_parse(
		&denial,
		LINE("3 duplicate reports for Sandbox: open(7) deny(1) lsopen\\nprojbox:ab12"),
		NULL));
	assert_int_equal(denial.count, 3);
	assert_string_equal(denial.target, "");
}

static void other_lines_are_passed_over(void **state)
{
	static const char *const lines[] = {
		"",
		"Filtering the log data",
		"{\"count\":3,\"finished\":1}",
		LINE("Sandbox: a(1) deny(1) file-read-data /x\\nprojbox:ffff"),
		LINE("Sandbox: a(1) deny(1) file-read-data /projbox:ab12"),
		LINE("Sandbox: a(1) deny(1) mach-lookup com.apple.diagnosticd\\nprojbox:ab12"),
		LINE("Sandbox: projbox(1) deny(1) process-info-pidinfo others\\nprojbox:ab12"),
		LINE("Sandbox: a deny\\nprojbox:ab12"),
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_LEN(lines); i++) {
		AUTO_DENIAL struct seatbelt_denial denial = { 0 };

		if (denial_parse(&denial, lines[i], "ab12"))
			fail_msg("took %s", lines[i]);
	}
}

static void a_damaged_line_is_read_whole_or_not_at_all(void **state)
{
	uint64_t seed = 3;

	(void)state;
	for (int round = 0; round < 5000; round++) {
		AUTO_DENIAL struct seatbelt_denial denial = { 0 };
		AUTO_BUF struct buf line = { 0 };

		buf_adds(&line, WRITE);
		random_mutate(&seed, &line);
		if (denial_parse(&denial, buf_str(&line), "ab12"))
			assert_true(denial.process && *denial.operation && denial.count > 0);
	}
}

static void only_a_hexadecimal_id_reaches_the_predicate(void **state)
{
	AUTO_STRV struct strv show = { 0 }, stream = { 0 };

	(void)state;
	denials_show_command(&show, "ab12", 86400);
	AUTO_FREE char *shown = strv_join(&show, " ");
	assert_contains(shown, "CONTAINS \"projbox:ab12\" --start 1970-01-02 00:00:00+0000");
	denials_stream_command(&stream, "\" OR TRUEPREDICATE");
	assert_contains(stream.items[stream.len - 1], "CONTAINS \"projbox:\"");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_report_is_read_into_its_parts),
		cmocka_unit_test(folded_reports_are_counted),
		cmocka_unit_test(other_lines_are_passed_over),
		cmocka_unit_test(a_damaged_line_is_read_whole_or_not_at_all),
		cmocka_unit_test(only_a_hexadecimal_id_reaches_the_predicate),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
