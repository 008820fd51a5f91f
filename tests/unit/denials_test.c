#include "support.h"

#include "report/denials.h"

#define LINE(message)                                                                              \
	"{\"eventMessage\":\"" message "\",\"timestamp\":\"2025-03-01 09:30:00.123456-0800\"}"
#define WRITE LINE("Sandbox: my (tool)(42) deny(1) file-write-create /a b\\nprojbox:ab12")

static const struct strv logs = { (char *[]){ "/logs/1970-01-02T000000.000Z-ab12.jsonl", NULL },
				  1 };

static void a_report_is_read_into_its_parts(void **state)
{
	AUTO_JSON json_t *event = log_seatbelt_event(WRITE, &logs);

	(void)state;
	assert_string_equal(json_text(event, "process"), "my (tool)");
	assert_string_equal(json_text(event, "operation"), "file-write-create");
	assert_string_equal(json_text(event, "path"), "/a b");
	assert_int_equal(json_int(event, "count"), 1);
	assert_string_equal(json_text(event, "time"), "2025-03-01T17:30:00.123Z");
}

static void folded_reports_are_counted(void **state)
{
	AUTO_JSON json_t *event = log_seatbelt_event(
		LINE("3 duplicate reports for Sandbox: open(7) deny(1) lsopen\\nprojbox:ab12"),
		&logs);

	(void)state;
	assert_int_equal(json_int(event, "count"), 3);
	assert_string_equal(json_text(event, "path"), "");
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
	for (size_t i = 0; i < ARRAY_LEN(lines); i++)
		if (log_seatbelt_event(lines[i], &logs))
			fail_msg("took %s", lines[i]);
}

static void a_damaged_line_is_read_whole_or_not_at_all(void **state)
{
	uint64_t seed = 3;

	(void)state;
	for (int round = 0; round < 5000; round++) {
		AUTO_BUF struct buf line = { 0 };

		buf_adds(&line, WRITE);
		random_mutate(&seed, &line);
		AUTO_JSON json_t *event = log_seatbelt_event(buf_str(&line), &logs);
		if (event)
			assert_true(json_object_get(event, "process") &&
				    *json_text(event, "operation") && json_int(event, "count") > 0);
	}
}

static void no_id_reaches_the_predicate(void **state)
{
	AUTO_STRV struct strv show = { 0 }, stream = { 0 };

	(void)state;
	log_seatbelt_command(&show, logs.items[0]);
	AUTO_FREE char *shown = strv_join(&show, " ");
	assert_contains(shown, "CONTAINS \"projbox:\" --start 1970-01-02 00:00:00+0000");
	log_seatbelt_command(&stream, NULL);
	assert_contains(stream.items[stream.len - 1], "CONTAINS \"projbox:\"");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_report_is_read_into_its_parts),
		cmocka_unit_test(folded_reports_are_counted),
		cmocka_unit_test(other_lines_are_passed_over),
		cmocka_unit_test(a_damaged_line_is_read_whole_or_not_at_all),
		cmocka_unit_test(no_id_reaches_the_predicate),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
