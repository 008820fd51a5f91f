#include "monitor/explain/explain.h"

#include <stdlib.h>
#include <string.h>

#include "base/glob.h"
#include "base/path.h"
#include "base/text.h"
#include "plan/git_locks.h"
#include "plan/overlays.h"
#include "policy/config/user_rules.h"
#include "policy/variables.h"
#include "repo/gitdir.h"
#include "sandbox/sandbox.h"
#include "verdict/request_rules.h"

void explain_set_verdict(json_t *answer, const char *verdict, const char *rule, const char *source,
			 const char *remedy)
{
	json_set_text(answer, "verdict", verdict);
	json_set_text(answer, "rule", rule);
	json_set_text(answer, "source", source);
	json_set_text(answer, "remedy", remedy);
}

void explain_add_note(json_t *answer, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	AUTO_FREE char *escaped = text_escape_formatted(format, args);
	va_end(args);
	json_array_append_new(json_object_get(answer, "notes"), json_string(escaped));
}

static void note_inspection(json_t *answer, const struct policy *policy,
			    const struct target *target)
{
	static const char *const effects[RULE_REGISTRY + 1] = {
		[RULE_SCAN] = "requests are logged, and refused if they carry a secret",
		[RULE_CREDENTIAL] = "the real credential replaces its placeholder",
		[RULE_DOWNLOAD] = "only reading is allowed",
		[RULE_ROUTE] = "limited to its routes",
		[RULE_LOGIN] = "downloads get your login",
	};

	json_object_set_new(answer, "inspected",
			    json_boolean(request_inspecting_rule(&policy->requests, target)));
	for (size_t i = 0; i < policy->requests.line_count; i++) {
		const struct request_line *line = &policy->requests.lines[i];

		if (effects[line->kind] &&
		    ruleset_pattern_matches(line->host, REACH_INSPECT, target))
			explain_add_note(answer, "inspected: %s (%s, %s)", effects[line->kind],
					 line->text, line->source);
	}
}

static void note_lending(json_t *answer, const struct policy *policy, const struct target *target)
{
	for (size_t i = 0; i < policy->lent_count; i++) {
		const struct lent *lent = &policy->lent[i];

		if (target_same(&lent->target, target))
			explain_add_note(answer, "git may fetch%s %s with your identity (%s)",
					 lent->may_push ? " from, and push within [git] push to,"
							: " from",
					 lent->name, lent->source);
	}
}

/* What else could let an unlisted host through. */
static void note_unlisted(json_t *answer, const struct policy *policy, const struct target *target)
{
	const struct setting *ask = settings_last(&policy->settings, KEY_ASK);

	if (ask && strcmp(ask->value, "0") != 0)
		explain_add_note(
			answer,
			"a connection may first wait %s seconds for the user to allow it (%s)",
			ask->value, ask->source);
	SETTINGS_EACH(offer, &policy->settings, KEY_OFFER)
		if (!strcmp(offer->parts->host, target->host))
			explain_add_note(answer,
					 "to allow only the downloads of %s, also run: projbox "
					 "allow --route '%s'",
					 offer->source, offer->value);
}

json_t *explain_host(const struct judge *judge, const struct target *target)
{
	struct verdict verdict = decide_host(judge, target);
	json_t *answer = json_pack("{ss si}", "host", target->host, "port", target->port);
	AUTO_FREE char *remedy = verdict_remedy(&verdict, target, NULL);
	const char *word = verdict_refuses(&verdict) ? "deny" : "allow";

	explain_set_verdict(answer, verdict.reason == REASON_PENDING ? "pending" : word,
			    verdict.rule, verdict.source, remedy);
	json_object_set_new(answer, "notes", json_array());
	if (verdict.reason == REASON_UNLISTED)
		note_unlisted(answer, judge->policy, target);
	if (verdict.reason == REASON_ALLOWED) {
		note_inspection(answer, judge->policy, target);
		note_lending(answer, judge->policy, target);
	}
	return answer;
}

json_t *explain_request(const struct judge *judge, const struct target *target, const char *method,
			const char *request_target)
{
	const struct request_rules *rules = &judge->policy->requests;
	json_t *answer = explain_host(judge, target);
	AUTO_FREE char *path = request_normal_path(request_target);
	struct verdict verdict = request_decide(rules, target, method, path, false);
	bool allowed = verdict.reason == REASON_ALLOWED;
	AUTO_FREE char *remedy =
		allowed ? xstrdup("") : request_remedy(&verdict, target, method, path);

	json_set_text(answer, "method", method);
	json_set_text(answer, "path", path ? path : request_target);
	if (!request_is_limited(rules, target))
		return answer;
	if (!strcmp(json_text(answer, "verdict"), "allow"))
		explain_set_verdict(answer, allowed ? "allow" : "deny", verdict.rule,
				    verdict.source, remedy);
	else if (!allowed)
		explain_add_note(answer, "'%s' (%s) refuses this request too; %s", verdict.rule,
				 verdict.source, remedy);
	if (!path)
		explain_add_note(answer, "servers read its path in different ways");
	return answer;
}

