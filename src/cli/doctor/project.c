/* Doctor's checks of the user's own checkout and its policy. */

#include <errno.h>
#include <inttypes.h>
#include <openssl/x509.h>
#include <stdlib.h>

#include "base/path.h"
#include "cli/doctor/doctor.h"
#include "cli/wrap.h"
#include "launchdarkly/flags.h"
#include "monitor/ca_bundle.h"
#include "monitor/explain/explain.h"
#include "monitor/lend/signing.h"
#include "monitor/monitor.h"
#include "plan/overlays.h"
#include "plan/saves_process.h"
#include "policy/clone.h"
#include "policy/limits.h"
#include "repo/discover.h"
#include "run/notifier.h"
#include "run/transparent.h"
#include "sandbox/sandbox.h"

static void note_overlays(struct plan *plan)
{
	AUTO_STRV struct strv working = { 0 };

	sandbox_try_overlays(plan, true);
	for (size_t i = 0; i < plan->rule_count; i++)
		if (overlays_owner(plan, &plan->rules[i]) == &plan->rules[i])
			strv_take(&working, path_pretty(plan->rules[i].path, plan->home));
	AUTO_FREE char *list = strv_join(&working, ", ");
	if (working.len)
		doctor_say("ok", "tools' directories are copy-on-write", list);
	else
		doctor_say("note", "No directory is copy-on-write, so tools get private caches.",
			   NULL);
	for (size_t i = 0; i < plan->rule_count; i++) {
		const char *why = plan->rules[i].overlay_refusal;
		AUTO_STRV struct strv refused = { 0 };

		/* One line for each reason. */
		for (size_t j = i; why && j < plan->rule_count; j++)
			if (plan->rules[j].overlay_refusal == why) {
				strv_take(&refused, path_pretty(plan->rules[j].path, plan->home));
				plan->rules[j].overlay_refusal = NULL;
			}
		AUTO_FREE char *dirs = strv_join(&refused, ", ");
		AUTO_FREE char *text =
			why ? xasprintf("These are not copy-on-write, since %s", why) : NULL;
		if (text)
			doctor_say("note", text, dirs);
	}
}

/* Says what is lent, and what it covers here. */
static void note_lending(const struct project *project, const struct policy *policy)
{
	for (enum key_id key = KEY_LEND_SIGNING; lend_is_key(key); key++) {
		if (!lend_is_on(policy, key))
			continue;
		AUTO_JSON json_t *answer = explain_lend(project, policy, policy, keys[key].name);
		AUTO_FREE char *text = xasprintf("%s (%s)", json_text(answer, "rule"),
						 json_text(answer, "source"));

		doctor_say("note", text, NULL);
		JSON_EACH(note, json_object_get(answer, "notes"))
			doctor_detail("", json_string_value(note));
	}
}

static void note_clones(const struct project *project, const struct plan *plan)
{
	AUTO_STRV struct strv names = { 0 };

	clone_list(&names, &project->state);
	AUTO_FREE char *list = strv_join(&names, ", ");
	if (names.len)
		doctor_say("note", "These private copies take room until 'projbox clones --remove'",
			   list);
	if (plan->clone)
		doctor_say("note", "A run here works in a private copy.", NULL);
	if (plan->nests)
		doctor_say("note",
			   "Sandboxes and containers may start inside, so Landlock guards no files "
			   "or sockets.",
			   NULL);
}

static void check_wrapped(const struct project *project)
{
	AUTO_FREE char *dir = wrap_dir(project->repo.home);
	AUTO_STRV struct strv links = { 0 };

	dir_list(&links, dir);
	STRV_EACH(link, &links)
		doctor_say("note",
			   wrap_comes_first(path_base(link))
				   ? "This agent is wrapped"
				   : "PATH finds this agent before its link, so your shell starts "
				     "it unconfined",
			   path_base(link));
}

