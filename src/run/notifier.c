#include "run/notifier.h"

#include <string.h>

#include "base/program.h"
#include "base/text.h"
#include "report/refusals.h"
#include "run/terminal.h"

/* The rate limit: this many notifications at once, and then one in each interval. */
#define BURST 3
#define INTERVAL_MS ((uint64_t)30000)
#define TIMEOUT_MS 10000
#define MAX_REMEMBERED 1000

/* The summary and the body follow as arguments, so neither is read as a script or an option. */
static const char *const commands[][8] = {
	{ "osascript", "-e", "on run argv", "-e",
	  "display notification (item 2 of argv) with title (item 1 of argv)", "-e", "end run" },
	{ "notify-send", "--app-name=projbox", "--" },
};

void notifier_find(struct strv *command, const struct project *project)
{
	for (size_t i = 0; i < ARRAY_LEN(commands) && !command->len; i++) {
		char *path =
			program_find(commands[i][0], &project->tool_env, &project->writable.roots);

		if (!path)
			continue;
		strv_take(command, path);
		strv_add_all(command, commands[i] + 1);
	}
}

void notifier_init(struct notifier *notifier, uv_loop_t *loop, const struct project *project,
		   const struct judge *judge)
{
	*notifier = (struct notifier){
		.loop = loop, .project = project, .judge = judge, .told = json_object()
	};
	notifier_find(&notifier->command, project);
}

static bool is_hold(const json_t *event)
{
	return !strcmp(json_text(event, "event"), "hold");
}

/* The server has printed an address at which the user would find another one. */
static void note_spare_port(struct notifier *notifier, const json_t *event)
{
	int port = (int)json_int(event, "port"), spare = (int)json_int(event, "host_port");
	AUTO_FREE char *key = xasprintf("%d", port);

	if (!spare || spare == port || json_object_get(notifier->told, key))
		return;
	json_object_set_new(notifier->told, key, json_true());
	/* An agent has the whole screen. */
	if (!notifier->project->agent && !notifier->project->options->quiet)
		notice("the server on port %d inside is at http://localhost:%d, since %d is taken "
		       "outside",
		       port, spare, port);
	else if (!notifier->news &&
		 settings_is(&notifier->judge->policy->settings, KEY_NOTIFY, "yes"))
		notifier->news = json_deep_copy(event);
}

static bool is_publishing(const json_t *event)
{
	return !strcmp(json_text(event, "event"), "publish");
}

/* A host that is held again needs an answer again. The monitor logs that once for its waiters. */
void notifier_observe(struct notifier *notifier, const json_t *event)
{
	if (is_publishing(event))
		note_spare_port(notifier, event);
	if ((strcmp(json_text(event, "verdict"), "deny") != 0 && !is_hold(event)) ||
	    !*json_text(event, "host") || refusal_is_background(notifier->project->agent, event) ||
	    !settings_is(&notifier->judge->policy->settings, KEY_NOTIFY, "yes"))
		return;
	AUTO_FREE char *authority = event_authority(event);
	bool is_first = !json_object_get(notifier->told, authority);
	if (!is_first && !is_hold(event))
		return;
	if (json_object_size(notifier->told) >= MAX_REMEMBERED)
		json_object_clear(notifier->told);
	json_object_set_new(notifier->told, authority, json_true());

	notifier->others += notifier->news && is_first;
	if (notifier->news && !is_hold(event))
		return;
	json_decref(notifier->news);
	notifier->news = json_deep_copy(event);
}

/* Of what the agent chose, only the validated host is shown: never a request's path, nor a ref. */
static char *summary_of(const json_t *event, size_t others)
{
	const char *kind = json_text(event, "event");
	AUTO_FREE char *authority = event_authority(event);
	AUTO_FREE char *more = others ? xasprintf(", and %zu more", others) : xstrdup("");

	if (is_publishing(event))
		return xasprintf("The sandbox's port %d is at localhost:%d",
				 (int)json_int(event, "port"), (int)json_int(event, "host_port"));
	if (!strcmp(kind, "push") || !strcmp(kind, "request"))
		return xasprintf("projbox refused a %s to %s%s", kind, authority, more);
	return xasprintf("projbox %s %s%s", is_hold(event) ? "is holding" : "refused", authority,
			 more);
}

/* Desktops read markup in a body, and notify-send reads backslashes. */
static char *body_of(const struct notifier *notifier)
{
	const struct repo *repo = &notifier->project->repo;
	AUTO_FREE char *pattern = refusal_pattern(notifier->judge, notifier->news);
	AUTO_FREE char *pretty = path_pretty(repo->root, repo->home);
	AUTO_FREE char *place = text_escape(pretty);

	for (char *c = place; (c = strpbrk(c, "<>&\\"));)
		*c = '?';
	if (is_publishing(notifier->news))
		return xasprintf("A server in %s got a spare port, since its own is taken.", place);
	if (pattern)
		return xasprintf("To decide, open another terminal in %s and run: projbox allow",
				 place);
	return xasprintf("To see why, run in %s: projbox log --denied %s", place,
			 json_text(notifier->news, "run"));
}

/* notify-send is often installed where no desktop listens, as over ssh. */
static void on_ended(void *context, int status, const struct buf *output)
{
	struct notifier *notifier = context;

	(void)output;
	notifier->owes_bell |= status != 0;
	subprocess_free(notifier->process);
	notifier->process = NULL;
}

static void send_news(struct notifier *notifier)
{
	AUTO_STRV struct strv argv = { 0 };
	struct subprocess_options options = {
		.argv = &argv,
		.env = &notifier->project->tool_env,
		.stdio = { SUBPROCESS_NULL, SUBPROCESS_NULL, SUBPROCESS_NULL },
		.timeout_ms = TIMEOUT_MS,
		.ended = on_ended,
		.context = notifier,
	};

	if (notifier->command.len) {
		strv_add_all(&argv, strv_items(&notifier->command));
		strv_take(&argv, summary_of(notifier->news, notifier->others));
		strv_take(&argv, body_of(notifier));
		notifier->process = subprocess_start(notifier->loop, &options, IGNORE_ERROR);
	}
	notifier->owes_bell |= !notifier->process;
	notifier->others = 0;
	json_release(&notifier->news);
}

/* The user may have answered while the rate limit delayed the notification. */
static bool is_settled(const struct notifier *notifier)
{
	AUTO_FREE char *pattern = refusal_pattern(notifier->judge, notifier->news);

	return !pattern && !notifier->others &&
	       !strcmp(json_text(notifier->news, "rule"), verdict_unlisted.rule);
}

void notifier_tick(struct notifier *notifier)
{
	uint64_t now_ms = uv_now(notifier->loop);

	if (notifier->news && is_settled(notifier))
		json_release(&notifier->news);
	if (notifier->rested_ms < now_ms)
		notifier->rested_ms = now_ms;
	if (notifier->news && !notifier->process &&
	    notifier->rested_ms - now_ms <= (BURST - 1) * INTERVAL_MS) {
		notifier->rested_ms += INTERVAL_MS;
		send_news(notifier);
	}
	if (notifier->owes_bell)
		notifier->owes_bell = !terminal_ring();
}

void notifier_stop(struct notifier *notifier)
{
	subprocess_free(notifier->process);
	notifier->process = NULL;
	json_release(&notifier->news);
}
