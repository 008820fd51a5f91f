#include "support.h"

#include <stdlib.h>

#include "base/path.h"
#include "lending.h"
#include "monitor/state.h"
#include "release.h"

static void obey(struct lending *lending, struct message *message)
{
	struct inspector *inspector = &lending->inspector;

	switch (message->type) {
	case ORDER_RULE:
	case ORDER_REMOTE:
		rules_add(&lending->next_rules, message);
		break;
	case ORDER_APPLY:
		rules_release(&inspector->rules);
		inspector->rules = lending->next_rules;
		lending->next_rules = (struct rules){ 0 };
		request_rules_index(&inspector->rules.requests);
		break;
	case ORDER_GRANT:
		inspector_add_grant(inspector, message);
		break;
	case ANSWER_CREDENTIAL:
		inspector_add_credential(inspector, message);
		break;
	case ORDER_PING:
		link_send(&lending->link, &(struct message){ .type = REQUEST_PONG });
		break;
	case ANSWER_ADMITTED:
	case ANSWER_REFUSED:
	case ANSWER_SSH_ENDED:
		message_release(&lending->answer);
		lending->answer = *message;
		return;
	default:
		break;
	}
	message_release(message);
}

/* No timer runs meanwhile, so the halves take turns, as link_receive()'s one buffer requires. */
static void serve_until_ready(void *context)
{
	struct monitor *monitor = context;
	struct error ignored;

	monitor->ready = false;
	monitor_await_worker(monitor, &ignored);
	link_flush(&monitor->link);
}

static void say_ready(struct lending *lending)
{
	link_send(&lending->link, &(struct message){ .type = REQUEST_READY, TEXTS("") });
	while (lending->link.out.len && !lending->link.ended)
		link_wait(&lending->link, -1);
}

static void take_answers(struct lending *lending)
{
	struct message message;
	struct error ignored;

	if (monitor_failure(lending->monitor))
		fail_msg("%s", monitor_failure(lending->monitor));
	lending->link.watch->readable = true;
	do {
		while (link_next(&lending->link, &message, &ignored) > 0)
			obey(lending, &message);
	} while (link_receive(&lending->link));
}

void lending_settle(struct lending *lending)
{
	say_ready(lending);
	serve_until_ready(lending->monitor);
	take_answers(lending);
}

void lending_begin_calls(struct lending *lending)
{
	assert_int_equal(uv_thread_create(&lending->thread, serve_until_ready, lending->monitor),
			 0);
}

void lending_end_calls(struct lending *lending)
{
	say_ready(lending);
	uv_thread_join(&lending->thread);
	take_answers(lending);
}

const struct message *lending_ask(struct lending *lending, struct message request)
{
	request.id = 1;
	message_release(&lending->answer);
	link_send(&lending->link, &request);
	for (lending_settle(lending); !lending->answer.id; lending_settle(lending))
		uv_run(&lending->loop, UV_RUN_ONCE);
	link_send(&lending->link, &(struct message){ .type = REQUEST_END,
						     .id = request.id,
						     TEXTS("", "", "", "", "") });
	lending_settle(lending);
	return &lending->answer;
}

void lending_write(const struct lending *lending, const char *name, const char *text)
{
	AUTO_FREE char *path = path_join(lending->dir, name);
	AUTO_BUF struct buf content = { 0 };
	struct error err;

	buf_adds(&content, text);
	assert_int_equal(file_replace_exact(path, &content, 0600, &err), 0);
}

/* Unlike a run's, the policy here changes in place. */
static void send_rules(struct lending *lending)
{
	lending->monitor->sent_policy = NULL;
	monitor_recheck(lending->monitor);
	lending_settle(lending);
}

void lending_use_policy(struct lending *lending, const char *text)
{
	policy_release(&lending->policy);
	lending->judge.policy = lending->policy = policy_from_text(text);
	send_rules(lending);
}

void lending_lend(struct lending *lending, const char *url, bool may_push)
{
	struct lent *lent = ARRAY_PUSH(lending->policy->lent, lending->policy->lent_count);
	struct error err;

	assert_true(remote_parse(&lent->url, url));
	assert_int_equal(target_set(&lent->target, lent->url.host, strlen(lent->url.host),
				    lent->url.port, &err),
			 0);
	lent->name = url_redact(url);
	lent->source = xstrdup("test");
	lent->may_push = may_push;
	send_rules(lending);
}

static void ignore(void *context)
{
	(void)context;
}

static void start_halves(struct lending *lending)
{
	static const char *const proxies[] = { "https_proxy", "HTTPS_PROXY", "http_proxy",
					       "HTTP_PROXY",  "all_proxy",   "ALL_PROXY" };
	struct monitor_config config = { .loop = &lending->loop,
					 .project = &lending->project,
					 .judge = &lending->judge,
					 .journal = &lending->journal,
					 .shared_dir = lending->dir };
	struct error err;
	int ends[2];

	for (size_t i = 0; i < ARRAY_LEN(proxies); i++)
		unsetenv(proxies[i]);
	assert_int_equal(uv_loop_init(&lending->loop), 0);
	assert_int_equal(uv_socketpair(SOCK_STREAM, 0, ends, UV_NONBLOCK_PIPE, UV_NONBLOCK_PIPE),
			 0);
	lending->monitor = monitor_new(&config, &err);
	assert_non_null(lending->monitor);
	assert_int_equal(monitor_start(lending->monitor, ends[0], &err), 0);

	lending->link.watch = watch_new(lending->monitor->poller, ends[1], ignore, NULL);
	assert_non_null(lending->link.watch);
	inspector_init(&lending->inspector, &lending->link);
	lending_settle(lending);
}

int lending_setup(void **state)
{
	struct lending *lending = *state = xcalloc(1, sizeof(*lending));
	AUTO_FREE char *pattern =
		path_join(env_value("TMPDIR") ? env_value("TMPDIR") : "/tmp", "lending.XXXXXX");
	struct project *project = &lending->project;
	struct error err;

	assert_non_null(mkdtemp(pattern));
	project->repo.root = project->repo.cwd = project->repo.home = project->state.root =
		project->state.dir = lending->dir = path_real(pattern);
	project->repo.common_dir = project->state.common_dir = lending->dir;
	project->repo.branch = "refs/heads/work";
	AUTO_FREE char *logs = path_join(lending->dir, "logs");
	assert_int_equal(journal_open(&lending->journal, logs, "test", &err), 0);
	lending->judge.policy = lending->policy = policy_from_text("");
	start_halves(lending);
	return 0;
}

int lending_teardown(void **state)
{
	struct lending *lending = *state;
	struct error err;

	message_release(&lending->answer);
	inspector_release(&lending->inspector);
	link_close(&lending->link);
	monitor_stop(lending->monitor);
	monitor_release(lending->monitor);
	assert_int_equal(uv_loop_close(&lending->loop), 0);
	journal_close(&lending->journal);
	int result = file_remove_exact(lending->dir, &err);
	policy_release(&lending->policy);
	free(lending->dir);
	free(lending);
	return result;
}
