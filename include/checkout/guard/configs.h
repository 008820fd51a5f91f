#pragma once
/* Keys that can run commands, in git config files that the agent can write. */

#include "checkout/guard/baseline.h"
#include "repo/gitconfig.h"

/* Quarantines those that the file, and the files that it includes, did not have at launch. */
void configs_check(const struct checked_dir *checked, const char *path);

/* The same for one resolved path, whatever the plan says of it. Returns whether it had any. */
bool configs_disarm(const struct checked_dir *checked, const char *path);

/* A path in git's config as an absolute one, which the caller frees. */
char *configs_expand(const struct guard *guard, const char *value, const char *dir);

struct config_reading {
	struct buf text;
	struct gitconfig all, risky;
	bool is_read;
	bool unusual; /* git might find a key in it that we do not */
};

#define AUTO_CONFIG_READING AUTO(configs_release)
void configs_release(struct config_reading *reading);

/*
 * Whether a file has any that `before` lacks, or cannot be read for certain. If not, `safe` gets
 * its text. If so, the file is not trusted to remove anything: `safe` gets `before` with the other
 * keys.
 */
bool configs_screen(struct config_reading *reading, struct buf *safe, struct scan_access *scan,
		    const char *path, const struct buf *before);

/* What is left where a file was quarantined. */
enum config_remains {
	CONFIG_GONE,
	CONFIG_MENDED,	       /* its harmless keys */
	CONFIG_MENDED_BLOCKED, /* the same, but git cannot take its lock */
};

/* Stores a quarantined file, and says how to restore it. */
void configs_report(struct scan_access *scan, const char *path,
		    const struct config_reading *reading, const char *renamed,
		    enum config_remains remains);
