#include "cli/doctor/doctor.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "cli/args.h"
#include "cli/commands.h"
#include "cli/doctor/launchdarkly.h"
#include "cli/doctor/overlays.h"
#include "launchdarkly/flags.h"
#include "monitor/ca_bundle.h"
#include "monitor/monitor.h"
#include "run/notifier.h"
#include "run/transparent.h"
#include "sandbox/sandbox.h"

#define USUAL_CURE                                                                                 \
	"unless /etc/projbox/config.ini explains it, this is a fault in projbox: report it with "  \
	"this output and your system's version"

/* These return 1 for a failure, so that they add up. */
static int verdict(bool held, const char *text)
{
	printf("%-5s %s\n", held ? "ok" : "FAIL", text);
	return !held;
}

static void detail(const char *label, const char *text)
{
	AUTO_FREE char *shown = text_escape(text);

	printf("      %s%s\n", label, shown);
}

static int fail_with(const char *text, const struct error *err)
{
	verdict(false, text);
	detail("", err->text);
	if (*err->hint)
		detail("cure: ", err->hint);
	return 1;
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

static int judge(const struct scene *scene, const struct promise *promise, const char *line,
		 int *skipped)
{
	char *rest;
	int allowed_errno = (int)strtol(line, &rest, 10);
	bool got_through = promise->witness ? witness_changed(scene, promise->witness)
					    : promise->refused.run && !strtol(rest, NULL, 10);
	const struct setting *excuse = system_line(scene, promise->moot_under);
	struct error obstacle;

	if (allowed_errno && promise->needs_gateway &&
	    transparent_check(&scene->system, &obstacle) < 0) {
		++*skipped;
		printf("skip  %s\n", promise->text);
		detail("clients must use the proxy, since ", obstacle.text);
		return 0;
	}
	if (!excuse && !got_through)
		excuse = system_line(scene, promise->narrowed_by);
	if (excuse && (allowed_errno || got_through)) {
		AUTO_FREE char *text = setting_text(excuse);
		AUTO_FREE char *reason = xasprintf("%s (%s)", text, excuse->source);

		++*skipped;
		printf("skip  %s\n", promise->text);
		detail("it cannot be tried under ", reason);
		return 0;
	}
	if (!verdict(!allowed_errno && !got_through, promise->text))
		return 0;
	if (allowed_errno)
		printf("      should work, and was refused: %s (%s)\n", promise->allowed.what,
		       strerror(allowed_errno));
	if (got_through)
		detail("should be refused, and worked: ", promise->refused.what);
	detail("cure: ", promise->cure ? promise->cure : USUAL_CURE);
	return 1;
}

static void explain_broken_run(const struct probe_result *result, bool started)
{
	AUTO_STRV struct strv messages = { 0 }, cures = { 0 };

	strv_split(&messages, buf_str(&result->messages), "\n");
	STRV_EACH(message, &messages)
		detail("", message);
	/* The machine is not to blame for a launch that the policy refused. */
	if (!started && !strcasestr(buf_str(&result->messages), "launchdarkly") &&
	    !strstr(buf_str(&result->messages), SYSTEM_CONFIG_DIR))
		platform_obstacles(&cures);
	STRV_EACH(cure, &cures)
		detail("cure: ", cure);
	if (!cures.len && !strstr(buf_str(&result->messages), "hint: "))
		detail("cure: ", USUAL_CURE);
}

static int judge_all(const struct scene *scene, const struct probe_result *result, int *skipped)
{
	AUTO_STRV struct strv lines = { 0 };
	int failures = 0;
	size_t done = 0;

	strv_split(&lines, buf_str(&result->output), "\n");
	if (verdict(lines.len > 0, "a sandbox starts")) {
		explain_broken_run(result, false);
		return 1;
	}
	for (; done < lines.len && promise_at(done); done++)
		failures += judge(scene, promise_at(done), lines.items[done], skipped);
	if (verdict(!promise_at(done) && !result->status, "the command's run ends as it should")) {
		explain_broken_run(result, true);
		failures++;
	}
	if (verdict(!result->survivors, "no process outlives the run")) {
		detail("cure: ", USUAL_CURE);
		failures++;
	}
	return failures;
}

static int check_sandbox(int *skipped)
{
	AUTO(probe_result_release) struct probe_result result = { 0 };
	AUTO_SCENE struct scene scene = { 0 };
	struct error err;

	if (scene_make(&scene, &err) < 0 || probe_run(&result, &scene, &err) < 0)
		return fail_with("a scratch checkout can be set up", &err);
	return judge_all(&scene, &result, skipped);
}

static int check_worker(void)
{
	static const char text[] = "the proxy's worker cannot open files, connect or run programs";
	AUTO_STRV struct strv cures = { 0 };
	struct error err;

	if (worker_check_confinement(&err) == 0)
		return verdict(true, text);
	fail_with(text, &err);
	platform_obstacles(&cures);
	detail("cure: ", cures.len ? cures.items[0] : USUAL_CURE);
	return 1;
}

static void note_gaps(void)
{
	AUTO_STRV struct strv gaps = { 0 };

	sandbox_describe_gaps(&gaps);
	STRV_EACH(gap, &gaps)
		printf("note  %s\n", gap);
}

static bool is_in_checkout(void)
{
	AUTO_FREE char *dir = realpath(".", NULL);

	for (char *slash; dir && (slash = strrchr(dir, '/')); *slash = '\0') {
		AUTO_FREE char *entry = path_join(dir, ".git");

		if (file_exists(entry))
			return true;
	}
	return false;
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
static int check_roots(const struct project *project)
{
	static const char text[] = "root certificates for TLS are found";
	AUTO_ROOTS struct roots roots = { 0 };
	struct error err;

	roots_read(&roots, project);
	if (roots.len)
		return verdict(true, text);
	error_set(&err, "neither %s nor any distribution's usual file holds a certificate",
		  X509_get_default_cert_file());
	error_hint(&err, "install the ca-certificates package, or set SSL_CERT_FILE to a bundle "
			 "that lies outside the checkout");
	return fail_with(text, &err);
}

static int check_roots_without_checkout(void)
{
	struct error err;
	AUTO_FREE char *home = repo_find_home(&err), *cwd = realpath(".", NULL);

	return check_roots(
		&(struct project){ .repo = { .home = home ? home : "/", .cwd = cwd ? cwd : "/" } });
}

static int check_checkout(const struct options *options)
{
	static const char text[] = "this checkout's policy can be enforced";
	AUTO_PROJECT struct project project = { 0 };
	AUTO_POLICY struct policy *policy = NULL;
	AUTO_PLAN struct plan plan = { 0 };
	struct options no_command = *options;
	struct error err;

	if (!is_in_checkout()) {
		puts("note  This is no git checkout, so no project's policy was checked.");
		return check_roots_without_checkout();
	}
	no_command.command = NULL;
	if (project_open(&project, &no_command, &err) < 0 ||
	    !(policy = policy_load(&project, &err)) ||
	    plan_build(&plan, &project, policy, sandbox_platform, "doctor", &err) < 0 ||
	    check_proxy(&project, policy, &err) < 0 || flags_check(policy, &err) < 0)
		return fail_with(text, &err);
	verdict(true, text);
	if (policy_is_waiting(policy))
		puts("note  Some of it waits for approval; 'projbox trust' shows what.");
	if (transparent_check(&policy->settings, &err) < 0) {
		AUTO_FREE char *obstacle = text_escape(err.text);

		printf("note  Clients must use the proxy, since %s.\n", obstacle);
	}
	AUTO_STRV struct strv notifier = { 0 };
	notifier_find(&notifier, &project);
	if (!notifier.len && settings_is(&policy->settings, KEY_NOTIFY, "yes"))
		puts("note  Refusals will ring the bell; for notifications, install notify-send.");
	doctor_note_overlays(&plan);
	int failures = check_roots(&project);
	return failures + doctor_check_launchdarkly(&project, policy);
}

int command_doctor(const struct options *options, char **args)
{
	struct error err;

	if (*args && !strcmp(*args, PROBE_OPTION))
		return probe_main(args + 1);
	if (args_only_switches(args, NULL, "doctor", &err) < 0 ||
	    args_require_outside("doctor", &err) < 0)
		return error_print(&err);
	/* Ctrl-C ends the probe; the doctor stays to remove the scene. */
	signal(SIGINT, SIG_IGN);
	int skipped = 0, failures = check_sandbox(&skipped);
	signal(SIGINT, SIG_DFL);
	failures += check_worker();
	failures += check_checkout(options);
	note_gaps();
	if (failures)
		printf("\n%d failed.\n", failures);
	else if (skipped)
		printf("\n%d could not be tried, and every other promise held.\n", skipped);
	else
		puts("\nEvery promise held.");
	return failures > 0;
}
