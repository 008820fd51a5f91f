/*
 * A shell script gets a few lines at its top, so that it keeps its name, place and input. Anything
 * else is kept beside the hook under another name, and a new script runs it after the guard.
 */

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/embedded.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/hook/hook.h"

#define HOOK_MAX_BYTES (64 * MIB)
#define BEGIN "# projbox: begin"
#define END "# projbox: end\n"
#define OUR_SHEBANG "#!/bin/sh\n# Written by 'projbox hook install'.\n"
#define HERE "${0%/*}"
/* A subshell is cheaper, but only in our own files is the shell known to be a plain sh. */
#define RUN_IN_SUBSHELL "(set -- @HOOK@ && . \"@DIR@/projbox-guard\")"
#define RUN_IN_NEW_SHELL "sh \"@DIR@/projbox-guard\" @HOOK@"
#define KEPT_SUFFIX ".before-projbox"
/* Holds links to kept hooks under their old names, for those that look at their name. */
#define NAMES_DIR "projbox-names"

/* Where pre-commit and lefthook move a hook that they find in their way. */
static const char *const moved_suffixes[] = { "", ".legacy", ".old" };

/*
 * Reads a hook, or a link's target if that can be read. Returns the mode of the name itself, 0 if
 * it is missing, or -1.
 */
static int load(struct buf *text, const char *path, struct error *err)
{
	struct stat st;

	if (lstat(path, &st) < 0)
		return 0;
	if (S_ISLNK(st.st_mode))
		file_read(text, path, HOOK_MAX_BYTES, IGNORE_ERROR);
	else if (file_read_exact(text, path, HOOK_MAX_BYTES, err) < 0)
		return -1;
	return (int)st.st_mode;
}

static char *fill_lines(const char *name, const char *guard_dir, const char *run)
{
	const char *lines =
		embedded_text(strcmp(name, "reference-transaction") ? "hooks/call.sh"
								    : "hooks/call-for-branches.sh");
	AUTO_FREE char *running = text_replace(lines, "@RUN@", run);

	return text_fill(running, "@HOOK@", name, "@DIR@", guard_dir, "# shellcheck shell=sh\n", "",
			 NULL);
}

char *hook_file_lines(const char *name, const char *guard_dir)
{
	return fill_lines(name, guard_dir, RUN_IN_NEW_SHELL);
}

/* Takes our lines out of text. Returns where they were, or 0. */
static size_t cut_lines(struct buf *text)
{
	const char *begin = text->data ? strstr(text->data, "\n" BEGIN) : NULL;
	const char *end = begin ? strstr(begin, "\n" END) : NULL;

	if (!end)
		return 0;
	size_t at = (size_t)(begin - text->data) + 1, len = (size_t)(end - begin) + strlen(END);
	memmove(text->data + at, text->data + at + len, text->len - at - len);
	buf_resize(text, text->len - len);
	return at;
}

/* The length of a script's first line, if that names a POSIX shell; otherwise 0. */
static size_t shell_shebang(const struct buf *text)
{
	size_t len = strcspn(buf_str(text), "\n");
	AUTO_FREE char *line = xstrndup(buf_str(text), len);
	AUTO_STRV struct strv words = { 0 };

	if (!text_after(line, "#!") || len == text->len)
		return 0;
	strv_split(&words, line + 2, " \t");
	STRV_EACH(word, &words)
		if (*word != '-' && strcmp(path_base(word), "env") != 0)
			return text_among(path_base(word), "sh bash dash ksh zsh") ? len + 1 : 0;
	return 0;
}

static bool mentions(const struct buf *text, const char *words)
{
	AUTO_STRV struct strv list = { 0 };

	strv_split(&list, words, " ");
	STRV_EACH(word, &list)
		if (strstr(buf_str(text), word))
			return true;
	return false;
}

static int make_link(const char *target, const char *path, struct error *err)
{
	if (file_remove_exact(path, err) < 0)
		return -1;
	return symlink(target, path) < 0 ? error_errno(err, "cannot make %s", path) : 0;
}

/* Copies rather than renames, so that the hook's name never leads to nothing. */
static int keep(const struct buf *text, int mode, const char *path, const char *kept,
		struct error *err)
{
	char target[PATH_MAX] = "";

	if (!S_ISLNK(mode))
		return file_save_exact(kept, text, mode & 0777, err);
	if (readlink(path, target, sizeof(target) - 1) < 0)
		return error_errno(err, "cannot read %s", path);
	return make_link(target, kept, err);
}

static void add_chain(struct buf *script, const char *name, bool by_name)
{
	AUTO_FREE char *next = by_name ? xasprintf("%s/" NAMES_DIR "/%s", HERE, name)
				       : xasprintf("%s/%s" KEPT_SUFFIX, HERE, name);

	buf_addf(script, "[ ! -x \"%s\" ] || exec \"%s\" \"$@\"\n", next, next);
}

