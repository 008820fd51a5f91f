#include "checkout/git/risk.h"

#include <string.h>

#include "base/text.h"

/* Sections in which nearly any key names a program, more configuration, or another transport. */
static const char risky_sections[] = "alias browser credential difftool filter gpg guitool hook "
				     "imap include includeif instaweb man mergetool pager "
				     "protocol sendemail url";

/* Matched at the end of a key's last part, so that keys of later git versions are caught too. */
static const char *const risky_endings[] = {
	"askpass", "browser",  "cmd",	   "command",	   "dir",	 "difffilter",	"driver",
	"editor",  "external", "helper",   "hook",	   "hookspath",	 "pager",	"prog",
	"program", "proxy",    "textconv", "tool",	   "uploadpack", "receivepack", "vcs",
	"viewer",  "twohead",  "octopus",  "mergeoptions",
};

/* What `git lfs install` sets. These run the user's own git-lfs, as they do for any repository. */
static const char *const lfs_filter[] = {
	"filter.lfs.clean=git-lfs clean -- %f",
	"filter.lfs.smudge=git-lfs smudge -- %f",
	"filter.lfs.process=git-lfs filter-process",
	"filter.lfs.smudge=git-lfs smudge --skip -- %f",
	"filter.lfs.process=git-lfs filter-process --skip",
	"filter.lfs.required=true",
};

bool risk_runs_command(const struct gitconfig_entry *entry)
{
	AUTO_FREE char *section = xstrndup(entry->key, strcspn(entry->key, "."));
	AUTO_FREE char *line = xasprintf("%s=%s", entry->key, entry->value);

	for (size_t i = 0; i < ARRAY_LEN(lfs_filter); i++)
		if (!strcmp(line, lfs_filter[i]))
			return false;
	if (text_among(section, risky_sections) || *entry->value == '!')
		return true;
	/* "helper::address" runs git-remote-helper, and ext:: runs the address itself. */
	if (text_ends(entry->key, "url") || text_ends(entry->key, "remote") ||
	    text_ends(entry->key, "pushdefault"))
		return text_after(entry->value + strcspn(entry->value, ":/"), "::") != NULL;
	if (text_after(entry->key, "lfs.customtransfer.") ||
	    text_after(entry->key, "lfs.extension."))
		return true;
	/* For any other key, "off" or "no" is the name of a directory or a program. "true" is git's
	 * own daemon. */
	if (text_ends(entry->key, "fsmonitor"))
		return gitconfig_is_true(entry->value) && strcmp(entry->value, "true") != 0;
	for (size_t i = 0; i < ARRAY_LEN(risky_endings); i++)
		if (text_ends(entry->key, risky_endings[i]))
			return *entry->value != '\0';
	return false;
}

bool risk_text_is_plain(const struct buf *text)
{
	AUTO_STRV struct strv lines = { 0 };

	for (size_t i = 0; i < text->len; i++)
		if ((unsigned char)text->data[i] < ' ' && text->data[i] != '\t' &&
		    text->data[i] != '\n')
			return false;
	strv_split(&lines, buf_str(text), "\n");
	STRV_EACH(line, &lines) {
		if (text_ends(line, "\\"))
			return false;
		if (*line == '[' &&
		    (strchr(line, '\\') || strcmp(line + strcspn(line, "]"), "]") != 0))
			return false;
	}
	return true;
}
