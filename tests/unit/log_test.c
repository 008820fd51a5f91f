#include "support.h"

#include <stdlib.h>

#include "base/text.h"
#include "cli/log/view.h"
#include "report/denials.h"

#define DENIAL                                                                                     \
	"{\"time\":\"2030-01-02T03:04:05.000Z\",\"run\":\"a\",\"event\":\"request\",\"host\":"     \
	"\"one.test\",\"port\":443,\"verdict\":\"deny\",\"method\":\"GET\",\"sent\":1e300,"        \
	"\"path\":\"/\\u001b[2J\\u009b\\u202e\",\"rule\":\"\\r\",\"remedy\":\"\\u0007\"}"

struct screen {
	struct log_view view;
	char *text;
	size_t len;
};

static void screen_open(struct screen *screen)
{
	screen->view.out = open_memstream(&screen->text, &screen->len);
}

static const char *screen_text(struct screen *screen)
{
	fflush(screen->view.out);
	return screen->text;
}

static void screen_release(struct screen *screen)
{
	log_view_flush(&screen->view);
	json_decref(screen->view.labels);
	free(screen->view.heading);
	fclose(screen->view.out);
	free(screen->text);
}

static void add(struct screen *screen, const char *line)
{
	AUTO_JSON json_t *event = json_loads(line, 0, NULL);

	log_view_add(&screen->view, event);
}

static void following_shows_the_first_at_once_and_counts_the_repeats(void **state)
{
	AUTO(screen_release) struct screen screen = { 0 };

	(void)state;
	screen_open(&screen);
	add(&screen, DENIAL);
	log_view_show_new(&screen.view);
	assert_contains(screen_text(&screen), "one.test:443");
	size_t shown = screen.len;
	for (int i = 0; i < 4; i++) {
		add(&screen, DENIAL);
		log_view_show_new(&screen.view);
	}
	assert_int_equal(strlen(screen_text(&screen)), shown);
	log_view_flush(&screen.view);
	assert_contains(screen_text(&screen) + shown, "4 times");
}

static void no_line_of_a_log_can_steer_the_terminal(void **state)
{
	AUTO(screen_release) struct screen screen = { 0 };
	uint64_t seed = 4;

	(void)state;
	screen_open(&screen);
	for (int round = 0; round < 5000; round++) {
		AUTO_BUF struct buf line = { 0 };

		buf_adds(&line, DENIAL);
		random_mutate(&seed, &line);
		add(&screen, buf_str(&line));
	}
	log_view_flush(&screen.view);
	AUTO_FREE char *flat = text_replace(screen_text(&screen), "\n", " ");
	AUTO_FREE char *escaped = text_escape(flat);
	assert_contains(flat, "\\x1b[2J");
	assert_true(!strcmp(flat, escaped));
}

static void a_seatbelt_denial_becomes_an_event_of_its_own_run(void **state)
{
	const char *line =
		"{\"timestamp\":\"2030-01-02 04:04:05.678000+0100\",\"eventMessage\":"
		"\"Sandbox: touch(42) deny(1) file-write-create /etc/x\\nprojbox:bb22\"}";
	AUTO(screen_release) struct screen screen = { 0 };
	AUTO_STRV struct strv logs = { 0 };

	(void)state;
	screen_open(&screen);
	strv_add(&logs, "/state/my-repo/logs/2030-01-02T030400.000Z-aa11.jsonl");
	assert_null(log_seatbelt_event(line, &logs));
	strv_add(&logs, "/state/my-repo/logs/2030-01-02T030401.000Z-bb22.jsonl");
	AUTO_JSON json_t *event = log_seatbelt_event(line, &logs);
	assert_string_equal(json_text(event, "run"), "bb22");
	assert_string_equal(json_text(event, "time"), "2030-01-02T03:04:05.678Z");
	log_view_add(&screen.view, event);
	log_view_flush(&screen.view);
	assert_contains(screen_text(&screen), "deny   seatbelt  file-write-create /etc/x");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(following_shows_the_first_at_once_and_counts_the_repeats),
		cmocka_unit_test(no_line_of_a_log_can_steer_the_terminal),
		cmocka_unit_test(a_seatbelt_denial_becomes_an_event_of_its_own_run),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
