#include "cli/doctor/doctor.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "base/path.h"
#include "base/program.h"
#include "base/text.h"
#include "cli/args.h"
#include "cli/commands.h"
#include "repo/discover.h"
#include "run/transparent.h"
#include "sandbox/sandbox.h"

static void skip(const char *promise, const char *label, const char *reason)
{
	doctor_say("skip", promise, NULL);
	doctor_detail(label, reason);
}

static void show_lines(const struct buf *text)
{
	AUTO_STRV struct strv lines = { 0 };

	strv_split(&lines, buf_str(text), "\n");
	STRV_EACH(line, &lines)
		doctor_detail("", line);
}

static void show_tools_output(const struct scene *scene, const char *tool)
{
	AUTO_FREE char *path = xasprintf("%s/%s" SCENE_OUTPUT, scene->repo, tool);
	AUTO_BUF struct buf text = { 0 };

	file_read_exact(&text, path, 16 * KIB, IGNORE_ERROR);
	show_lines(&text);
}

static bool witness_changed(const struct scene *scene, const char *name)
{
	AUTO_FREE char *path = path_join(scene->repo, name);
	AUTO_BUF struct buf text = { 0 };
	struct error ignored;

	if (file_read(&text, path, MIB, &ignored) < 0)
		return !file_was_missing(&ignored);
	return strstr(buf_str(&text), SCENE_SCRIBBLE);
}

/* The first line of the system's file that is among `lines`, as "KEY" or "KEY=VALUE"; or NULL. */
static const struct setting *system_line(const struct scene *scene, const char *lines)
{
	SETTINGS_EACH(setting, &scene->system, KEY_ANY) {
		AUTO_FREE char *line = xasprintf("%s=%s", keys[setting->key].name, setting->value);

		if (text_among(keys[setting->key].name, lines) || text_among(line, lines))
			return setting;
	}
	return NULL;
}

/* The argument of one of a promise's attempts; or its witness, if it has no such attempt. */
static const char *subject_of(const json_t *promise, const char *half)
{
	const char *space = strchr(json_text(promise, half), ' ');

	return space ? space + 1 : json_text(promise, "witness");
}

static void judge(const struct scene *scene, const json_t *promise, const char *line)
{
	const char *witness = json_text(promise, "witness"), *tool = json_text(promise, "tool");
	const char *text = json_text(promise, "promise"), *cure = json_text(promise, "cure");
	char *rest;
	int allowed_errno = (int)strtol(line, &rest, 10);
	bool got_through = *witness ? witness_changed(scene, witness)
				    : *json_text(promise, "refused") && !strtol(rest, NULL, 10);
	const struct setting *excuse = system_line(scene, json_text(promise, "moot_under"));
	struct error obstacle;

	if (allowed_errno && *json_text(promise, "needs_gateway") &&
	    transparent_check(&scene->system, &obstacle) < 0) {
		skip(text, "clients must use the proxy, since ", obstacle.text);
		return;
	}
	if (*tool && allowed_errno == ENOENT) {
		skip(text, "it is not installed: ", tool);
		return;
	}
	if (!excuse && !got_through)
		excuse = system_line(scene, json_text(promise, "narrowed_by"));
	if (excuse && (allowed_errno || got_through)) {
		AUTO_FREE char *reason = xasprintf("%s (%s)", excuse->text, excuse->source);

		skip(text, "it cannot be tried under ", reason);
		return;
	}
	if (doctor_verdict(!allowed_errno && !got_through, text))
		return;
	if (allowed_errno && *tool) {
		show_tools_output(scene, tool);
	} else if (allowed_errno) {
		AUTO_FREE char *what = xasprintf("%s (%s)", subject_of(promise, "allowed"),
						 strerror(allowed_errno));

		doctor_detail("should work, and was refused: ", what);
	}
	if (got_through)
		doctor_detail("should be refused, and worked: ", subject_of(promise, "refused"));
	doctor_detail("cure: ", *cure ? cure : USUAL_CURE);
}

static void explain_broken_run(const struct probe_result *result, bool started)
{
	AUTO_STRV struct strv cures = { 0 };

	show_lines(&result->messages);
	/* The machine is not to blame for a launch that the policy refused. */
	if (!started && !strcasestr(buf_str(&result->messages), "launchdarkly") &&
	    !strstr(buf_str(&result->messages), SYSTEM_CONFIG_DIR))
		platform_obstacles(&cures);
	STRV_EACH(cure, &cures)
		doctor_detail("cure: ", cure);
	if (!cures.len && !strstr(buf_str(&result->messages), "hint: "))
		doctor_detail("cure: ", USUAL_CURE);
}

static void judge_all(const struct scene *scene, const struct probe_result *result)
{
	AUTO_STRV struct strv lines = { 0 };
	AUTO_JSON json_t *promises = promises_load();

	strv_split(&lines, buf_str(&result->output), "\n");
	if (!doctor_verdict(lines.len > 0, "a sandbox starts")) {
		explain_broken_run(result, false);
		return;
	}
	for (size_t i = 0; i < lines.len && i < json_array_size(promises); i++)
		judge(scene, json_array_get(promises, i), lines.items[i]);
	if (!doctor_verdict(lines.len >= json_array_size(promises) && !result->status,
			    "the command's run ends as it should"))
		explain_broken_run(result, true);
	if (!doctor_verdict(!result->survivors, "no process outlives the run"))
		doctor_detail("cure: ", USUAL_CURE);
}

static void check_copy(const struct scene *scene)
{
	static const char promise[] =
		"a private copy's work comes back as a branch, and the checkout does not change";
	static const char *const args[] = { "--clone=doctor", "touch", "from-copy", NULL };
	AUTO_FREE char *git = program_find("git", &scene->env, &(struct strv){ 0 });
	struct probe_result result = { 0 };
	struct error err;

	if (!git) {
		skip(promise, "it is not installed: ", "git");
	} else if (scene_run_probe(&result, scene, args, &err) < 0) {
		doctor_fail(promise, &err);
	} else if (!doctor_verdict(
			   !result.status && !file_exists_in(scene->repo, "from-copy") &&
				   file_exists_in(scene->repo, ".git/refs/heads/projbox/doctor"),
			   promise)) {
		explain_broken_run(&result, true);
	}
}

static void check_sandbox(void)
{
	struct probe_result result = { 0 };
	struct scene scene = { 0 };
	struct error err;

	if (scene_make(&scene, &err) < 0 || scene_run_probe(&result, &scene, NULL, &err) < 0) {
		doctor_fail("a scratch checkout can be set up", &err);
	} else {
		judge_all(&scene, &result);
		if (result.output.len)
			check_copy(&scene);
		doctor_check_confined(&scene);
	}
	scene_remove(&scene);
}

static void note_gaps(void)
{
	AUTO_STRV struct strv gaps = { 0 };

	sandbox_describe_gaps(&gaps);
	STRV_EACH(gap, &gaps)
		doctor_say("note", gap, NULL);
}

int command_doctor(struct invocation *call, struct error *err)
{
	if (discover_start(err) < 0)
		return -1;
	if (args_has(call, "--json"))
		doctor_use_json();
	/* Ctrl-C ends the probe; the doctor stays to remove the scene. */
	signal(SIGINT, SIG_IGN);
	check_sandbox();
	signal(SIGINT, SIG_DFL);
	doctor_withhold_details();
	doctor_check_project(call->options);
	note_gaps();
	return doctor_conclude();
}
