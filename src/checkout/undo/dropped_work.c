/* Whether the files still have the work of commits or a stash entry that were dropped. */
#include "checkout/undo/losses.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"
#include "checkout/undo/refs.h"

#define FILE_MAX (16 * MIB)

/* Any file has blank lines and lone braces, so those prove nothing. */
static bool is_distinctive(const char *line)
{
	while (*line && isascii((unsigned char)*line) && !isalnum((unsigned char)*line))
		line++;
	return *line;
}

static bool has_half_of(const struct changes *changes, const char *path, const json_t *added)
{
	const struct entry *entry = snapshot_find(&changes->now, path);
	AUTO_FREE char *file = undo_locate(changes->undo, path);
	AUTO_JSON json_t *missing = json_deep_copy(added);
	AUTO_BUF struct buf text = { 0 };
	AUTO_STRV struct strv lines = { 0 };

	if (entry && entry->kind == ENTRY_FILE && !entry->omission &&
	    file_read_exact(&text, file, FILE_MAX, IGNORE_ERROR) == 0)
		strv_split(&lines, buf_str(&text), "\n");
	STRV_EACH(line, &lines)
		json_object_del(missing, line);
	return 2 * json_object_size(missing) <= json_object_size(added);
}

/* `header` is a patch's "index OLD..NEW". */
static bool has_new_content(const struct changes *changes, const char *header)
{
	const char *dots = strstr(header, "..");
	struct id id;

	if (!dots || !id_parse(&id, dots + 2, changes->undo->store->id_len))
		return false;
	SNAPSHOT_EACH(entry, &changes->now)
		if (id_equal(&entry->id, &id))
			return true;
	return !id_is_set(&id);
}

static int read_patches(struct strv *lines, const struct changes *changes, const char *view,
			const struct ref_change *ref)
{
	AUTO_BUF struct buf input = { 0 };

	if (ref->is_stash) {
		buf_addf(&input, "%s\n^%s^\n", ref->name, ref->name);
	} else {
		buf_addf(&input, "%s\n", ref->before);
		refs_add_tips(&input, &changes->refs_now, "^");
	}
	return git_ask(changes->undo, view,
		       GIT_ARGS("-c", "core.quotePath=false", "log", "--format=", "--patch",
				"--unified=0", "--full-index", "--output-indicator-new=>",
				ref->is_stash ? "--diff-merges=first-parent" : "--no-merges",
				"--max-count=200", "--ignore-missing", "--stdin"),
		       &input, lines, IGNORE_ERROR);
}

bool losses_files_have_work(const struct changes *changes, const char *view,
			    const struct ref_change *ref)
{
	AUTO_JSON json_t *added = json_object(); /* the set of lines, by path */
	AUTO_STRV struct strv lines = { 0 };
	const char *path = "", *header = "";
	bool has_evidence = false;
	json_t *set;

	if (read_patches(&lines, changes, view, ref) < 0)
		return false;
	for (size_t i = 0; i < lines.len; i++) {
		char *line = lines.items[i];

		if (text_after(line, "index ")) {
			header = line;
		} else if (text_after(line, "+++ ")) {
			/* A name that git has quoted matches no file. */
			path = text_after(line, "+++ b/") ? line + strlen("+++ b/") : line;
		} else if (text_after(line, "Binary files ")) {
			if (!has_new_content(changes, header))
				return false;
			has_evidence = true;
		} else if (*line == '>' && is_distinctive(line + 1)) {
			if (!json_object_get(added, path))
				json_object_set_new_nocheck(added, path, json_object());
			json_object_set_new_nocheck(json_object_get(added, path),
						    text_trim(line + 1), json_true());
			has_evidence = true;
		}
	}
	json_object_foreach(added, path, set)
		if (!has_half_of(changes, path, set))
			return false;
	return has_evidence;
}
