/* The flags over minutes and hours. */

#include "flags_world.h"

#include "base/path.h"

#define RULES "{'projbox-policy':{'version':7,'value':{'allow':['a.test'],'deny':['local.test']}}}"
#define NO_RULES "{'projbox-policy':{'version':8,'value':{}}}"
#define OLDER "{'projbox-policy':{'version':6,'value':{}}}"
#define HOST_IS(value) "{'hosts':{'value':" value ",'reason':{'kind':'TARGET_MATCH'}}}"

static void put_rules(void)
{
	stream("event: put\ndata: " RULES "\n\n");
}

static enum reason verdict(const char *host)
{
	struct target target = target_from_text(host);

	return decide_host(&world.judge, &target).reason;
}

static void assert_status(const char *status)
{
	AUTO_JSON json_t *description = flags_describe(world.flags);

	assert_string_equal(json_text(description, "status"), status);
}

static void on_changed(void *context)
{
	(void)context;
	world.changes++;
}

static void start(const char *settings)
{
	AUTO_FREE char *text = xasprintf("[network]\nallow = local.test, kept.test, *.wild.test\n"
					 "[launchdarkly]\nclient_id = id\n%s",
					 settings);
	char dir[] = "/tmp/projbox-flags.XXXXXX";
	struct error err;

	memset(&world, 0, sizeof(world));
	assert_non_null(mkdtemp(dir));
	uv_loop_init(&world.loop);
	world.project.repo = (struct repo){ .cwd = "/repo", .common_dir = "/repo/.git" };
	world.project.state.dir = path_real(dir);
	assert_int_equal(journal_open(&world.journal, world.project.state.dir, "run", &err), 0);
	world.judge.policy = policy_from_text(text);
	world.flags =
		flags_start(&(struct flags_config){ &world.loop, &world.project, &world.journal,
						    &world.judge, on_changed, NULL },
			    &err);
	assert_non_null(world.flags);
	pass(0);
}

static int stop(void **state)
{
	struct error err;

	(void)state;
	flags_stop(world.flags);
	assert_null(pending(""));
	assert_true(!world.judge.flag_rules && !world.judge.ask);
	policy_release(&(struct policy *){ (struct policy *)world.judge.policy });
	journal_close(&world.journal);
	uv_loop_close(&world.loop);
	AUTO_FREE char *dir = world.project.state.dir;
	return file_remove_exact(dir, &err);
}

static void lose_contact(void)
{
	answer(STREAM, 0, "");
	pass(2 * SECOND_MS);
	answer(STREAM, 500, "");
	answer(POLL, 500, "");
}

static void allows_last_ten_minutes_without_contact_and_denies_for_ever(void **state)
{
	(void)state;
	start("");
	put_rules();
	for (int beat = 0; beat < 10; beat++) {
		pass(3 * MINUTE_MS);
		stream(":\n");
	}
	lose_contact();
	pass(9 * MINUTE_MS);
	assert_status("offline");
	assert_int_equal(verdict("a.test"), REASON_ALLOWED);
	int changes = world.changes;
	pass(MINUTE_MS);
	assert_status("expired");
	assert_int_equal(world.changes, changes + 1);
	assert_int_equal(verdict("a.test"), REASON_UNLISTED);
	pass(1000 * MINUTE_MS);
	assert_int_equal(verdict("local.test"), REASON_DENIED);
	assert_int_equal(verdict("kept.test"), REASON_ALLOWED);
	put_rules();
	assert_int_equal(verdict("a.test"), REASON_ALLOWED);
}

static void required_stops_traffic_before_the_data_and_after_ten_minutes_without(void **state)
{
	(void)state;
	start("required = yes\n");
	assert_int_equal(verdict("kept.test"), REASON_KILLED);
	put_rules();
	lose_contact();
	pass(9 * MINUTE_MS);
	assert_int_equal(verdict("kept.test"), REASON_ALLOWED);
	pass(MINUTE_MS);
	assert_int_equal(verdict("kept.test"), REASON_KILLED);
	answer(POLL, 200, RULES);
	assert_int_equal(verdict("kept.test"), REASON_ALLOWED);
}

