#include "run/explain.h"

#include <string.h>

#include "agent/variables.h"
#include "base/path.h"
#include "base/text.h"
#include "plan/git_locks.h"
#include "plan/overlays.h"
#include "verdict/request_rules.h"

static void set_verdict(json_t *answer, const char *verdict, const char *rule, const char *source,
			const char *remedy)
{
	json_set_text(answer, "verdict", verdict);
	json_set_text(answer, "rule", rule);
	json_set_text(answer, "source", source);
	json_set_text(answer, "remedy", remedy);
}

static void add_note(json_t *answer, char *text)
{
	AUTO_FREE char *escaped = text_escape(text);

	json_array_append_new(json_object_get(answer, "notes"), json_string(escaped));
	mem_replace(&text, NULL);
}

static void note_inspection(json_t *answer, const struct policy *policy,
			    const struct target *target)
{
	const struct {
		const struct ruleset *rules;
		const char *effect;
	} kinds[] = {
		{ &policy->requests.scanned,
		  "requests are logged, and refused if they carry a secret" },
		{ &policy->requests.download, "only reading is allowed" },
	};

	json_object_set_new(answer, "inspected",
			    json_boolean(request_inspecting_rule(&policy->requests, target)));
	for (size_t i = 0; i < ARRAY_LEN(kinds); i++) {
		const struct host_rule *rule = ruleset_match(kinds[i].rules, target);

		if (rule)
			add_note(answer, xasprintf("inspected: %s (%s, %s)", kinds[i].effect,
						   rule->text, rule->source));
	}
	for (size_t i = 0; i < policy->requests.route_count; i++) {
		const struct host_rule *rule =
			ruleset_match(&policy->requests.routes[i].host, target);

		if (rule)
			add_note(answer, xasprintf("inspected: limited to its routes (%s, %s)",
						   rule->text, rule->source));
	}
	for (size_t i = 0; i < policy->requests.credentials.len; i++) {
		struct ruleset one = policy->requests.credentials;

		one.rules += i;
		one.len = 1;
		if (ruleset_match(&one, target))
			add_note(answer, xasprintf("inspected: the real credential replaces its "
						   "placeholder (%s, %s)",
						   one.rules->text, one.rules->source));
	}
}

static void note_lending(json_t *answer, const struct policy *policy, const struct target *target)
{
	for (size_t i = 0; i < policy->lent_count; i++) {
		const struct lent *lent = &policy->lent[i];

		if (lent->target.port == target->port && !strcmp(lent->target.host, target->host))
			add_note(answer,
				 xasprintf("git may fetch%s %s with your identity (%s)",
					   lent->may_push ? " from, and push within [git] push to,"
							  : " from",
					   lent->name, lent->source));
	}
}

/* A line of the repository's file that would allow the target, were it approved. */
static const struct setting *waiting_grant(const struct policy *policy, const struct target *target)
{
	SETTINGS_EACH(setting, &policy->waiting.added, KEY_ALLOW) {
		struct ruleset one = { .reach = REACH_ALLOW };
		struct error ignored;
		bool matches = ruleset_add(&one, setting->value, "", "", 0, &ignored) == 0 &&
			       ruleset_match(&one, target);

		ruleset_release(&one);
		if (matches)
			return setting;
	}
	return NULL;
}

json_t *explain_host(const struct judge *judge, const struct target *target)
{
	struct verdict verdict = decide_host(judge, target);
	const struct setting *waiting =
		verdict.reason == REASON_UNLISTED ? waiting_grant(judge->policy, target) : NULL;
	json_t *answer = json_pack("{ss si}", "host", target->host, "port", target->port);
	AUTO_FREE char *remedy = verdict_remedy(&verdict, target, NULL);

	set_verdict(answer,
		    verdict.reason == REASON_ALLOWED   ? "allow"
		    : verdict.reason == REASON_PENDING ? "pending"
						       : "deny",
		    verdict.rule, verdict.source, remedy);
	json_object_set_new(answer, "notes", json_array());
	if (waiting)
		add_note(answer, xasprintf("%s would allow it, and waits for approval: run "
					   "'projbox trust' outside",
					   waiting->source));
	if (verdict.reason == REASON_ALLOWED) {
		note_inspection(answer, judge->policy, target);
		note_lending(answer, judge->policy, target);
	}
	return answer;
}

static char *path_remedy(const struct plan *plan, const struct path_verdict *verdict,
			 const char *path, bool write)
{
	const struct origin *origin = &verdict->origin;
	AUTO_FREE char *pretty = path_pretty(path, plan->home);
	AUTO_FREE char *word = text_shell_word(path);

	if (origin->layer == LAYER_APPROVAL)
		return xstrdup("the line has left " POLICY_FILE
			       "; to accept that, run: projbox trust");
	if (origin->restriction == RESTRICTION_HOME ||
	    (origin->restriction != RESTRICTION_NONE && origin->layer == LAYER_PRESET) ||
	    (verdict->rule && verdict->rule->kind == PATH_SCRATCH && !write))
		return xasprintf("add '%s = %s' under [files] in ~/.config/projbox/config.ini, and "
				 "start again",
				 write ? "write" : "read", pretty);
	if (origin->restriction != RESTRICTION_NONE)
		return xasprintf("remove '%s' at %s%s, and start again", origin->rule,
				 origin->source,
				 origin->layer == LAYER_REPO ? ", run 'projbox trust'" : "");
	if (verdict->access == ACCESS_HIDDEN || (verdict->rule && verdict->rule->locked) ||
	    path_below(path, plan->run_dir))
		return xstrdup("no rule lifts this; do it outside the sandbox");
	return xasprintf("%sstart projbox with: --write %s",
			 file_exists(path) ? "" : "create it, then ", word);
}

