#include "cli/doctor/doctor.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "cli/args.h"
#include "cli/commands.h"
#include "cli/doctor/launchdarkly.h"
#include "cli/doctor/lend.h"
#include "cli/doctor/output.h"
#include "cli/doctor/overlays.h"
#include "cli/doctor/undo.h"
#include "launchdarkly/flags.h"
#include "monitor/ca_bundle.h"
#include "monitor/monitor.h"
#include "repo/discover.h"
#include "run/notifier.h"
#include "run/transparent.h"
#include "sandbox/confine.h"
#include "sandbox/sandbox.h"

#define USUAL_CURE                                                                                 \
	"unless /etc/projbox/config.ini explains it, this is a fault in projbox: report it with "  \
	"the output of 'projbox doctor --json'"

static bool verdict(bool held, const char *text)
{
	doctor_say(held ? "ok" : "FAIL", text, NULL);
	return held;
}

static void fail_with(const char *text, const struct error *err)
{
	verdict(false, text);
	doctor_detail("", err->text);
	if (*err->hint)
		doctor_detail("cure: ", err->hint);
}

static void skip(const struct promise *promise, const char *label, const char *reason)
{
	doctor_say("skip", promise->text, NULL);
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
	struct error ignored;

	file_read_exact(&text, path, 16 * KIB, &ignored);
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

		if (lines &&
		    (text_among(keys[setting->key].name, lines) || text_among(line, lines)))
			return setting;
	}
	return NULL;
}

static void judge(const struct scene *scene, const struct promise *promise, const char *line)
{
	char *rest;
	int allowed_errno = (int)strtol(line, &rest, 10);
	bool got_through = promise->witness ? witness_changed(scene, promise->witness)
					    : promise->refused.run && !strtol(rest, NULL, 10);
	const struct setting *excuse = system_line(scene, promise->moot_under);
	struct error obstacle;

	if (allowed_errno && promise->needs_gateway &&
	    transparent_check(&scene->system, &obstacle) < 0) {
		skip(promise, "clients must use the proxy, since ", obstacle.text);
		return;
	}
	if (promise->script && allowed_errno == ENOENT) {
		skip(promise, "it is not installed: ", promise->allowed.what);
		return;
	}
	if (!excuse && !got_through)
		excuse = system_line(scene, promise->narrowed_by);
	if (excuse && (allowed_errno || got_through)) {
		AUTO_FREE char *text = setting_text(excuse);
		AUTO_FREE char *reason = xasprintf("%s (%s)", text, excuse->source);

		skip(promise, "it cannot be tried under ", reason);
		return;
	}
	if (verdict(!allowed_errno && !got_through, promise->text))
		return;
	if (allowed_errno && promise->script) {
		show_tools_output(scene, promise->allowed.what);
	} else if (allowed_errno) {
		AUTO_FREE char *what =
			xasprintf("%s (%s)", promise->allowed.what, strerror(allowed_errno));

		doctor_detail("should work, and was refused: ", what);
	}
	if (got_through)
		doctor_detail("should be refused, and worked: ", promise->refused.what);
	doctor_detail("cure: ", promise->cure ? promise->cure : USUAL_CURE);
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
	size_t done = 0;

	strv_split(&lines, buf_str(&result->output), "\n");
	if (!verdict(lines.len > 0, "a sandbox starts")) {
		explain_broken_run(result, false);
		return;
	}
	for (; done < lines.len && promise_at(done); done++)
		judge(scene, promise_at(done), lines.items[done]);
	if (!verdict(!promise_at(done) && !result->status, "the command's run ends as it should"))
		explain_broken_run(result, true);
	if (!verdict(!result->survivors, "no process outlives the run"))
		doctor_detail("cure: ", USUAL_CURE);
}

static void check_sandbox(void)
{
	AUTO(probe_result_release) struct probe_result result = { 0 };
	AUTO_SCENE struct scene scene = { 0 };
	struct error err;

	if (scene_make(&scene, &err) < 0 || probe_run(&result, &scene, &err) < 0)
		fail_with("a scratch checkout can be set up", &err);
	else
		judge_all(&scene, &result);
}

static void judge_confinement(const char *text, int result, const struct error *err)
{
	AUTO_STRV struct strv cures = { 0 };

	if (result == 0) {
		verdict(true, text);
		return;
	}
	fail_with(text, err);
	platform_obstacles(&cures);
	doctor_detail("cure: ", cures.len ? cures.items[0] : USUAL_CURE);
}