static void polls_come_every_thirty_seconds_until_the_stream_is_live(void **state)
{
	(void)state;
	start("");
	answer(STREAM, 403, "");
	for (int poll = 0; poll < 30; poll++) {
		answer(POLL, 200, NO_RULES);
		pass(30 * SECOND_MS - 1);
		assert_null(pending(POLL));
		pass(1);
	}
	assert_status("ok");
	put_rules();
	assert_null(pending(POLL));
	pass(5 * MINUTE_MS);
	assert_null(pending(POLL));
}

static void an_unknown_id_is_tried_again_only_after_minutes(void **state)
{
	(void)state;
	start("");
	answer(POLL, 404, "");
	assert_status("waiting");
	answer(STREAM, 404, "");
	assert_contains(flags_problem(world.flags), "check client_id and region");
	pass(149 * SECOND_MS);
	assert_true(!pending(POLL) && !pending(STREAM));
	pass(151 * SECOND_MS);
	assert_true(pending(POLL) && pending(STREAM));
}

static void no_ping_is_lost_to_a_poll_that_is_under_way_or_fails(void **state)
{
	(void)state;
	start("");
	for (int ping = 0; ping < 5; ping++)
		stream("event: ping\ndata:\n\n");
	answer(POLL, 200, NO_RULES);
	pass(SECOND_MS - 1);
	assert_null(pending(POLL));
	pass(1);
	answer(POLL, 500, "");
	assert_status("offline");
	pass(SECOND_MS);
	answer(POLL, 200, RULES);
	assert_int_equal(verdict("local.test"), REASON_DENIED);
	pass(MINUTE_MS);
	assert_null(pending(POLL));
}

static void heartbeats_are_no_contact_while_a_change_cannot_be_fetched(void **state)
{
	(void)state;
	start("");
	answer(POLL, 200, RULES);
	stream("event: ping\ndata:\n\n");
	for (int minute = 0; minute < 10; minute++) {
		pass(MINUTE_MS);
		answer(POLL, 500, "");
		stream(":\n");
	}
	assert_status("expired");
}

static void a_slow_poll_cannot_undo_a_patch(void **state)
{
	(void)state;
	start("");
	stream("event: patch\ndata: "
	       "{'key':'projbox-policy','version':9,'value':{'kill':true}}\n\n");
	assert_null(pending(POLL));
	assert_int_equal(verdict("kept.test"), REASON_KILLED);
}

static void analytics_retry_once_with_the_same_id_and_the_rest_goes_at_exit(void **state)
{
	(void)state;
	start("");
	put_rules();
	pass(0);
	AUTO_FREE char *id = xstrdup(expect(EVENTS)->last_header);
	answer(EVENTS, 503, "");
	stream("event: put\ndata: " NO_RULES "\n\n");
	pass(SECOND_MS);
	assert_string_equal(expect(EVENTS)->last_header, id);
	answer(EVENTS, 503, "");
	pass(30 * SECOND_MS - 1);
	assert_null(pending(EVENTS));
	pass(1);
	assert_string_not_equal(expect(EVENTS)->last_header, id);
	assert_contains(expect(EVENTS)->body, "\"version\":8,\"count\":1");
	answer(EVENTS, 202, "");
	put_rules();
	flags_stop(world.flags);
	world.flags = NULL;
	assert_int_equal(world.sent_at_exit, 1);
}

static void analytics_end_when_they_are_refused(void **state)
{
	(void)state;
	start("");
	put_rules();
	pass(0);
	answer(EVENTS, 403, "");
	stream("event: put\ndata: " NO_RULES "\n\n");
	pass(5 * MINUTE_MS);
	assert_null(pending(EVENTS));
}

static void start_with_host_flag(void)
{
	start("host_flag = hosts\nevents = no\n");
	stream("event: put\ndata: {}\n\n");
	assert_status("unused");
}

