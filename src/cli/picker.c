#include <stdio.h>
#include <string.h>
#include <termios.h>
#include <time.h>
#include <unistd.h>

#include "base/path.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/log/reader.h"
#include "run/status.h"

#define MAX_REFUSED 20
#define LATELY_SECONDS 3600

struct choices {
	struct strv patterns, notes;
};

static void add_choice(struct choices *choices, const char *pattern, const char *note)
{
	if (strv_add_new(&choices->patterns, pattern))
		strv_add(&choices->notes, note);
}

static void add_held(struct choices *choices, const json_t *run)
{
	AUTO_FREE char *note = xasprintf("held now, for %s in %s", json_text(run, "command"),
					 path_base(json_text(run, "worktree")));
	struct target target;

	JSON_EACH(held, json_object_get(run, "held")) {
		if (!event_target(&target, held))
			continue;
		AUTO_FREE char *pattern = target_as_pattern(&target);
		add_choice(choices, pattern, note);
	}
}

/* Appends "TIME NUMBER\tPATTERN\tNOTE", which sorts by age, for each refusal that `allow` lifts. */
static void read_refusals(struct strv *refusals, const char *log, const struct project *project,
			  const struct policy *policy)
{
	AUTO(log_reader_release) struct log_reader reader = { .fd = -1 };
	AUTO_STRV struct strv lines = { 0 };
	const struct preset *agent = NULL;

	log_read(&reader, log, &lines, IGNORE_ERROR);
	STRV_EACH(line, &lines) {
		/* Most of a long log is allowed traffic, which need not be parsed. */
		if (strstr(line, "\"verdict\":\"allow\""))
			continue;
		AUTO_JSON json_t *event = json_loads(line, 0, NULL);
		if (!strcmp(json_text(event, "event"), "start"))
			agent = presets_named(&project->presets, "agent", json_text(event, "agent"),
					      IGNORE_ERROR);
		AUTO_FREE char *pattern =
			refusal_pattern(&(struct judge){ .policy = policy }, event);
		if (!pattern || strcmp(json_text(event, "verdict"), "deny") != 0)
			continue;
		AUTO_FREE char *note =
			agent && refusal_is_background(agent, event)
				? xasprintf("refused; %s works without it", agent->name)
				: xasprintf("refused (%s)", json_text(event, "rule"));
		strv_take(refusals, xasprintf("%s %09zu\t%s\t%s", json_text(event, "time"),
					      refusals->len, pattern, note));
	}
}

/* What is held comes first. "Lately" covers the live runs, the latest, and any of the last hour. */
static void gather(struct choices *choices, const struct project *project,
		   const struct policy *policy)
{
	AUTO_STRV struct strv logs = { 0 }, live = { 0 }, refusals = { 0 };
	AUTO_JSON json_t *runs = json_array();
	struct stat st;

	status_list(runs, project->state.dir);
	JSON_EACH(run, runs)
		add_held(choices, run);
	state_list_live(&live, project->state.dir);
	log_list(&logs, &project->state);
	STRV_EACH(log, &logs)
		if (log == logs.items[logs.len - 1] || log_is_of_any(log, &live) ||
		    (stat(log, &st) == 0 && time(NULL) - st.st_mtime < LATELY_SECONDS))
			read_refusals(&refusals, log, project, policy);
	strv_sort(&refusals);

	size_t most = choices->patterns.len + MAX_REFUSED;
	for (size_t i = refusals.len; i-- > 0 && choices->patterns.len < most;) {
		char *note = strchr(refusals.items[i], '\t') + 1, *pattern = strsep(&note, "\t");

		add_choice(choices, pattern, note);
	}
}

/* "1 3" allows, and "d2" denies. Either all of the answer is understood, or none. */
static int parse_answer(struct strv *allow, struct strv *deny, const char *answer,
			const struct strv *patterns, struct error *err)
{
	AUTO_STRV struct strv words = { 0 };

	strv_split(&words, answer, ", \t\n");
	STRV_EACH(word, &words) {
		bool denies = *word == 'd';
		long long number = text_number(word + denies, (long long)patterns->len);

		if (number < 1)
			return error_set(err, "'%.40s' is not one of the numbers", word);
		const char *pattern = patterns->items[number - 1];
		if (strv_has(denies ? allow : deny, pattern))
			return error_set(err, "%lld cannot be both allowed and denied", number);
		strv_add_new(denies ? deny : allow, pattern);
	}
	return 0;
}

static void ask(struct strv *allow, struct strv *deny, const struct choices *choices)
{
	char answer[1024];
	struct error err;

	for (size_t i = 0; i < choices->patterns.len; i++)
		notice("%3zu  %-32s  %s", i + 1, choices->patterns.items[i],
		       choices->notes.items[i]);
	for (;;) {
		/* What was typed before the list appeared is no answer to it. */
		tcflush(STDIN_FILENO, TCIFLUSH);
		fputs("projbox: allow which? (as in 1 3; d2 denies; Enter for none) ", stderr);
		if (!fgets(answer, sizeof(answer), stdin)) {
			fputc('\n', stderr);
			return;
		}
		if (parse_answer(allow, deny, answer, &choices->patterns, &err) == 0)
			return;
		notice("%s", err.text);
		strv_release(allow);
		strv_release(deny);
	}
}

int picker_run(struct options *options, struct error *err)
{
	struct project project = { 0 };
	AUTO_POLICY struct policy *policy = NULL;
	AUTO_STRV struct strv allow = { 0 }, deny = { 0 };
	struct choices choices = { 0 };

	/* As in a run, a file that the agent has broken must not keep the user from answering. */
	if (project_open(&project, options, err) < 0 ||
	    !(policy = policy_reload(&project, &(struct policy){ 0 }, err)))
		return -1;
	gather(&choices, &project, policy);
	if (!choices.patterns.len) {
		notice("nothing is held, and no unlisted host was refused lately in this "
		       "repository");
		notice("hint: name a host, as in: projbox allow example.com; or see: projbox log "
		       "--denied");
		return 0;
	}
	ask(&allow, &deny, &choices);
	if (!allow.len && !deny.len)
		notice("nothing was changed");

	struct invocation call = { "allow", options, .words = deny.items, .all_literal = true };
	int status = deny.len ? command_deny(&call, err) : 0;
	call.words = allow.items;
	return !status && allow.len ? command_allow(&call, err) : status;
}