bool explain_grant_lifts(const struct origin *origin)
{
	return origin->restriction == RESTRICTION_HOME ||
	       (origin->restriction == RESTRICTION_HIDE && origin->layer == LAYER_PRESET &&
		!glob_has_magic(origin->rule));
}

bool explain_grant_is_live(enum key_id key)
{
	return sandbox_platform == PLATFORM_LINUX && (key == KEY_READ || key == KEY_WRITE);
}

char *explain_grant_remedy(enum key_id key, const char *path)
{
	AUTO_FREE char *option = xasprintf("--%s", keys[key].name);

	if (!user_rules_can_hold(key, path))
		return xstrdup("a rule cannot spell this name; ask about the directory above it");
	return verdict_grant(option, path, explain_grant_is_live(key));
}

static char *path_remedy(const struct plan *plan, const struct path_verdict *verdict,
			 const char *path, bool write)
{
	const struct origin *origin = &verdict->origin;
	bool is_device = path_below(path, "/dev") && !path_below(path, "/dev/shm");

	if (origin->layer == LAYER_APPROVAL && origin->restriction != RESTRICTION_HOME)
		return xstrdup("the line has left " POLICY_FILE
			       "; to accept that, run: projbox trust");
	if (origin->restriction != RESTRICTION_NONE && !explain_grant_lifts(origin))
		return xasprintf("remove '%s' at %s%s, and start again", origin->rule,
				 origin->source,
				 origin->layer == LAYER_REPO ? ", run 'projbox trust'" : "");
	if (!explain_grant_lifts(origin) &&
	    (verdict->access == ACCESS_HIDDEN || (verdict->rule && verdict->rule->locked) ||
	     path_below(path, plan->run_dir) || !strcmp(path, "/") || path_below(path, "/proc") ||
	     path_below(path, "/sys")))
		return xstrdup(EXPLAIN_NO_CURE);
	if (is_device)
		return explain_grant_remedy(KEY_DEVICE, path);
	return explain_grant_remedy(write ? KEY_WRITE : KEY_READ, path);
}

static bool is_locked_since_launch(const struct plan *plan, const char *path)
{
	AUTO_FREE char *dir = xstrdup(path);

	for (; path_rules_is_writable(plan, dir); mem_replace(&dir, path_parent(dir)))
		if (git_locks_is_outside_worktree(plan, dir))
			return true;
	return false;
}

/* What happens after a write that the kernel allows. */
static void note_guards(json_t *answer, const struct plan *plan, const char *path)
{
	struct stat st;

	if (!path_below_any(path, &plan->checkouts))
		return;
	if (strstr(path, "/.git/hooks/") || text_ends(path, "/.git/config"))
		explain_add_note(
			answer,
			"a hook or a command-running key that is written here "
			"during a run is moved aside, and a run that keeps writing them is ended");
	if (!lstat(path, &st) && S_ISREG(st.st_mode) && st.st_nlink > 1)
		explain_add_note(answer, "it has hard links; if one lies outside, a launch first "
					 "gives this name a copy of its own");
}

