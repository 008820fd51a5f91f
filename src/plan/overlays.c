#include "plan/overlays.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/path.h"
#include "plan/copies.h"
#include "plan/visible.h"

/* A directory that a preset names, at its usual place or where a variable has moved it. */
struct place {
	char *real;
	const struct setting *line;
	struct strv links; /* on the way to it */
};

static bool has_mode(const struct setting *line, const char *mode)
{
	return line->key == KEY_OVERLAY && strv_has(&line->parts->words, mode);
}

static bool may_be_made(const struct setting *line)
{
	return has_mode(line, "make") || has_mode(line, "run");
}

/* The agent must not choose, by a link, what a later run may change. */
static void add_place(struct places *places, const struct project *project, const char *path,
		      const struct setting *line)
{
	AUTO_STRV struct strv links = { 0 };

	if (!may_be_made(line) && !file_exists(path))
		return;
	AUTO_FREE char *real = path_resolve(path, &links, IGNORE_ERROR);
	if (!real || !path_steps_are_trusted(&links, &project->writable.roots, &project->state))
		return;
	if (has_mode(line, "private"))
		strv_add(&places->private_dirs, real);
	*ARRAY_PUSH(places->items, places->len) = (struct place){ mem_take(&real), line, links };
	links = (struct strv){ 0 };
}

/* A directory comes before what lies below it, and an `overlay` line before a variable's. */
static int compare_places(const void *a, const void *b)
{
	const struct place *first = a, *second = b;
	int order = path_rules_compare(first->real, second->real);

	return order ? order : (int)first->line->key - (int)second->line->key;
}

/* Only the user's own files can be copied. A missing directory can be made only in the home. */
static bool is_usable(const struct plan *plan, const struct place *place)
{
	AUTO_FREE char *parent = path_parent(place->real);

	if (file_exists(place->real))
		return visible_is_own_dir(plan, place->real);
	return may_be_made(place->line) && path_same(parent, plan->home) &&
	       strcmp(parent, "/") != 0;
}

/* Where a path of the presets lies, if that is below the place. The caller frees it. */
static char *below_place(const struct place *place, const char *usual)
{
	return move_apply(&(struct move){ place->line->parts->path, place->real }, usual);
}

/* Hides path, unless it has a rule already, as when a `read` or `write` line names it. */
static bool hide_unless_named(struct plan *plan, const char *path, const char *spelt,
			      const struct setting *line)
{
	AUTO_FREE char *text = xasprintf("hide = %s", spelt);

	if (path_same(path_rules_governing(plan, path)->path, path))
		return false;
	path_rules_set(plan, path, ACCESS_HIDDEN,
		       (struct origin){ text, line->source, LAYER_PRESET, RESTRICTION_HIDE });
	return true;
}

/* Beside a tool's settings people keep other settings, backups and keys, under any name. */
static void hide_loose_files(struct plan *plan, const struct policy *policy,
			     const struct place *place)
{
	AUTO_STRV struct strv entries = { 0 }, carried = { 0 };
	struct stat st;

	SETTINGS_EACH(line, &policy->settings, KEY_CARRY) {
		char *path = below_place(place, line->parts->path);

		if (path)
			strv_take(&carried, path);
	}
	dir_list(&entries, place->real);
	STRV_EACH(entry, &entries)
		if (lstat(entry, &st) == 0 && S_ISREG(st.st_mode) && !strv_has(&carried, entry))
			hide_unless_named(plan, entry, place->line->parts->path, place->line);
}

/* If a preset hides the place whole, its `overlay_hide` lines can take over. */
static bool narrow_hiding(struct plan *plan, const struct policy *policy, const struct place *place)
{
	const struct path_rule *rule = path_rules_governing(plan, place->real);
	const struct path_rule *above = path_rules_enclosing(plan, rule);
	bool narrowed = false;

	if (!path_same(rule->path, place->real) || rule->restriction != RESTRICTION_HIDE ||
	    (above->access == ACCESS_HIDDEN && above->restriction != RESTRICTION_HOME))
		return false;
	SETTINGS_EACH(line, &policy->settings, KEY_OVERLAY_HIDE) {
		AUTO_FREE char *path = below_place(place, line->value);

		narrowed |= path != NULL;
		if (!path || !hide_unless_named(plan, path, line->value, line) ||
		    !file_is_link(path))
			continue;
		AUTO_FREE char *target = path_real(path);
		if (path_below(target, place->real))
			hide_unless_named(plan, target, line->value, line);
	}
	if (narrowed)
		hide_loose_files(plan, policy, place);
	return narrowed;
}

