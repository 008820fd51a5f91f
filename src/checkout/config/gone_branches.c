#include "checkout/config/gone_branches.h"

#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "checkout/git/reftable.h"
#include "repo/gitdir.h"

#define PACKED_REFS_MAX_BYTES (256 * MIB)

/* The branch that a change gives a setting to, which the caller frees, or NULL. */
static char *ref_of(struct gitconfig *changes, const char *key)
{
	AUTO_FREE char *branch = gitconfig_subsection(key, "branch", strrchr(key, '.') + 1);

	return branch && gitconfig_count(changes, key) ? xasprintf("refs/heads/%s", branch) : NULL;
}

static bool may_be_loose(const char *common_dir, const char *ref)
{
	AUTO_FREE char *path = path_join(common_dir, ref);
	struct stat st;

	return lstat(path, &st) < 0 ? !file_errno_is_missing() : !S_ISDIR(st.st_mode);
}

/* Works as reftable_read_branches() does. A ref's line is "ID NAME". */
static bool read_packed(json_t *refs, const char *common_dir)
{
	AUTO_FREE char *path = path_join(common_dir, "packed-refs");
	AUTO_BUF struct buf text = { 0 };
	struct error err;

	if (file_read_exact(&text, path, PACKED_REFS_MAX_BYTES, &err) < 0)
		return file_was_missing(&err);
	for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));) {
		const char *id = strsep(&line, " ");

		if (line && json_object_get(refs, line))
			json_object_set_new_nocheck(refs, line, json_string_nocheck(id));
	}
	return true;
}

void gone_branches_select(struct gitconfig *gone, struct gitconfig *rest, struct gitconfig *changes,
			  const char *path)
{
	AUTO_FREE char *name = gitdir_config_name(path), *git_dir = path_parent(name);
	AUTO_FREE char *common_dir = gitdir_common(git_dir), *head = reftable_any_head(git_dir);
	AUTO_JSON json_t *sought = json_object();

	/* git packs a ref before it removes the loose one, so those are looked at first. */
	GITCONFIG_EACH_KEY(key, changes) {
		AUTO_FREE char *ref = ref_of(changes, key);

		if (ref && !may_be_loose(common_dir, ref))
			json_object_set_new_nocheck(sought, ref, json_null());
	}
	/* The branch that is checked out has no ref until its first commit. */
	if (head && text_after(head, "ref: "))
		json_object_del(sought, text_after(head, "ref: "));
	bool (*read_refs)(json_t *, const char *) =
		file_exists_in(common_dir, "reftable") ? reftable_read_branches : read_packed;
	if (json_object_size(sought) && !read_refs(sought, common_dir))
		json_object_clear(sought);

	GITCONFIG_EACH_KEY(key, changes) {
		AUTO_FREE char *ref = ref_of(changes, key);
		bool is_gone = ref && json_object_get(sought, ref) && !*json_text(sought, ref);

		gitconfig_copy_key(is_gone ? gone : rest, changes, key);
	}
}