static bool is_locked_since_launch(const struct plan *plan, const char *path)
{
	AUTO_FREE char *dir = xstrdup(path);

	for (; path_rules_is_writable(plan, dir); mem_replace(&dir, path_parent(dir)))
		if (git_locks_is_worktree_elsewhere(plan, dir))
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
		add_note(answer, xstrdup("a hook or a command-running key that is written here "
					 "during a run is moved aside"));
	if (!lstat(path, &st) && S_ISREG(st.st_mode) && st.st_nlink > 1)
		add_note(answer, xstrdup("it has hard links; if one lies outside, a launch first "
					 "gives this name a copy of its own"));
}

json_t *explain_path(const struct plan *plan, const char *path, bool write)
{
	static const struct path_rule locked = { .path = "/",
						 .access = ACCESS_READ,
						 .locked = true };
	struct path_verdict verdict = path_rules_decide(plan, path);

	if (verdict.access == ACCESS_WRITE && is_locked_since_launch(plan, path))
		verdict = (struct path_verdict){ ACCESS_READ, ORIGIN_BUILT_IN(LOCKS_OTHER_WORKTREE),
						 &locked };
	const struct path_rule *overlay = write && verdict.rule ? overlays_holding(plan, path) : NULL;
	if (overlay)
		verdict = (struct path_verdict){ ACCESS_COPY, ORIGIN_BUILT_IN(OVERLAYS_RULE), overlay };
	enum path_kind kind = verdict.rule ? verdict.rule->kind : PATH_PLAIN;
	bool allowed = verdict.access >= (write ? ACCESS_COPY : ACCESS_READ);
	json_t *answer = json_object();

	/* The host's file of that name is out of sight, whatever the sandbox may do with its own.
	 */
	if (kind == PATH_SCRATCH && !path_below(path, "/dev") &&
	    (verdict.access != ACCESS_WRITE || !write) && !path_same(path, verdict.rule->path))
		allowed = false;
	if (path_below_any(path, &plan->devices) ||
	    text_among(path, "/dev/null /dev/zero /dev/full /dev/tty"))
		allowed = true;
	AUTO_FREE char *remedy = allowed ? xstrdup("") : path_remedy(plan, &verdict, path, write);
	json_set_text(answer, "path", path);
	json_set_text(answer, "access", write ? "write" : "read");
	set_verdict(answer, allowed ? "allow" : "deny", verdict.origin.rule, verdict.origin.source,
		    remedy);
	json_object_set_new(answer, "notes", json_array());
	char *about_overlay = write && verdict.rule ? overlays_explain(plan, path) : NULL;
	if (about_overlay)
		add_note(answer, about_overlay);
	if (write && allowed)
		json_object_set_new(answer, "private", json_boolean(overlay || kind == PATH_SCRATCH));
	if (kind == PATH_SCRATCH)
		add_note(answer, xasprintf("the sandbox has its own %s, which ends with the run",
					   verdict.rule->path));
	if (verdict.rule && path_rules_can_be_created(plan, verdict.rule) &&
	    !file_exists(verdict.rule->path))
		add_note(answer, xstrdup("Linux cannot stop it from being created; it is protected "
					 "from then on, and reported"));
	if (write && verdict.access == ACCESS_WRITE)
		note_guards(answer, plan, path);
	if (kind == PATH_CONFIG)
		add_note(answer, xstrdup("git inside writes a private copy; only branch tracking "
					 "is carried back"));
	return answer;
}

static json_t *describe(const struct setting *setting)
{
	const struct key *key = &keys[setting->key];
	const char *equals = setting->key == KEY_CREDENTIAL ? strchr(setting->value, '=') : NULL;
	AUTO_FREE char *name = equals ? xstrndup(setting->value, (size_t)(equals - setting->value))
				      : xstrdup(key->name);
	json_t *line = json_pack("{ss ss}", "section", key->section, "key", name);

	json_set_text(line, "value", equals ? equals + 1 : setting->value);
	json_set_text(line, "source", setting->source);
	return line;
}

static json_t *describe_all(const struct settings *list)
{
	json_t *lines = json_array();

	SETTINGS_EACH(setting, list, KEY_ANY)
		json_array_append_new(lines, describe(setting));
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
		json_array_append_new(rules,
				      describe(&(struct setting){
					      .key = id, .value = usual, .source = "built-in" }));
	SETTINGS_EACH(setting, list, id) {
		struct setting shown = *setting;
		AUTO_FREE char *expanded = project_expand(project, setting->value);

		shown.value = expanded;
		if (keys[id].shape != SHAPE_ONE || setting == last)
			json_array_append_new(rules, describe(&shown));
	}
	for (size_t i = 0; id == KEY_HIDE && i < project->presets.len; i++)
		SETTINGS_EACH(state, &project->presets.items[i].settings, KEY_REAL_STATE)
			if (&project->presets.items[i] != project->agent ||
			    settings_is(list, KEY_STATE, "project"))
				json_array_append_new(rules, describe(&(struct setting){
								     .key = id,
								     .value = state->value,
								     .source = state->source }));
}

json_t *explain_policy(const struct project *project, const struct policy *policy)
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
	json_object_set_new(answer, "dropped", variables_dropped(&policy->settings));
	json_object_set_new(answer, "waiting", describe_all(&policy->waiting.added));
	json_object_set_new(answer, "retained", describe_all(&policy->waiting.removed));
	return answer;
}