/* Takes path out of its overlay, so that the host's file shows there, read-only. */
static void except(struct plan *plan, const char *path)
{
	if (path_rules_governing(plan, path)->access == ACCESS_COPY)
		path_rules_set(plan, path, ACCESS_READ,
			       ORIGIN_BUILT_IN("read-only outside the worktree"));
}

/* Takes path out of its layer. In a private directory it is then empty. */
static void except_from_any(struct plan *plan, const struct policy *policy, const char *path)
{
	if (path_rules_governing(plan, path)->is_private)
		visible_hide_as_home(plan, policy, path);
	except(plan, path);
}

static void add_overlay(struct plan *plan, const struct policy *policy, const struct place *place,
			bool may_be_private)
{
	const struct path_rule *now = path_rules_governing(plan, place->real);
	enum path_kind kind = has_mode(place->line, "run") ? PATH_TRANSIENT : PATH_PLAIN;
	enum access before = now->access;
	bool is_unshown = now->restriction == RESTRICTION_HOME;
	bool is_private = is_unshown && may_be_private;
	/* The overlay keeps the origin that holds if it cannot be mounted. */
	struct origin origin = { now->rule, now->source, now->layer, now->restriction };

	if (before == ACCESS_WRITE || now->kind == PATH_SCRATCH || now->locked || now->is_private ||
	    (before == ACCESS_COPY && (kind == PATH_PLAIN || kind == now->kind)) ||
	    !is_usable(plan, place))
		return;
	if (is_unshown ? !is_private && file_exists(place->real)
		       : before == ACCESS_HIDDEN && !narrow_hiding(plan, policy, place))
		return;
	struct path_rule *rule =
		path_rules_set(plan, place->real, is_private ? ACCESS_HIDDEN : ACCESS_COPY, origin);
	rule->kind = kind;
	rule->is_private = is_private;
	rule->without_overlay = before == ACCESS_HIDDEN ? ACCESS_HIDDEN : ACCESS_READ;
}

/* A variable or a link may have moved a private directory out of the home. */
static void show_place(const struct places *places, struct plan *plan,
		       const struct project *project, const struct policy *policy,
		       const struct place *place)
{
	const struct origin origin = ORIGIN_BUILT_IN("a tool's directory");

	visible_show_links(plan, &place->links, origin);
	const struct path_rule *now = path_rules_governing(plan, place->real);
	if (path_below_any(place->real, &project->writable.roots) || has_mode(place->line, "no"))
		return;
	if (strv_has(&places->private_dirs, place->real)) {
		if (now == plan->rules && visible_is_own_dir(plan, place->real))
			visible_hide_as_home(plan, policy, place->real);
	} else if (now->restriction == RESTRICTION_HOME && file_exists(place->real) &&
		   !visible_is_too_wide(plan, place->real)) {
		path_rules_set(plan, place->real, ACCESS_READ, origin);
	}
}

void overlays_show(struct places *places, struct plan *plan, const struct project *project,
		   const struct policy *policy)
{
	SETTINGS_EACH(line, &policy->settings, KEY_ANY) {
		if (line->key != KEY_OVERLAY && line->key != KEY_FALLBACK && line->key != KEY_PIN &&
		    line->key != KEY_CLONE)
			continue;
		AUTO_FREE char *usual = project_path(project, line->parts->path);
		AUTO_FREE char *moved =
			relocations_find(&project->presets.moves, line->parts->path);

		add_place(places, project, usual, line);
		if (moved)
			add_place(places, project, moved, line);
	}
	if (places->len)
		qsort(places->items, places->len, sizeof(*places->items), compare_places);
	for (size_t i = 0; i < places->len; i++)
		show_place(places, plan, project, policy, &places->items[i]);
}