static void check_pushes(const struct project *project, const struct policy *policy)
{
	static const char text[] = "pushes can be checked";
	bool may_push = false;
	struct error err;

	for (size_t i = 0; i < policy->lent_count; i++)
		may_push |= policy->lent[i].may_push;
	if (may_push && !project_tool(project, "git")) {
		error_set(&err, "cannot find git outside the checkout");
		error_hint(&err, "install git, or add its directory to PATH");
		doctor_fail(text, &err);
	} else if (may_push && signing_email(project)) {
		doctor_say("note", "A push may drop only commits made here, by a sandbox or by",
			   signing_email(project));
	} else if (may_push) {
		doctor_say("note", "Without user.email, a push may drop only a sandbox's commits.",
			   NULL);
	}
}

static void check_store(const struct project *project)
{
	static const char text[] = "the latest save for undo is whole";
	AUTO_SAVES_PROCESS struct saves_process saves = { .repo = &project->repo,
							  .state = &project->state,
							  .runs_git = true };
	struct error err;

	if (!file_exists_in(project->state.dir, STORE_DIR))
		return;
	int result =
		saves_process_start(&saves, CHECKOUT_VERIFY_SAVE, &(struct strv){ 0 }, -1, &err);
	if (result == 0)
		result = confined_await(&saves.process, -1, &err);
	if (result < 0) {
		error_hint(&err, "to start a new store: projbox forget");
		doctor_fail(text, &err);
	}
	if (result <= 0)
		return;
	const char *git_error = *strv_items(saves.process.answer.lists);
	doctor_verdict(true, text);
	if (!doctor_verdict(!git_error, "git runs confined, as undo needs")) {
		doctor_detail("", git_error);
		doctor_detail("cure: ", "put a git that works first on PATH");
	}
}

static void check_undo(const struct project *project, const struct policy *policy)
{
	const struct settings *list = &policy->settings;
	AUTO_FREE char *limits = xasprintf("processes = %" PRIu64 ", tmp = %" PRIu64 "M",
					   limits_get(list, KEY_PROCESSES).value,
					   limits_get(list, KEY_TMP).value / MIB);
	AUTO_FREE char *room =
		xasprintf("keep = %" PRIu64 ", size = %" PRIu64 "M",
			  (uint64_t)limits_undo_keep(list), limits_undo_size(list) / MIB);

	if (limits_undo_keep(list)) {
		check_store(project);
		doctor_say("note", "Runs get checkpoints, within [undo]", room);
	} else {
		doctor_say("note", "Runs cannot be undone, since [undo] keep is 0.", NULL);
	}
	doctor_say("note", "[limits] has", limits);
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
	struct monitor_config config = { .project = project, .judge = &judge };

	return monitor_new(&config, err) ? 0 : -1;
}

/* The sandbox's git and the proxy trust these alone. The probe brings a root of its own. */
static void check_roots(const struct project *project)
{
	static const char text[] = "root certificates for TLS are found";
	AUTO_STRV struct strv roots = { 0 };
	struct error err;

	roots_read(&roots, project);
	if (roots.len) {
		doctor_verdict(true, text);
		return;
	}
	error_set(&err, "neither %s nor any distribution's usual file holds a certificate",
		  X509_get_default_cert_file());
	error_hint(&err, "install the ca-certificates package, or set SSL_CERT_FILE to a bundle "
			 "that lies outside the checkout");
	doctor_fail(text, &err);
}

void doctor_check_project(const struct options *options)
{
	static const char text[] = "this checkout's policy can be enforced";
	struct project project = { 0 };
	AUTO_POLICY struct policy *policy = NULL;
	struct plan plan = { 0 };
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
		doctor_fail(text, &err);
		return;
	}
	doctor_verdict(true, text);
	STRV_EACH(warning, &plan.warnings)
		doctor_say("note", "A launch warns", warning);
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
	note_overlays(&plan);
	note_lending(&project, policy);
	note_clones(&project, &plan);
	check_wrapped(&project);
	SETTINGS_EACH(only, &policy->settings, KEY_ONLY)
		doctor_say("note", "No grant opens a host outside the list at", only->source);
	check_pushes(&project, policy);
	check_undo(&project, policy);
	check_roots(&project);
	if (flags_configured(policy))
		doctor_check_launchdarkly(&project, policy);
}
