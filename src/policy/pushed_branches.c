#include "policy/pushed_branches.h"

#include <string.h>

#include "base/text.h"

#define MAX_BYTES (16 * MIB)

static char *file_of(const struct state *state, const char *list, const char *remote)
{
	AUTO_FREE char *name = xasprintf("%s%s", list, remote);

	return state_file_for(state->dir, "branches", name);
}

int branches_read(struct strv *refs, const struct state *state, const char *list,
		  const char *remote, struct error *err)
{
	AUTO_FREE char *path = file_of(state, list, remote);
	AUTO_BUF struct buf text = { 0 };

	if (file_read(&text, path, MAX_BYTES, err) < 0)
		return file_was_missing(err) ? 0 : -1;
	const char *lines = text_after(buf_str(&text), BRANCHES_FORMAT "\n");
	if (!lines)
		return error_set(err, "%s is not in the format '%s'; upgrade projbox or remove it",
				 path, BRANCHES_FORMAT);
	strv_split(refs, lines, "\n");
	return 0;
}

int branches_change(const struct state *state, const char *list, const char *remote,
		    const struct strv *added, const struct strv *gone, struct error *err)
{
	AUTO_CLOSE int lock = state_lock(state, err);
	AUTO_FREE char *path = file_of(state, list, remote);
	AUTO_STRV struct strv refs = { 0 };
	AUTO_BUF struct buf text = { 0 };

	if (lock < 0 || branches_read(&refs, state, list, remote, err) < 0)
		return -1;
	STRV_EACH(ref, added)
		strv_add_new(&refs, ref);
	buf_adds(&text, BRANCHES_FORMAT "\n");
	for (size_t i = refs.len > BRANCHES_MAX ? refs.len - BRANCHES_MAX : 0; i < refs.len; i++)
		if (!gone || !strv_has(gone, refs.items[i]))
			buf_addf(&text, "%s\n", refs.items[i]);
	return file_replace_exact(path, &text, 0600, err);
}

/* A server on a file system that ignores case takes either spelling for its default branch. */
enum branch_kind branches_kind(const struct repo *repo, const struct strv *created,
			       const char *head, const char *ref)
{
	if (head && !strcasecmp(ref, head))
		return BRANCH_DEFAULT;
	return strv_has(created, ref) || (repo->branch && !strcmp(ref, repo->branch))
		       ? BRANCH_AGENTS
		       : BRANCH_OTHERS;
}