void overlays_add(const struct places *places, struct plan *plan, const struct project *project,
		  const struct policy *policy)
{
	AUTO_FREE char *own_config = path_real(project->state.config_dir);
	const struct place *end = places->items + places->len;

	for (const struct place *place = places->items; place < end; place++)
		if (!has_mode(place->line, "no"))
			add_overlay(plan, policy, place,
				    strv_has(&places->private_dirs, place->real));
	for (const struct place *place = places->items; place < end; place++)
		if (has_mode(place->line, "no") && file_exists(place->real))
			except_from_any(plan, policy, place->real);
	except_from_any(plan, policy, own_config);
	/* Keep these as links, or a secret that the user saves over one would show inside. */
	STRV_EACH(link, &plan->secret_links)
		except(plan, link);
	/* No connection reaches the host's socket through an overlay. */
	STRV_EACH(socket, &plan->sockets)
		if (file_exists(socket))
			except(plan, socket);
}

void overlays_release(struct places *places)
{
	for (size_t i = 0; i < places->len; i++) {
		free(places->items[i].real);
		strv_release(&places->items[i].links);
	}
	free(places->items);
	strv_release(&places->private_dirs);
}

const struct path_rule *overlays_owner(const struct plan *plan, const struct path_rule *rule)
{
	if (rule->access != ACCESS_COPY)
		return rule->is_private ? rule : NULL;
	const struct path_rule *above = path_rules_enclosing(plan, rule);
	return above->is_private && rule->kind != PATH_TRANSIENT ? above : rule;
}

void overlays_pin_settings(struct plan *plan, const struct project *project,
			   const struct policy *policy)
{
	SETTINGS_EACH(line, &policy->settings, KEY_PIN_SETTING) {
		AUTO_FREE char *file = project_locate(project, line->parts->path);
		AUTO_FREE char *real = path_real(file);
		AUTO_FREE char *value = project_locate(project, line->parts->text);
		const struct path_rule *rule = path_rules_decide(plan, real).rule;
		AUTO_BUF struct buf text = { 0 };
		struct error err;

		if (!rule || !overlays_owner(plan, rule))
			continue;
		/* It comes first, so that the user's own line wins. */
		buf_addf(&text, "%s=%s\n", line->parts->variable, value);
		if (rule->is_private || file_read_exact(&text, real, MIB, &err) == 0 ||
		    err.code == ENOENT)
			plan_show_copy(plan, file, buf_str(&text), ORIGIN_BUILT_IN(line->text));
	}
}

void overlays_refuse(struct plan *plan, struct path_rule *owner, const char *why)
{
	for (struct path_rule *rule = plan->rules + plan->rule_count; rule-- > owner;) {
		if (overlays_owner(plan, rule) != owner)
			continue;
		rule->access = rule->without_overlay;
		rule->kind = PATH_PLAIN;
		rule->is_private = false;
		rule->overlay_refusal = why;
	}
}

const struct path_rule *overlays_holding(const struct plan *plan, const char *path)
{
	const struct path_rule *rule = path_rules_governing(plan, path);

	while (rule->access == ACCESS_HIDDEN && rule->restriction != RESTRICTION_BLANK &&
	       rule->restriction != RESTRICTION_HOME && !path_rules_shows_something(plan, rule))
		rule = path_rules_enclosing(plan, rule);
	return overlays_owner(plan, rule);
}

char *overlays_explain(const struct plan *plan, const char *path)
{
	const struct path_rule *rule = overlays_holding(plan, path);

	if (rule)
		return xasprintf("the write is private: your own files in %s do not change, and %s",
				 rule->path,
				 rule->kind == PATH_TRANSIENT
					 ? "it lasts only for the run"
					 : "it lasts for this worktree until 'projbox forget'");
	rule = path_rules_governing(plan, path);
	if (!rule->overlay_refusal)
		return NULL;
	return xasprintf("%s is not copy-on-write, since %s", rule->path, rule->overlay_refusal);
}

char *overlays_variable(const struct plan *plan, const struct project *project,
			const struct setting *line)
{
	AUTO_FREE char *path = project_locate(project, line->parts->path);
	AUTO_FREE char *real = path_real(path);
	const struct path_rule *rule = path_rules_governing(plan, real);

	if ((rule->access < ACCESS_COPY && !rule->is_private) || rule->kind == PATH_SCRATCH)
		return project_expand(project, line->parts->text);
	return line->key == KEY_PIN ? mem_take(&path) : NULL;
}