json_t *explain_path(const struct plan *plan, const char *resolved, bool write)
{
	AUTO_FREE char *path = gitdir_config_name(resolved);
	static const struct path_rule locked = { .path = "/",
						 .access = ACCESS_READ,
						 .locked = true };
	struct path_verdict verdict = path_rules_decide(plan, path);

	if (verdict.access == ACCESS_WRITE && is_locked_since_launch(plan, path))
		verdict = (struct path_verdict){ ACCESS_READ, ORIGIN_BUILT_IN(LOCKS_OTHER_WORKTREE),
						 &locked };
	const struct path_rule *flag_rules =
		write && verdict.rule ? overlays_holding(plan, path) : NULL;
	if (flag_rules)
		verdict = (struct path_verdict){ ACCESS_COPY, ORIGIN_BUILT_IN(OVERLAYS_RULE),
						 flag_rules };
	enum path_kind kind = verdict.rule ? verdict.rule->kind : PATH_PLAIN;
	bool allowed = verdict.access >= (write ? ACCESS_COPY : ACCESS_READ);
	json_t *answer = json_object();
	AUTO_BUF struct buf users = { 0 };
	const char *copy = verdict.rule ? verdict.rule->text : NULL;

	/* A copy that lacks nothing is as good as the file. */
	if (copy && !write && file_read_exact(&users, path, MIB, IGNORE_ERROR) == 0)
		allowed = !strcmp(copy, buf_str(&users));

	/* The host's file of that name is out of sight, whatever the sandbox does with its own. */
	if (kind == PATH_SCRATCH && (verdict.access != ACCESS_WRITE || !write) &&
	    !path_same(path, verdict.rule->path))
		allowed = false;
	if (path_below_any(path, &plan->devices) ||
	    text_among(path, "/dev/null /dev/zero /dev/full /dev/tty") ||
	    (kind == PATH_SCRATCH &&
	     (path_below(path, "/dev/pts") ||
	      text_among(path, "/dev/random /dev/urandom /dev/ptmx /dev/console"))))
		allowed = true;
	AUTO_FREE char *remedy = allowed ? xstrdup("") : path_remedy(plan, &verdict, path, write);
	json_set_text(answer, "path", path);
	json_set_text(answer, "access", write ? "write" : "read");
	explain_set_verdict(answer, allowed ? "allow" : "deny", verdict.origin.rule,
			    verdict.origin.source, remedy);
	json_object_set_new(answer, "notes", json_array());
	bool is_unnamed = verdict.origin.restriction == RESTRICTION_HOME ||
			  (verdict.origin.restriction == RESTRICTION_NONE &&
			   verdict.access == ACCESS_READ && kind == PATH_PLAIN);
	if (write && !allowed && is_unnamed && verdict.rule && !verdict.rule->locked &&
	    !file_exists(path))
		explain_add_note(answer, "it does not exist, so a grant makes it a directory; "
					 "if it is to be a file, create it first");
	AUTO_FREE char *about_overlay = write && verdict.rule ? overlays_explain(plan, path) : NULL;
	if (about_overlay)
		explain_add_note(answer, "%s", about_overlay);
	if (write && allowed)
		json_object_set_new(answer, "private",
				    json_boolean(flag_rules || kind == PATH_SCRATCH));
	if (kind == PATH_SCRATCH)
		explain_add_note(answer, "the sandbox has its own %s, which ends with the run",
				 verdict.rule->path);
	if (verdict.rule && path_rules_can_be_created(plan, verdict.rule) &&
	    !file_exists(verdict.rule->path))
		explain_add_note(answer, "Linux cannot stop it from being created; it is protected "
					 "from then on, and reported");
	if (plan->clone && allowed && path_below_any(path, &plan->checkouts))
		explain_add_note(answer,
				 "that is in the private copy; your own checkout does not change");
	else if (write && verdict.access == ACCESS_WRITE)
		note_guards(answer, plan, path);
	if (verdict.access == ACCESS_HIDDEN && verdict.origin.restriction == RESTRICTION_BLANK)
		explain_add_note(answer, plan->platform == PLATFORM_LINUX
						 ? "inside, it reads as empty"
						 : "inside, it looks absent");
	if (copy)
		explain_add_note(answer, "the sandbox gets a copy %s",
				 allowed ? "as it was at the launch"
					 : "without its credentials, which a grant would show");
	if (kind == PATH_CONFIG)
		explain_add_note(answer, "git inside writes a private copy; only branch tracking "
					 "is carried back");
	return answer;
}

/* The last line that gives the variable a value, whatever the user's own is. */
static const struct setting *assigning_line(const struct settings *list, const char *name)
{
	const struct setting *found = NULL;

	SETTINGS_EACH(setting, list, KEY_SET)
		if (!strcmp(setting->parts->variable, name))
			found = setting;
	SETTINGS_EACH(setting, list, KEY_CREDENTIAL)
		if (!strcmp(setting->parts->variable, name) && env_value(name))
			found = setting;
	return found;
}