static void an_opinion_lasts_a_minute_and_a_request_waits_two_seconds(void **state)
{
	(void)state;
	start_with_host_flag();
	assert_int_equal(verdict("b.test"), REASON_PENDING);
	answer(POLL, 200, HOST_IS("true"));
	pass(MINUTE_MS - 1);
	assert_int_equal(verdict("b.test"), REASON_ALLOWED);
	pass(1);
	assert_int_equal(verdict("b.test"), REASON_PENDING);
	answer(POLL, 200, HOST_IS("false"));
	assert_int_equal(verdict("b.test"), REASON_DENIED);

	assert_int_equal(verdict("kept.test"), REASON_PENDING);
	int changes = world.changes;
	pass(2 * SECOND_MS);
	assert_int_equal(verdict("kept.test"), REASON_ALLOWED);
	answer(POLL, 200, HOST_IS("false"));
	assert_int_equal(verdict("kept.test"), REASON_DENIED);
	assert_int_equal(world.changes, changes + 2);
}

static void an_old_allow_does_not_outlast_the_wait_for_its_renewal(void **state)
{
	(void)state;
	start_with_host_flag();
	assert_int_equal(verdict("b.test"), REASON_PENDING);
	answer(POLL, 200, HOST_IS("true"));
	pass(MINUTE_MS);
	assert_int_equal(verdict("b.test"), REASON_PENDING);
	pass(2 * SECOND_MS);
	assert_int_equal(verdict("b.test"), REASON_UNLISTED);
	answer(POLL, 200, HOST_IS("true"));
	assert_int_equal(verdict("b.test"), REASON_ALLOWED);
}

static void a_lagging_poll_does_not_lift_saved_denies_and_the_stream_does(void **state)
{
	struct error err;

	(void)state;
	start("events = no\n");
	put_rules();
	flags_stop(world.flags);
	world.flags =
		flags_start(&(struct flags_config){ &world.loop, &world.project, &world.journal,
						    &world.judge, on_changed, NULL },
			    &err);
	pass(0);
	answer(POLL, 200, OLDER);
	assert_int_equal(verdict("local.test"), REASON_DENIED);
	stream("event: put\ndata: " OLDER "\n\n");
	assert_int_equal(verdict("local.test"), REASON_ALLOWED);
}

static void a_change_during_a_look_up_repeats_it(void **state)
{
	(void)state;
	start_with_host_flag();
	assert_int_equal(verdict("b.test"), REASON_PENDING);
	stream("event: patch\ndata: {'key':'hosts','version':9,'value':false}\n\n");
	answer(POLL, 200, HOST_IS("true"));
	answer(POLL, 200, HOST_IS("false"));
	assert_int_equal(verdict("b.test"), REASON_DENIED);
}

static void using_up_the_look_ups_opens_nothing(void **state)
{
	(void)state;
	start_with_host_flag();
	for (int i = 0; i < HOST_FLAG_MAX_HOSTS; i++) {
		AUTO_FREE char *host = xasprintf("h%d.test", i);

		assert_int_equal(verdict(host), REASON_PENDING);
		answer(POLL, 200, "{}");
	}
	assert_int_equal(verdict("more.test"), REASON_UNLISTED);
	assert_int_equal(verdict("a.wild.test"), REASON_DENIED);
	assert_null(pending(POLL));
	assert_int_equal(verdict("kept.test"), REASON_PENDING);
}

#define TEST(name) cmocka_unit_test_teardown(name, stop)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(allows_last_ten_minutes_without_contact_and_denies_for_ever),
		TEST(required_stops_traffic_before_the_data_and_after_ten_minutes_without),
		TEST(polls_come_every_thirty_seconds_until_the_stream_is_live),
		TEST(an_unknown_id_is_tried_again_only_after_minutes),
		TEST(no_ping_is_lost_to_a_poll_that_is_under_way_or_fails),
		TEST(heartbeats_are_no_contact_while_a_change_cannot_be_fetched),
		TEST(a_slow_poll_cannot_undo_a_patch),
		TEST(analytics_retry_once_with_the_same_id_and_the_rest_goes_at_exit),
		TEST(analytics_end_when_they_are_refused),
		TEST(an_opinion_lasts_a_minute_and_a_request_waits_two_seconds),
		TEST(an_old_allow_does_not_outlast_the_wait_for_its_renewal),
		TEST(a_lagging_poll_does_not_lift_saved_denies_and_the_stream_does),
		TEST(a_change_during_a_look_up_repeats_it),
		TEST(using_up_the_look_ups_opens_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
