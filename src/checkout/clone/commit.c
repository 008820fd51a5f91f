/*
 * Commits a copy's uncommitted work. The copy never learns of that commit. So once the user has
 * merged one, the next must descend from it, or git would take the two for rival changes.
 */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "checkout/clone/work.h"

#define MESSAGE_TEXT "Uncommitted work in the private copy"
#define RECORD_MAX (16 * MIB)

struct merged {
	char *commit, *base; /* `base` was the copy's HEAD then, or NULL */
};

static void merged_release(struct merged *merged)
{
	free(merged->commit);
	free(merged->base);
}

/* Finds the newest commit of the record that a ref of the user's own leads to. */
static int find_merged(struct merged *merged, const struct work *work, const char *record,
		       const struct strv *start_ids, struct error *err)
{
	AUTO_FREE char *view = work_view_real(work, err);
	AUTO_STRV struct strv commits = { 0 };
	AUTO_BUF struct buf range = { 0 };

	STRV_EACH(id, start_ids)
		buf_addf(&range, "^%s\n", id);
	if (!view || work_ask(work, view,
			      GIT_ARGS("rev-list", "--topo-order", "--ignore-missing",
				       "--exclude=refs/heads/projbox/*", "--all", "--stdin"),
			      &range, &commits, err) < 0)
		return -1;
	STRV_EACH(commit, &commits) {
		AUTO_FREE char *lead = xasprintf("\n%s ", commit);
		const char *line = strstr(record, lead);

		if (!line)
			continue;
		line += strlen(lead);
		merged->commit = xstrdup(commit);
		merged->base = *line && *line != '\n' ? xstrndup(line, strcspn(line, "\n")) : NULL;
		break;
	}
	return 0;
}

int work_list_changed(const struct work *work, const char *from, const char *to, struct strv *names,
		      struct error *err)
{
	return work_ask(work, work->view,
			from ? GIT_ARGS("diff-tree", "-z", "-r", "--name-only", from, to)
			     : GIT_ARGS("ls-tree", "-z", "-r", "--name-only", to),
			NULL, names, err);
}

/* If the agent has put all of that work aside, a commit on top of it would revert it. */
static int is_continued(const struct work *work, const struct merged *merged, const char *tree,
			struct error *err)
{
	AUTO_STRV struct strv lacked = { 0 }, then = { 0 }, now = { 0 };

	if (work_ask(work, work->view,
		     GIT_ARGS("rev-list", "-1", merged->commit, "--not", work->head), NULL, &lacked,
		     err) < 0 ||
	    work_list_changed(work, merged->base, merged->commit, &then, err) < 0 ||
	    work_list_changed(work, merged->base, tree, &now, err) < 0)
		return -1;
	strv_sort(&now);
	STRV_EACH(name, &then)
		if (lacked.len && mem_find(now.items, now.len, sizeof(char *), name))
			return true;
	return false;
}

/* Its date is that of its files, so the same work gives the same commit. */
static int commit(struct work *work, const char *tree, const char *first, const char *second,
		  struct strv *made, struct error *err)
{
	AUTO_FREE char *date = xasprintf("@%lld +0000", (long long)work->newest_s);

	env_set(&work->undo.git_env, "GIT_AUTHOR_DATE", date);
	env_set(&work->undo.git_env, "GIT_COMMITTER_DATE", date);
	return work_ask(work, work->view,
			GIT_ARGS("commit-tree", tree, "-m", MESSAGE_TEXT, first ? "-p" : NULL,
				 first, second ? "-p" : NULL, second),
			NULL, made, err);
}

int work_commit(struct work *work, bool has_changes, const struct strv *start_ids,
		const char *record_file, char **tip, struct error *err)
{
	AUTO(merged_release) struct merged merged = { 0 };
	AUTO_STRV struct strv written = { 0 }, differing = { 0 }, made = { 0 };
	AUTO_BUF struct buf record = { 0 };

	*tip = xstrdup(work->head);
	if (!has_changes && !work->head)
		return 0;
	if ((file_read_exact(&record, record_file, RECORD_MAX, err) < 0 &&
	     !file_was_missing(err)) ||
	    (record.len && find_merged(&merged, work, record.data, start_ids, err) < 0) ||
	    (has_changes && work_ask(work, work->view, GIT_ARGS("write-tree", "--missing-ok"), NULL,
				     &written, err) < 0))
		return -1;
	AUTO_FREE char *tree =
		written.len ? xstrdup(*written.items) : xasprintf("%s^{tree}", work->head);
	int continues = merged.commit ? is_continued(work, &merged, tree, err) : false;
	if (continues < 0 || (!continues && !has_changes))
		return continues;
	bool has_moved = work->head && !(merged.base && !strcmp(merged.base, work->head));
	if (continues && !has_moved) {
		if (work_list_changed(work, merged.commit, tree, &differing, err) < 0)
			return -1;
		mem_replace(tip, xstrdup(merged.commit));
		if (!differing.len)
			return 0;
	}
	if (commit(work, tree, *tip, continues && has_moved ? merged.commit : NULL, &made, err) < 0)
		return -1;
	mem_replace(tip, xstrdup(*strv_items(&made)));
	if (strstr(buf_str(&record), *tip))
		return 0;
	buf_addf(&record, "\n%s %s", *tip, work->head ? work->head : "");
	return file_replace_exact(record_file, &record, 0600, err);
}
