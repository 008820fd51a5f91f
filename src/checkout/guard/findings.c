#include "checkout/guard/findings.h"

#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "checkout/parent.h"

struct finding {
	_Atomic(struct finding *) next;
	ino_t inode;	     /* of `dir`, or 0 */
	char *message, *dir; /* these follow the path */
	char path[];
};

static ino_t inode_of(const char *dir)
{
	struct stat st;

	return lstat(dir, &st) < 0 ? 0 : st.st_ino;
}

/* It joins the list in one step, once it is whole, so a kill at any point leaves the list sound. */
static void append(struct tally *tally, size_t at, const char *dir, const char *path,
		   const char *message)
{
	struct finding *finding = (void *)(tally->findings + at);
	_Atomic(struct finding *) *end = &tally->first_finding;

	finding->inode = inode_of(dir);
	finding->message = stpcpy(finding->path, path) + 1;
	finding->dir = stpcpy(finding->message, message) + 1;
	stpcpy(finding->dir, dir);
	while (*end || !atomic_compare_exchange_strong(end, &(struct finding *){ NULL }, finding))
		end = &(*end)->next;
}

void findings_add_in(const struct guard *guard, const char *dir, const char *path,
		     const char *format, ...)
{
	va_list args;

	va_start(args, format);
	AUTO_FREE char *message = xvasprintf(format, args);
	va_end(args);
	/* A whole number of structures, so that the next is aligned. */
	size_t len = strlen(path) + strlen(message) + strlen(dir) + 3;
	size_t size = (2 + len / sizeof(struct finding)) * sizeof(struct finding);
	size_t at = atomic_fetch_add(&guard->tally->finding_bytes, size);

	if (at + size <= FINDINGS_MAX_BYTES) {
		append(guard->tally, at, dir, path, message);
	} else if (at <= FINDINGS_MAX_BYTES) {
		/* Only one caller gets here, and has all of the room past the limit. */
		AUTO_FREE char *root = text_shell_word(guard->roots.items[0]);
		AUTO_FREE char *common = text_shell_word(guard->roots.items[1]);
		AUTO_FREE char *last =
			xasprintf("there was too much to list; to see what else was moved aside: "
				  "find %s %s -name '*.aside-%s-*'",
				  root, common, guard->plan->run_id);

		append(guard->tally, at, "", guard->roots.items[0], last);
	}
}

/* The directory is quoted by itself, so that it can be replaced. */
char *findings_word(const char *dir, const char *path)
{
	const char *below = path_below(path, dir);

	if (!below || !*below)
		return text_shell_word(path);
	AUTO_FREE char *first = text_shell_word(dir);
	AUTO_FREE char *rest = text_shell_word(below);
	return xasprintf("%s/%s", first, rest);
}

void findings_send(struct guard *guard)
{
	size_t count = 0;

	for (const struct finding *at = guard->tally->first_finding; at; at = at->next) {
		if (++count <= guard->sent_count)
			continue;
		unsigned flags = count <= guard->tally->logged_count ? FINDING_LOGGED : 0;
		flags |= strcmp(at->dir, FINDINGS_LOG_ONLY) ? 0 : FINDING_UNREPORTED;
		parent_send_finding(flags, at->path, at->message, NULL);
	}
	guard->sent_count = count;
}

void findings_correct(const struct guard *guard, const struct strv *git_dirs)
{
	AUTO_FREE ino_t *inodes = xcalloc(git_dirs->len + 1, sizeof(*inodes));

	for (size_t i = 0; guard->tally->first_finding && i < git_dirs->len; i++)
		inodes[i] = inode_of(git_dirs->items[i]);
	for (const struct finding *at = guard->tally->first_finding; at; at = at->next) {
		if (*at->dir != '/' || inode_of(at->dir) == at->inode)
			continue;
		AUTO_FREE char *dir = roots_now(guard, at->dir);
		for (size_t i = 0; at->inode && i < git_dirs->len; i++)
			if (inodes[i] == at->inode)
				mem_replace(&dir, xstrdup(git_dirs->items[i]));
		if (!strcmp(dir, at->dir))
			continue;
		AUTO_FREE char *old_word = text_shell_word(at->dir);
		AUTO_FREE char *new_word = text_shell_word(dir);
		AUTO_FREE char *old = xasprintf(" %s/", old_word);
		AUTO_FREE char *new = xasprintf(" %s/", new_word);
		AUTO_FREE char *message = text_replace(at->message, old, new);
		parent_send_finding(0, at->path, message, at->message);
	}
}
