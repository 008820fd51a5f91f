#include "checkout/git/unsigned_commits.h"

#include <string.h>
#include <zlib.h>

#include "base/file.h"
#include "base/json.h"
#include "base/path.h"
#include "base/text.h"
#include "checkout/parent.h"
#include "policy/push_rules.h"

#define REFLOG "logs/HEAD"
#define REFLOG_MAX (16 * MIB)
#define OBJECT_MAX (256 * KIB)
#define HEADER_MAX (16 * KIB)
#define MAX_COMMITS 200
#define MAX_BRANCHES 10

/* What cannot be read is empty. */
static char *read_text(const char *dir, const char *name, size_t max, size_t from)
{
	AUTO_FREE char *path = path_join(dir, name);
	AUTO_BUF struct buf text = { 0 };

	if (file_read_exact(&text, path, max, IGNORE_ERROR) < 0 || text.len <= from)
		return xstrdup("");
	return xstrdup(text.data + from);
}

/* The object id that the text starts with, which the caller frees, or NULL. */
static char *leading_id(const char *text)
{
	size_t len = text ? strspn(text, "0123456789abcdef") : 0;

	return len == 40 || len == 64 ? xstrndup(text, len) : NULL;
}

/* A loose commit up to its message, which the caller frees, or NULL. */
static char *read_header(const struct checkout *checkout, const char *id)
{
	AUTO_FREE char *path = xasprintf("%s/objects/%.2s/%s", checkout->common_dir, id, id + 2);
	AUTO_BUF struct buf packed = { 0 };
	char object[HEADER_MAX + 2] = { 0 };
	uLongf len = HEADER_MAX;

	if (file_read_exact(&packed, path, OBJECT_MAX, IGNORE_ERROR) < 0)
		return NULL;
	/* A long message does not fit, which is no matter. */
	uncompress((Bytef *)object, &len, (const Bytef *)packed.data, packed.len);
	const char *header = object + strlen(object) + 1, *end = strstr(header, "\n\n");
	return text_after(object, "commit ") && end ? xstrndup(header, (size_t)(end - header))
						    : NULL;
}

static void add_branch(struct strv *branches, const char *name, size_t len)
{
	AUTO_FREE char *ref = xasprintf("refs/heads/%.*s", (int)len, name);

	if (branches->len < MAX_BRANCHES && len < 256 && *name != '-' && push_ref_is_valid(ref))
		strv_add_new(branches, ref + strlen("refs/heads/"));
}

bool reflog_makes_commit(const char *message)
{
	AUTO_FREE char *action = xstrndup(message, strcspn(message, ":"));

	return !text_among(action, "checkout reset clone Branch") && *message &&
	       !text_after(action, "fetch") && !text_ends(action, "(start)") &&
	       !text_ends(action, "(finish)") && !text_ends(action, "(abort)") &&
	       !text_ends(action, "(reset)") &&
	       !text_among(message + strlen(action) + strspn(message + strlen(action), ": "),
			   "fast-forward");
}

/* Each line is "OLD NEW WHO WHEN<tab>MESSAGE". */
void reflog_read(json_t *made, struct strv *branches, const char *git_dir, size_t from)
{
	AUTO_FREE char *reflog = read_text(git_dir, REFLOG, REFLOG_MAX, from);
	const char *text = reflog;

	for (const char *end; (end = strchr(text, '\n')); text = end + 1) {
		AUTO_FREE char *line = xstrndup(text, (size_t)(end - text));
		const char *space = strchr(line, ' '), *tab = strchr(line, '\t');
		AUTO_FREE char *id = leading_id(space ? space + 1 : NULL);

		if (!id || !tab)
			continue;
		const char *left = text_after(tab + 1, "checkout: moving from ");
		if (left && branches)
			add_branch(branches, left, strcspn(left, " "));
		if (reflog_makes_commit(tab + 1))
			json_object_set_new(made, id, json_true());
	}
}

/* Goes down the first parents, for as long as they were made during the run. */
static void examine(struct strv *advice, const struct checkout *checkout, const json_t *made,
		    const char *tip, const char *branch)
{
	AUTO_FREE char *id = leading_id(tip);
	AUTO_FREE char *base = NULL;
	AUTO_FREE char *word = text_shell_word(branch);
	bool met_merge = false, has_merge = false;
	int count = 0;

	for (int i = 0; id && i < MAX_COMMITS && json_object_get(made, id); i++) {
		AUTO_FREE char *header = read_header(checkout, id);

		if (!header)
			break;
		const char *parent = strstr(header, "\nparent ");
		mem_replace(&id, leading_id(parent ? parent + strlen("\nparent ") : NULL));
		met_merge |= parent && strstr(parent + 1, "\nparent ");
		if (strstr(header, "\ngpgsig"))
			continue;
		count++;
		has_merge = met_merge;
		mem_replace(&base, id ? xstrndup(id, 12) : xstrdup("--root"));
	}
	if (!count)
		return;

	/* A rebase would flatten a merge, or rewrite the commits that it brought in. */
	AUTO_FREE char *cure =
		has_merge ? xasprintf("there is a merge among them, so sign them by hand; to list "
				      "them: git log --first-parent -%d %s",
				      count, word)
			  : xasprintf("to sign, run outside the sandbox: git rebase --force-rebase "
				      "--gpg-sign %s %s",
				      base, word);
	strv_take(advice,
		  xasprintf("%d new commit%s on %s %s unsigned, as your key stays outside; %s",
			    count, count == 1 ? "" : "s", branch, count == 1 ? "is" : "are", cure));
}

void unsigned_commits_find(struct strv *advice, const struct checkout *checkout, long long mark)
{
	AUTO_STRV struct strv branches = { 0 };
	AUTO_FREE char *head = read_text(checkout->git_dir, "HEAD", KIB, 0);
	AUTO_JSON json_t *made = json_object();
	const char *current = text_after(head, "ref: refs/heads/");

	if (current)
		add_branch(&branches, current, strcspn(current, "\n"));
	reflog_read(made, &branches, checkout->git_dir, (size_t)mark);
	examine(advice, checkout, made, head, "HEAD");
	STRV_EACH(branch, &branches) {
		AUTO_FREE char *ref = xasprintf("refs/heads/%s", branch);
		AUTO_FREE char *tip = read_text(checkout->common_dir, ref, KIB, 0);

		examine(advice, checkout, made, tip, branch);
	}
}

int do_find_unsigned(struct order *order, struct error *err)
{
	struct checkout checkout = order_checkout(order);
	AUTO_STRV struct strv advice = { 0 };

	(void)err;
	unsigned_commits_find(&advice, &checkout, order_number(order));
	parent_send_list(0, &advice);
	return 0;
}
