#include "policy/siblings.h"

#include <string.h>

#include "base/glob.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/config/parse.h"
#include "policy/config/trust.h"

/* Its policy file, what that had when it was approved, and the user's rules for it. */
static int read_own(struct settings *lines, const struct sibling *sibling, const char *home,
		    struct error *err)
{
	AUTO_FREE char *file = path_join(sibling->repo.root, POLICY_FILE);
	AUTO_FREE char *rules = path_join(sibling->state.dir, "rules.ini");
	AUTO_FREE char *file_name = path_pretty(file, home), *rules_name = path_pretty(rules, home);

	/* Nothing stores this file's new restrictions, so the agent must not remove them. */
	settings_take(lines, file_exists(file) ? KEY_READONLY : KEY_WATCH, xstrdup(POLICY_FILE),
		      "another checkout's policy", LAYER_APPROVAL);
	if (parse_policy_file(lines, file, file_name, LAYER_REPO, err) < 0 ||
	    parse_policy_file(lines, rules, rules_name, LAYER_RULES, err) < 0)
		return -1;
	return trust_read_approval(lines, &(struct project){ .state = sibling->state }, err);
}

static int add_rebased(struct settings *list, const struct setting *line, const char *root,
		       struct error *err)
{
	bool limits = line->key == KEY_HIDE || line->key == KEY_BLANK || line->key == KEY_READONLY;

	if (line->key == KEY_WORKTREE && !strcmp(line->value, "private"))
		settings_take(list, KEY_READONLY, xstrdup(root), line->source, line->layer);
	if ((!limits && line->key != KEY_WATCH) || strchr("~/$", *line->value) ||
	    (!limits && text_after(line->value, ".git/")))
		return 0;
	if (limits && glob_has_magic(root) && glob_has_magic(line->value)) {
		error_set(err, "%s: '%s' cannot be applied to %s, whose name reads as a pattern",
			  line->source, line->text, root);
		return error_hint(err, "rename that directory");
	}
	settings_take(list, line->key, path_join(root, line->value), line->source, line->layer);
	return 0;
}

int siblings_add_restrictions(struct settings *list, const struct project *project,
			      struct error *err)
{
	for (size_t i = 0; i < project->sibling_count; i++) {
		const struct sibling *sibling = &project->siblings[i];
		AUTO_SETTINGS struct settings lines = { 0 };

		SETTINGS_EACH(line, list, KEY_ANY)
			if (line->layer <= LAYER_USER)
				settings_copy(&lines, line);
		if (read_own(&lines, sibling, project->repo.home, err) < 0)
			return -1;
		SETTINGS_EACH(line, &lines, KEY_ANY)
			if (add_rebased(list, line, sibling->repo.root, err) < 0)
				return -1;
	}
	return 0;
}
