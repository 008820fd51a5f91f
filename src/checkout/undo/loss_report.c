#include "checkout/undo/loss_report.h"

#include <string.h>

#include "base/text.h"
#include "checkout/parent.h"
#include "checkout/undo/summary.h"

#define NAMES_SHOWN 3
#define LINES_SHOWN 10

static const struct {
	const char *before, *one, *many;
} nouns[] = {
	[LOSS_NESTED] = { "", "nested repository", "nested repositories" },
	[LOSS_BRANCH] = { "commits of ", "branch", "branches" },
	[LOSS_STASH] = { "", "stash entry", "stash entries" },
	[LOSS_EDITS] = { "uncommitted changes to ", "file", "files" },
	[LOSS_UNTRACKED] = { "", "untracked file", "untracked files" },
	[LOSS_UNSAVED] = { "", "file or directory", "files or directories" },
};

static char *describe(const struct strv *names, enum loss_kind kind)
{
	AUTO_BUF struct buf list = { 0 };

	if (kind == LOSS_REPOSITORY)
		return xstrdup("the repository");
	for (size_t i = 0; i < names->len && i < NAMES_SHOWN; i++)
		buf_addf(&list, "%s%.100s", i ? ", " : "", names->items[i]);
	return xasprintf("%s%zu %s (%s%s)", nouns[kind].before, names->len,
			 names->len == 1 ? nouns[kind].one : nouns[kind].many, list.data,
			 names->len > NAMES_SHOWN ? ", ..." : "");
}

/* What an undo took away was meant to go, and is set aside. */
static bool is_undo(const struct loss_report *report, const struct checkpoint *from)
{
	for (size_t i = 0; from[1].author == AUTHOR_USER && i < report->saves->len; i++) {
		const struct save *undo = &report->saves->items[i];

		if (undo->undoes && !strcmp(undo->undoes, report->changes->save->run) &&
		    undo->undoes_after == from->number)
			return true;
	}
	return false;
}

/* A few files are named in the command, so that it leaves all that the run did afterwards. */
static bool report_step(const struct loss_report *report, const struct checkpoint *from,
			bool is_shown)
{
	const struct changes *changes = report->changes;
	AUTO_FREE char *name = summary_name(changes->save, from);
	AUTO_STRV struct strv phrases = { 0 }, words = { 0 };
	bool is_users = from[1].author == AUTHOR_USER, names_files = from->number || is_users;

	for (enum loss_kind kind = 0; kind < LOSS_UNSAVED; kind++) {
		AUTO_STRV struct strv names = { 0 };

		for (size_t i = 0; i < report->count; i++)
			if (report->losses[i].from == from && report->losses[i].kind == kind)
				strv_add(&names, report->losses[i].name);
		if (names.len)
			strv_take(&phrases, describe(&names, kind));
		names_files &= !names.len || (kind >= LOSS_EDITS && names.len <= NAMES_SHOWN);
		for (size_t i = 0; names_files && i < names.len; i++) {
			AUTO_FREE char *path = undo_locate(changes->undo, names.items[i]);

			strv_take(&words, text_shell_word(path));
		}
	}
	if (!phrases.len || is_undo(report, from))
		return false;
	AUTO_FREE char *list = strv_join(&phrases, ", "), *files = strv_join(&words, " ");
	AUTO_FREE char *message = xasprintf(
		"work was lost in this run%s: %s; to see it: projbox changes %s; to get it back: "
		"projbox undo %s%s%s%.3000s",
		is_users ? ", between tool calls" : "", list, name,
		is_users && !names_files ? "--all " : "", name, names_files ? " " : "",
		names_files ? files : "");
	parent_send_finding(is_shown ? 0 : FINDING_UNREPORTED, changes->undo->root, message, NULL);
	return true;
}

bool loss_report_send(const struct loss_report *report)
{
	const struct changes *changes = report->changes;
	AUTO_STRV struct strv unsaved = { 0 };
	size_t lines = 0;

	for (size_t i = 0; i + 1 < changes->save->checkpoint_count; i++)
		lines += report_step(report, &changes->save->checkpoints[i], lines < LINES_SHOWN);
	if (lines > LINES_SHOWN)
		parent_report(changes->undo->root, "more work was lost; see: projbox log %s",
			      changes->save->run);
	for (size_t i = 0; i < report->count; i++)
		if (report->losses[i].from && report->losses[i].kind == LOSS_UNSAVED)
			strv_add(&unsaved, report->losses[i].name);
	AUTO_FREE char *phrase = unsaved.len ? describe(&unsaved, LOSS_UNSAVED) : NULL;
	if (phrase)
		parent_report(changes->undo->root,
			      "work was lost in this run, and undo CANNOT bring it back: %s had "
			      "not been saved; for the reason: projbox changes %s",
			      phrase, changes->save->run);
	return lines;
}