json_t *explain_variable(const struct policy *launched, const struct policy *now, const char *name)
{
	const char *own = getenv(name), *value = own ? own : "";
	const struct setting *assigning = assigning_line(&launched->settings, name);
	struct variable_verdict verdict = variables_decide(&launched->settings, name, value);
	bool allowed = verdict.fate <= VARIABLE_REDACTED;
	json_t *answer = json_pack("{sb s[]}", "set", own != NULL, "notes");

	json_set_text(answer, "variable", name);
	if (text_among(name,
		       "http_proxy https_proxy all_proxy no_proxy PROJBOX PROJBOX_PROXY TMPDIR")) {
		explain_set_verdict(answer, "allow", "set by projbox", "built-in", "");
		explain_add_note(answer, "the command gets projbox's value, not yours");
		return answer;
	}
	if (assigning) {
		AUTO_FREE char *text = assigning->key == KEY_SET ? xasprintf("set = %s=...", name)
								 : xstrdup(assigning->text);

		explain_set_verdict(answer, "allow", text, assigning->source, "");
		explain_add_note(answer,
				 assigning->key == KEY_SET
					 ? "the command gets that line's value, not yours"
					 : "the command gets a placeholder, which the proxy "
					   "swaps toward that host");
		return answer;
	}
	const char *rule = verdict.line ? verdict.line->text : verdict.reason;
	AUTO_FREE char *remedy = variables_decide(&now->settings, name, value).fate == VARIABLE_KEPT
					 ? xstrdup("it is passed now; " EXPLAIN_START_AGAIN)
					 : verdict_grant("--pass", name, false);
	explain_set_verdict(answer, allowed ? "allow" : "deny", rule,
			    verdict.line ? verdict.line->source : "built-in",
			    allowed ? "" : remedy);
	if (!own)
		explain_add_note(answer, "it is not among your exported variables");
	if (verdict.fate == VARIABLE_REDACTED)
		explain_add_note(answer, "the password is taken out; %s", remedy);
	if (verdict.fate == VARIABLE_SOCKET)
		explain_add_note(answer, "the socket needs a grant of its own, which 'projbox "
					 "why' gives for its path");
	return answer;
}

static void describe(json_t *lines, enum key_id id, const char *value, const char *source)
{
	const char *equals = id == KEY_CREDENTIAL ? strchr(value, '=') : NULL;
	AUTO_FREE char *name =
		equals ? xstrndup(value, (size_t)(equals - value)) : xstrdup(keys[id].name);
	json_t *line = json_pack("{ss ss}", "section", keys[id].section, "key", name);

	json_set_text(line, "value", equals ? equals + 1 : value);
	json_set_text(line, "source", source);
	json_array_append_new(lines, line);
}

static json_t *describe_all(const struct settings *list)
{
	json_t *lines = json_array();

	SETTINGS_EACH(setting, list, KEY_ANY)
		describe(lines, setting->key, setting->value, setting->source);
	return lines;
}

static void describe_key(json_t *rules, const struct project *project, const struct settings *list,
			 enum key_id id)
{
	const struct setting *last = settings_last(list, id);
	const char *choices = keys[id].choices;
	AUTO_FREE char *usual = choices ? xstrndup(choices, strcspn(choices, " ")) : NULL;

	if (id == KEY_PUBLISH || id == KEY_REGISTRIES || id == KEY_PUSH)
		usual = xstrdup(id == KEY_PUSH ? "default" : "auto");
	if (!last && usual)
		describe(rules, id, usual, "built-in");
	SETTINGS_EACH(setting, list, id) {
		AUTO_FREE char *expanded = project_expand(project, setting->value);

		if (keys[id].shape != SHAPE_ONE || setting == last)
			describe(rules, id, expanded, setting->source);
	}
	if (id != KEY_HIDE)
		return;
	PRESETS_EACH(preset, &project->presets)
		if (preset != project->agent || settings_is(list, KEY_STATE, "project"))
			SETTINGS_EACH(state, &preset->settings, KEY_REAL_STATE)
				describe(rules, id, state->value, state->source);
}

json_t *explain_policy(const struct project *project, const struct policy *launched,
		       const struct policy *policy)
{
	json_t *answer = json_object(), *rules = json_array();
	bool has_flags = settings_last(&policy->settings, KEY_LD_CLIENT_ID) != NULL;

	for (int id = 0; id < KEY_COUNT; id++)
		if (keys[id].scope != SCOPE_PRESET &&
		    (has_flags || keys[id].group != GROUP_LAUNCHDARKLY))
			describe_key(rules, project, &policy->settings, id);
	json_set_text(answer, "worktree", project->repo.root);
	json_set_text(answer, "agent", project->agent ? project->agent->name : NULL);
	json_object_set_new(answer, "rules", rules);
	json_object_set_new(answer, "dropped", variables_dropped(&launched->settings));
	json_object_set_new(answer, "waiting", describe_all(&policy->waiting.added));
	json_object_set_new(answer, "retained", describe_all(&policy->waiting.removed));
	return answer;
}