/* Puts the hook aside, and appends the line that runs it to script. Returns 1 if it cannot. */
static int chain(struct buf *script, const struct buf *text, int mode, const char *dir,
		 const char *name, struct error *err)
{
	AUTO_FREE char *path = path_join(dir, name);
	AUTO_FREE char *kept = xasprintf("%s" KEPT_SUFFIX, path);
	AUTO_FREE char *names = path_join(dir, NAMES_DIR);
	AUTO_FREE char *alias = path_join(names, name);
	AUTO_FREE char *target = xasprintf("../%s" KEPT_SUFFIX, name);
	AUTO_BUF struct buf earlier = { 0 };
	/* Guess whether the hook needs its name or its directory. A binary gets its name. */
	bool by_name = strlen(buf_str(text)) < text->len ||
		       mentions(text, "basename {0## argv[0] PROGRAM_NAME ).name ).stem");
	bool by_dir = mentions(text, "dirname {0%/ .parent") &&
		      !mentions(text, "readlink realpath resolve");

	int earlier_mode = load(&earlier, kept, err);
	if (earlier_mode < 0)
		return -1;
	if ((by_name && by_dir) || (earlier_mode && !buf_equal(&earlier, text)))
		return 1;
	if (keep(text, mode, path, kept, err) < 0 ||
	    (by_name && (dir_make_exact(names, err) < 0 || make_link(target, alias, err) < 0)))
		return -1;
	add_chain(script, name, by_name);
	return 0;
}

int hook_file_add(const char *dir, const char *name, struct error *err)
{
	AUTO_FREE char *path = path_join(dir, name);
	AUTO_FREE char *lines = hook_file_lines(name, HERE);
	AUTO_FREE char *own_lines = fill_lines(name, HERE, RUN_IN_SUBSHELL);
	AUTO_BUF struct buf text = { 0 }, script = { 0 };
	int mode = load(&text, path, err);

	if (mode < 0)
		return -1;
	size_t at = S_ISLNK(mode) || !(mode & S_IXUSR) ? 0 : shell_shebang(&text);
	if (at) {
		size_t was_at = cut_lines(&text);

		at = was_at ? was_at : at;
		buf_add(&script, text.data, at);
		buf_adds(&script, text_after(text.data, OUR_SHEBANG) ? own_lines : lines);
		buf_add(&script, text.data + at, text.len - at);
		return file_save_exact(path, &script, mode & 0777, err);
	}
	buf_addf(&script, OUR_SHEBANG "%s", own_lines);
	/* One of our own that lost its mode must not be kept, and run, as if it were the user's. */
	if (!S_ISLNK(mode) && text_after(buf_str(&text), OUR_SHEBANG))
		return file_save_exact(path, &text, 0755, err);
	int result = mode ? chain(&script, &text, mode, dir, name, err) : 0;
	return result ? result : file_save_exact(path, &script, 0755, err);
}

static bool is_bare_chain(const struct buf *text, const char *name, bool by_name)
{
	AUTO_BUF struct buf ours = { 0 };

	buf_adds(&ours, OUR_SHEBANG);
	add_chain(&ours, name, by_name);
	return !strcmp(buf_str(text), ours.data);
}

static int put_back(const char *path, const char *dir, const char *name, struct error *err)
{
	AUTO_FREE char *kept = xasprintf("%s/%s" KEPT_SUFFIX, dir, name);
	AUTO_FREE char *names = path_join(dir, NAMES_DIR);
	AUTO_FREE char *alias = path_join(names, name);

	if (!file_exists(kept))
		return file_remove_exact(path, err);
	if (rename(kept, path) < 0)
		return error_errno(err, "cannot move %s back", kept);
	if (file_remove_exact(alias, err) < 0)
		return -1;
	rmdir(names);
	return 0;
}

static int remove_from(const char *path, const char *dir, const char *name, struct error *err)
{
	AUTO_BUF struct buf text = { 0 };
	int mode = load(&text, path, err);

	if (mode < 0)
		return -1;
	if (S_ISLNK(mode) || !cut_lines(&text))
		return 0;
	if (!strcmp(text.data, OUR_SHEBANG))
		return file_remove_exact(path, err);
	if (is_bare_chain(&text, name, false) || is_bare_chain(&text, name, true))
		return put_back(path, dir, name, err);
	return file_save_exact(path, &text, mode & 0777, err);
}

int hook_file_remove(const char *dir, const char *name, struct error *err)
{
	AUTO_FREE char *kept = xasprintf("%s/%s" KEPT_SUFFIX, dir, name);

	for (size_t i = 0; i < ARRAY_LEN(moved_suffixes); i++) {
		AUTO_FREE char *path = xasprintf("%s/%s%s", dir, name, moved_suffixes[i]);

		if (remove_from(path, dir, name, err) < 0)
			return -1;
	}
	if (file_exists(kept))
		notice("your earlier %s hook stays at %s, since its place was changed", name, kept);
	return 0;
}
