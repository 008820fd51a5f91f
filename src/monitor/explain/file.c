#include "monitor/explain/file.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>

#include "base/os.h"
#include "base/path.h"
#include "base/text.h"
#include "monitor/explain/socket_risk.h"
#include "plan/packs.h"
#include "plan/path_rules.h"
#include "policy/limits.h"
#include "repo/hooks.h"

/* The agent chooses the path, so no link is followed. */
static bool examine(const char *path, struct stat *st)
{
	AUTO_FREE char *parent = path_parent(path);
	AUTO_CLOSE int dir = os_open_exact(parent, OS_READ_DIR);

	return dir >= 0 && fstatat(dir, path_base(path), st, AT_SYMLINK_NOFOLLOW) == 0;
}

/* Seatbelt cannot tell who made a socket, and admits those outside the shared directories. */
static bool is_agents_socket(const struct plan *plan, const char *path, bool is_seen)
{
	const char *root = path_rules_governing(plan, path)->path;

	if (!path_rules_is_writable(plan, path))
		return false;
	if (plan->platform == PLATFORM_LINUX)
		return is_seen;
	return !path_below(MACOS_TMP, root) &&
	       !(plan->darwin_temp && path_below(plan->darwin_temp, root));
}

static const struct setting *granting_line(const struct project *project,
					   const struct policy *policy, enum key_id key,
					   const char *target)
{
	SETTINGS_EACH(setting, &policy->settings, key) {
		AUTO_FREE char *path = project_path(project, setting->value);
		AUTO_FREE char *real = path_real(path);

		if (path_below(target, real))
			return setting;
	}
	return NULL;
}

static void judge_socket(json_t *answer, const struct project *project, const struct plan *plan,
			 const char *path, const struct setting *line, bool is_seen)
{
	struct path_verdict verdict = path_rules_decide(plan, path);
	const struct origin *origin = &verdict.origin;
	AUTO_FREE char *risk = socket_risk(&project->presets, path);

	json_set_text(answer, "access", "connect");
	json_array_clear(json_object_get(answer, "notes"));
	if (risk)
		explain_add_note(answer, "%s", risk);
	if (verdict.access == ACCESS_HIDDEN && !explain_grant_lifts(origin)) {
		AUTO_JSON json_t *hidden = explain_path(plan, path, false);

		explain_set_verdict(answer, "deny", origin->rule, origin->source,
				    json_text(hidden, "remedy"));
	} else if (verdict.access != ACCESS_HIDDEN && path_below_any(path, &plan->sockets)) {
		explain_set_verdict(answer, "allow", line ? line->text : "socket",
				    line ? line->source : "at launch", "");
	} else if (is_agents_socket(plan, path, is_seen)) {
		explain_set_verdict(answer, "allow", origin->rule, origin->source, "");
	} else {
		AUTO_FREE char *remedy = explain_grant_remedy(KEY_SOCKET, path);

		explain_set_verdict(answer, "deny", "sockets made outside are closed", "built-in",
				    remedy);
	}
}

/*
 * Whether dir has a hidden entry. In the home on Linux, it then shows only the entries that it had
 * at launch.
 */
static bool holds_hidden(const struct plan *plan, const char *dir)
{
	for (size_t i = path_rules_position(plan, dir);
	     i < plan->rule_count && path_below(plan->rules[i].path, dir); i++)
		if (plan->rules[i].access == ACCESS_HIDDEN &&
		    !strchr(path_below(plan->rules[i].path, dir), '/'))
			return true;
	return false;
}

static bool started_before(const struct state *state, time_t moment)
{
	AUTO_STRV struct strv runs = { 0 };
	struct stat st;

	state_list_live(&runs, state->dir);
	STRV_EACH(run, &runs)
		if (lstat(run, &st) == 0 && st.st_mtime <= moment)
			return true;
	return false;
}

/* Outside, the verdict is that of the next launch, but the user may be asking for a running one. */
static void note_running(json_t *answer, const struct project *project, const struct plan *plan,
			 const char *path)
{
	AUTO_FREE char *entry = xstrdup(path);
	AUTO_FREE char *dir = path_parent(path);
	struct stat st;

	while (path_below(dir, plan->home) && strcmp(dir, "/") != 0 && !holds_hidden(plan, dir)) {
		mem_replace(&entry, xstrdup(dir));
		mem_replace(&dir, path_parent(dir));
	}
	if (path_below(dir, plan->home) && examine(entry, &st) &&
	    started_before(&project->state, st.st_ctime))
		explain_add_note(answer,
				 "a sandbox is running; if %s was made or replaced since "
				 "it started, start projbox again to see it there",
				 entry);
}