static void check_confined_processes(void)
{
	bool confines_files = sandbox_confines_files();
	struct error err;

	judge_confinement("the proxy's worker cannot open files, connect or run programs",
			  worker_check_confinement(&err), &err);
	judge_confinement(
		confines_files
			? "the checkout's reader cannot change it, reach other files or connect"
			: "the checkout's reader cannot connect",
		checkout_check_confinement(false, &err), &err);
	judge_confinement(confines_files
				  ? "the checkout's writer cannot reach other files or connect"
				  : "the checkout's writer cannot connect",
			  checkout_check_confinement(true, &err), &err);
}

static void note_gaps(void)
{
	AUTO_STRV struct strv gaps = { 0 };

	sandbox_describe_gaps(&gaps);
	STRV_EACH(gap, &gaps)
		doctor_say("note", gap, NULL);
}

/* One that is broken counts, so that its fault is reported. */
static bool is_in_checkout(const char *cwd)
{
	AUTO_FREE char *root = NULL, *git_dir = NULL;
	struct error err;

	return discover_checkout(cwd, &root, &git_dir, &err) == 0 || err.code != ENOENT;
}

/* A launch also reads the user's own proxy settings, and the variables of [credentials]. */
static int check_proxy(const struct project *project, const struct policy *policy,
		       struct error *err)
{
	struct judge judge = { .policy = policy };
	struct monitor *monitor =
		monitor_new(&(struct monitor_config){ .project = project, .judge = &judge }, err);

	if (!monitor)
		return -1;
	monitor_free(monitor);
	return 0;
}

/* The sandbox's git and the proxy trust these alone. The probe brings a root of its own. */
static void check_roots(const struct project *project)
{
	static const char text[] = "root certificates for TLS are found";
	AUTO_ROOTS struct roots roots = { 0 };
	struct error err;

	roots_read(&roots, project);
	if (roots.len) {
		verdict(true, text);
		return;
	}
	error_set(&err, "neither %s nor any distribution's usual file holds a certificate",
		  X509_get_default_cert_file());
	error_hint(&err, "install the ca-certificates package, or set SSL_CERT_FILE to a bundle "
			 "that lies outside the checkout");
	fail_with(text, &err);
}

static void check_checkout(const struct options *options)
{
	static const char text[] = "this checkout's policy can be enforced";
	AUTO_PROJECT struct project project = { 0 };
	AUTO_POLICY struct policy *policy = NULL;
	AUTO_PLAN struct plan plan = { 0 };
	AUTO_FREE char *cwd = realpath(".", NULL);
	struct error err;

	if (!cwd || !is_in_checkout(cwd)) {
		AUTO_FREE char *home = repo_find_home(&err);

		doctor_say("note", "This is no git checkout, so no project's policy was checked.",
			   NULL);
		check_roots(&(struct project){
			.repo = { .home = home ? home : "/", .cwd = cwd ? cwd : "/" } });
		return;
	}
	if (project_open(&project, options, &err) < 0 || !(policy = policy_load(&project, &err)) ||
	    plan_build(&plan, &project, policy, sandbox_platform, "doctor", &err) < 0 ||
	    check_proxy(&project, policy, &err) < 0 || flags_check(policy, &err) < 0) {
		fail_with(text, &err);
		return;
	}
	verdict(true, text);
	if (policy_is_waiting(policy))
		doctor_say("note", "Some of it waits for approval; 'projbox trust' shows what.",
			   NULL);
	if (transparent_check(&policy->settings, &err) < 0)
		doctor_say("note", "Clients must use the proxy", err.text);
	AUTO_STRV struct strv notifier = { 0 };
	notifier_find(&notifier, &project);
	if (!notifier.len && settings_is(&policy->settings, KEY_NOTIFY, "yes"))
		doctor_say("note",
			   "Refusals will ring the bell; for notifications, install notify-send.",
			   NULL);
	doctor_note_overlays(&plan);
	doctor_check_lending(&project, policy);
	doctor_check_undo(&project, policy);
	check_roots(&project);
	doctor_check_launchdarkly(&project, policy);
}

int command_doctor(const struct options *options, char **args)
{
	bool as_json = false;
	const struct switch_option switches[] = { { "--json", &as_json }, { 0 } };
	struct error err;

	if (*args && !strcmp(*args, PROBE_OPTION))
		return probe_main(args + 1);
	if (args_only_switches(args, switches, "doctor", &err) < 0 ||
	    args_require_outside("doctor", &err) < 0 || discover_start(&err) < 0)
		return error_print(&err);
	if (as_json)
		doctor_use_json();
	/* Ctrl-C ends the probe; the doctor stays to remove the scene. */
	signal(SIGINT, SIG_IGN);
	check_sandbox();
	signal(SIGINT, SIG_DFL);
	check_confined_processes();
	doctor_withhold_details();
	check_checkout(options);
	note_gaps();
	return doctor_conclude();
}
