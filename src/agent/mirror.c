#include "agent/mirror.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/os.h"
#include "base/path.h"
#include "base/text.h"

#define MIRROR_FORMAT 1
#define MAX_BYTES (16 * MIB)
#define MAX_EDITS_KEPT 20

/* The stamp of a regular file that no link leads to, as text; otherwise "". */
static char *stamp_of(const char *path)
{
	AUTO_CLOSE int dir = dir_open_parent(path);
	struct stat st;

	if (dir < 0 || fstatat(dir, path_base(path), &st, AT_SYMLINK_NOFOLLOW) < 0 ||
	    !S_ISREG(st.st_mode))
		return xstrdup("");
	return xasprintf("%" PRIx64, file_stamp_of(&st));
}

static bool is_edited(const char *to, const json_t *copy)
{
	AUTO_FREE char *stamp = stamp_of(to);

	return *stamp && *json_text(copy, "stamp") && strcmp(stamp, json_text(copy, "stamp")) != 0;
}

static bool is_made_by(const json_t *copy, enum key_id key)
{
	return !strcmp(json_text(copy, "key"), keys[key].name);
}

static void keep_edit(struct mirror *mirror, const char *to, const json_t *copy)
{
	const struct plan *plan = mirror->plan;
	const char *from = json_text(copy, "from");
	AUTO_FREE char *kept = xasprintf("%s/aside/%s/settings/%s", mirror->project->state.dir,
					 plan->run_id, path_below(to, mirror->base));
	AUTO_FREE char *name = path_pretty(from, plan->home);
	AUTO_FREE char *from_word = text_shell_word(from), *kept_word = text_shell_word(kept);
	AUTO_BUF struct buf text = { 0 }, source = { 0 };

	mirror_stamp(mirror, to);
	file_read(&source, from, MAX_BYTES, IGNORE_ERROR);
	if (file_read_exact(&text, to, MAX_BYTES, IGNORE_ERROR) == 0 &&
	    !buf_equal(&text, &source) && file_replace_exact(kept, &text, 0600, IGNORE_ERROR) == 0)
		notice("%s was changed inside, where it is only a copy of yours; that version is "
		       "kept: diff -N %s %s",
		       name, from_word, kept_word);
}

void mirror_open(struct mirror *mirror, const struct project *project, const struct plan *plan,
		 const char *base)
{
	AUTO_FREE char *name = xasprintf("copies in %s", path_base(base));
	char *path = state_file_for(project->state.dir, "carried", name);
	AUTO_JSON json_t *record = json_read_exact(path, 4 * MAX_BYTES);
	json_t *before = json_int(record, "format") == MIRROR_FORMAT
				 ? json_incref(json_object_get(record, "copies"))
				 : NULL;
	size_t edits = 0;

	*mirror = (struct mirror){ project, plan, base, path, before, json_object() };
	JSON_MEMBERS_EACH(to, copy, before) {
		if (!path_below(to, base))
			continue;
		json_object_set_new(mirror->copies, to, json_copy(copy));
		if (is_made_by(copy, KEY_CARRY) && is_edited(to, copy) && edits++ < MAX_EDITS_KEPT)
			keep_edit(mirror, to, copy);
	}
}

bool mirror_add(struct mirror *mirror, const char *to, const char *from, enum key_id key,
		const char *digest)
{
	const json_t *old = json_object_get(mirror->copies, to);
	bool is_new = digest && strcmp(digest, json_text(old, "digest")) != 0;
	AUTO_FREE char *stamp = old ? NULL : stamp_of(to);
	json_t *copy = json_object();

	json_set_text(copy, "from", from);
	json_set_text(copy, "key", keys[key].name);
	json_set_text(copy, "digest", digest);
	json_set_text(copy, "stamp", old ? json_text(old, "stamp") : stamp);
	/* JSON cannot hold other names as they are, and another file must not be taken for gone. */
	json_object_set_new(mirror->copies, text_is_utf8(from) ? to : NULL, copy);
	return is_new;
}

void mirror_stamp(struct mirror *mirror, const char *to)
{
	json_t *copy = json_object_get(mirror->copies, to);
	AUTO_FREE char *stamp = copy ? stamp_of(to) : NULL;

	json_set_text(copy, "stamp", stamp);
}

/* A skill's directory must not outlast its files. */
static void remove_copy(const struct mirror *mirror, const char *to)
{
	AUTO_FREE char *path = xstrdup(to);

	for (int flags = 0; !path_same(path, mirror->base); flags = AT_REMOVEDIR) {
		AUTO_CLOSE int dir = dir_open_parent(path);

		if (dir < 0 || unlinkat(dir, path_base(path), flags) < 0)
			return;
		mem_replace(&path, path_parent(path));
	}
}

void mirror_prune(struct mirror *mirror, struct strv *merged)
{
	AUTO_JSON json_t *all = json_copy(mirror->copies);
	struct stat st;

	JSON_MEMBERS_EACH(to, copy, all) {
		if (stat(json_text(copy, "from"), &st) == 0 || !file_errno_is_missing())
			continue;
		if (is_made_by(copy, KEY_CARRY_NEWER) && is_edited(to, copy))
			keep_edit(mirror, to, copy);
		/* Agents remove old sessions themselves, so one that went on inside stays. */
		if (is_made_by(copy, KEY_CARRY_JSON))
			strv_add(merged, to);
		else if (!is_made_by(copy, KEY_CARRY_SESSIONS) || !is_edited(to, copy))
			remove_copy(mirror, to);
		json_object_del(mirror->copies, to);
	}
}

int mirror_close(struct mirror *mirror, struct error *err)
{
	AUTO_JSON json_t *before = mirror->before;
	AUTO_JSON json_t *record =
		json_pack("{si so}", "format", MIRROR_FORMAT, "copies", mirror->copies);
	AUTO_FREE char *path = mirror->path;
	AUTO_BUF struct buf text = { 0 };

	if (before ? json_equal(before, mirror->copies) : !json_object_size(mirror->copies))
		return 0;
	json_add_line(&text, record, JSON_COMPACT);
	return file_replace_exact(path, &text, 0600, err);
}