/* The guard matches the same patterns below each directory that it finds. */
static bool may_be_quarantined(const struct project *project, const char *path, enum key_id key)
{
	for (size_t i = 0; i < project->presets.len; i++)
		SETTINGS_EACH(line, &project->presets.items[i].settings, key) {
			const char *in_git_dir = text_after(line->value, ".git/");
			const char *pattern = in_git_dir ? in_git_dir : line->value;
			AUTO_FREE char *glob = xasprintf("%s/%.*s", in_git_dir ? "*.git*" : "*",
							 (int)strcspn(pattern, " "), pattern);

			if (fnmatch(glob, path, FNM_CASEFOLD) == 0)
				return true;
		}
	return false;
}

static void note_quarantine(json_t *answer, const struct project *project, const char *path)
{
	AUTO_FREE char *hooks = hooks_dir(&project->repo);
	AUTO_FREE char *dir = path_parent(path);

	if (may_be_quarantined(project, path, KEY_QUARANTINE))
		explain_add_note(answer,
				 "a command that is left in it is quarantined when the run stops");
	else if (may_be_quarantined(project, path, KEY_QUARANTINE_IGNORED) || path_same(dir, hooks))
		explain_add_note(answer, "a hook or setting here that git status would not show is "
					 "quarantined when the run stops");
}

static bool is_rebuildable(const struct project *project, const char *name)
{
	AUTO_STRV struct strv patterns = { 0 };

	presets_list_values(&patterns, &project->presets, KEY_REBUILDABLE);
	return name && path_has_name_like(name, &patterns);
}

json_t *explain_file(const struct project *project, const struct policy *policy,
		     const struct plan *plan, const char *path, bool write, const ino_t *seen)
{
	json_t *answer = explain_path(plan, path, write);
	const struct path_rule *rule = path_rules_governing(plan, path);
	struct stat st;

	if (write && *json_text(answer, "remedy") && project_is_config(project, path)) {
		json_set_text(answer, "remedy", EXPLAIN_NO_CURE);
		json_array_clear(json_object_get(answer, "notes"));
	}
	if (write && !strcmp(rule->rule, PACKS_RULE))
		json_set_text(
			answer, "remedy",
			"git works without changing it; to repack it away, run git gc outside");
	if (write && path_below(path, plan->root) && !limits_undo_keep(&policy->settings))
		explain_add_note(answer, "a change cannot be undone, since [undo] keep is 0");
	else if (write && is_rebuildable(project, path_below(path, plan->root)))
		explain_add_note(answer, "if git ignores it, undo leaves it out as rebuildable");
	if (write && !plan->clone && path_rules_is_writable(plan, path) &&
	    path_below_any(path, &plan->checkouts))
		note_quarantine(answer, project, path);
	if (write && rule->kind == PATH_SCRATCH && rule->access == ACCESS_WRITE)
		explain_add_note(answer,
				 "temporary files may take %llu MiB in all, by [limits] tmp",
				 (unsigned long long)(plan->max_tmp_bytes / MIB));
	if (!examine(path, &st))
		return answer;
	if (S_ISSOCK(st.st_mode))
		judge_socket(answer, project, plan, path,
			     granting_line(project, policy, KEY_SOCKET, path),
			     seen && *seen == st.st_ino);
	if (plan->platform != PLATFORM_LINUX ||
	    strcmp(json_text(answer, "verdict"), "allow") != 0 || rule->kind != PATH_PLAIN ||
	    S_ISFIFO(st.st_mode) || (plan->clone && path_below_any(path, &plan->checkouts)) ||
	    !(path_below(path, plan->home) || path_same(path, rule->path)))
		return answer;
	if (seen && !*seen)
		explain_set_verdict(answer, "deny", "made after the launch", "built-in",
				    EXPLAIN_START_AGAIN);
	else if (seen && *seen != st.st_ino && rule->access == ACCESS_READ && S_ISREG(st.st_mode))
		explain_add_note(answer, "it was replaced after the launch, and this sandbox "
					 "has the old one; " EXPLAIN_START_AGAIN);
	else if (!seen && rule->access == ACCESS_READ)
		note_running(answer, project, plan, path);
	return answer;
}

void explain_file_later_grant(json_t *answer, const struct project *project,
			      const struct policy *launched, const struct policy *now)
{
	static const enum key_id grants[] = { KEY_WRITE, KEY_READ, KEY_SOCKET, KEY_DEVICE };
	const char *path = json_text(answer, "path");

	for (size_t i = 0; i < ARRAY_LEN(grants); i++) {
		AUTO_FREE char *advice = explain_grant_remedy(grants[i], path);
		const struct setting *line = granting_line(project, now, grants[i], path);

		if (!line || strcmp(json_text(answer, "remedy"), advice) != 0 ||
		    granting_line(project, launched, grants[i], path))
			continue;
		AUTO_FREE char *remedy =
			xasprintf("'%s' came after the launch; " EXPLAIN_START_AGAIN, line->text);
		json_set_text(answer, "remedy", remedy);
	}
}
