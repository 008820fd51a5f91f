#include <stdio.h>
#include <string.h>
#include <termios.h>
#include <time.h>
#include <unistd.h>

#include "base/path.h"
#include "base/text.h"
#include "cli/log/reader.h"
#include "cli/rules.h"
#include "run/status.h"

#define MAX_REFUSED 20
#define LATELY_SECONDS 3600

struct picker {
	const struct project *project;
	struct judge judge;
	const struct preset *agent; /* of the log that is being read */
	json_t *held, *refused;	    /* choices, each a `pattern` and a `note`; the newest first */
};

/* The index of the choice, or the list's size. */
static size_t find_choice(const json_t *choices, const char *pattern)
{
	size_t i = 0;

	while (i < json_array_size(choices) &&
	       strcmp(json_text(json_array_get(choices, i), "pattern"), pattern) != 0)
		i++;
	return i;
}

static void add_held(struct picker *picker, const json_t *run)
{
	JSON_EACH(held, json_object_get(run, "held")) {
		struct target target;

		if (!event_target(&target, held))
			continue;
		AUTO_FREE char *pattern = target_as_pattern(&target);
		AUTO_FREE char *note =
			xasprintf("held now, for %s in %s", json_text(run, "command"),
				  path_base(json_text(run, "worktree")));
		if (find_choice(picker->held, pattern) == json_array_size(picker->held))
			json_array_append_new(picker->held, json_pack("{ss ss}", "pattern", pattern,
								      "note", note));
	}
}

/* The log's times sort as text. */
static void add_refused(struct picker *picker, const json_t *event)
{
	AUTO_FREE char *pattern = refusal_pattern(&picker->judge, event);
	const char *time = json_text(event, "time");
	json_t *list = picker->refused;

	if (!pattern || find_choice(picker->held, pattern) < json_array_size(picker->held))
		return;
	size_t at = 0, before = find_choice(list, pattern);
	while (at < json_array_size(list) &&
	       strcmp(json_text(json_array_get(list, at), "time"), time) > 0)
		at++;
	if (before < at)
		return;

	AUTO_FREE char *note =
		refusal_is_background(picker->agent, event)
			? xasprintf("refused; %s works without it", picker->agent->name)
			: xasprintf("refused (%s)", json_text(event, "rule"));
	json_array_remove(list, before);
	json_array_insert_new(
		list, at, json_pack("{ss ss ss}", "pattern", pattern, "note", note, "time", time));
	json_array_remove(list, MAX_REFUSED);
}

static void on_log_line(void *context, const char *line, size_t len)
{
	struct picker *picker = context;

	/* Most of a long log is allowed traffic, which need not be parsed. */
	if (strstr(line, "\"verdict\":\"allow\""))
		return;
	AUTO_JSON json_t *event = json_loadb(line, len, 0, NULL);
	if (!strcmp(json_text(event, "event"), "start"))
		picker->agent = presets_named(&picker->project->presets, "agent",
					      json_text(event, "agent"), IGNORE_ERROR);
	if (!strcmp(json_text(event, "verdict"), "deny"))
		add_refused(picker, event);
}

/* "Lately" covers the live runs, the latest run, and any other of the last hour. */
static void gather(struct picker *picker)
{
	const char *state_dir = picker->project->state.dir;
	AUTO_FREE char *dir = path_join(state_dir, "logs");
	AUTO_JSON json_t *runs = json_array();
	AUTO_STRV struct strv logs = { 0 };
	AUTO_STRV struct strv live = { 0 };
	struct stat st;

	status_list(runs, state_dir);
	JSON_EACH(run, runs)
		add_held(picker, run);
	state_list_live(&live, state_dir);
	log_list(&logs, dir);
	for (size_t i = 0; i < logs.len; i++) {
		AUTO(log_lines_release) struct log_lines lines = { .fd = -1 };
		const char *log = logs.items[i];

		picker->agent = NULL;
		if (i + 1 == logs.len || log_is_of_any(log, &live) ||
		    (stat(log, &st) == 0 && time(NULL) - st.st_mtime < LATELY_SECONDS))
			log_read(&lines, log, on_log_line, picker);
	}
}

/* "1 3" allows, and "d2" denies. Either all of the answer is understood, or none. */
static int parse_answer(struct strv *allow, struct strv *deny, const char *answer,
			const json_t *choices, struct error *err)
{
	AUTO_STRV struct strv words = { 0 };

	strv_split(&words, answer, ", \t\n");
	STRV_EACH(word, &words) {
		bool denies = *word == 'd';
		long long number = text_number(word + denies, (long long)json_array_size(choices));

		if (number < 1)
			return error_set(err, "'%.40s' is not one of the numbers", word);
		const char *pattern =
			json_text(json_array_get(choices, (size_t)number - 1), "pattern");
		if (strv_has(denies ? allow : deny, pattern))
			return error_set(err, "%lld cannot be both allowed and denied", number);
		strv_add_new(denies ? deny : allow, pattern);
	}
	return 0;
}

static void ask(struct strv *allow, struct strv *deny, const json_t *choices)
{
	char answer[1024];
	struct error err;

	for (size_t i = 0; i < json_array_size(choices); i++)
		notice("%3zu  %-32s  %s", i + 1, json_text(json_array_get(choices, i), "pattern"),
		       json_text(json_array_get(choices, i), "note"));
	for (;;) {
		/* What was typed before the list appeared is no answer to it. */
		tcflush(STDIN_FILENO, TCIFLUSH);
		fputs("projbox: allow which? (as in 1 3; d2 denies; Enter for none) ", stderr);
		if (!fgets(answer, sizeof(answer), stdin)) {
			fputc('\n', stderr);
			return;
		}
		if (parse_answer(allow, deny, answer, choices, &err) == 0)
			return;
		notice("%s", err.text);
		strv_release(allow);
		strv_release(deny);
	}
}

int picker_run(const struct options *options, struct error *err)
{
	struct project project = { 0 };
	AUTO_POLICY struct policy *policy = NULL;
	AUTO_STRV struct strv allow = { 0 };
	AUTO_STRV struct strv deny = { 0 };

	/* As in a run, a file that the agent has broken must not keep the user from answering. */
	if (project_open(&project, options, err) < 0 ||
	    !(policy = policy_reload(&project, &(struct policy){ 0 }, err)))
		return -1;

	struct picker picker = { &project, { .policy = policy }, NULL, json_array(), json_array() };
	gather(&picker);
	AUTO_JSON json_t *choices = json_copy(picker.held);
	json_array_extend(choices, picker.refused);
	if (!json_array_size(choices)) {
		notice("nothing is held, and no unlisted host was refused lately in this "
		       "repository");
		notice("hint: name a host, as in: projbox allow example.com; or see: projbox log "
		       "--denied");
		return 0;
	}
	ask(&allow, &deny, choices);
	if (!allow.len && !deny.len)
		notice("nothing was changed");

	int status = deny.len ? rules_save_hosts(options, KEY_DENY, &deny, err) : 0;
	return !status && allow.len ? rules_save_hosts(options, KEY_ALLOW, &allow, err) : status;
}
