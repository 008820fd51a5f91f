#pragma once

/* Presets describe agents, toolchains and forges. docs/keys.md gives their format. */

#include "policy/config/settings.h"
#include "repo/repo.h"

struct preset {
	char *name;
	struct settings settings; /* with those of the presets that it includes */
	bool detected;		  /* a marker of it was in the checkout at launch */
	char *marker;		  /* that file, if it was found only in git's index, or NULL */
	struct strv dirs;	  /* the first few that hold a marker */
};

/* Environment variables such as GNUPGHOME relocate the files that presets name. */
struct move {
	char *usual;  /* as presets write it: "~/.gnupg" */
	char *actual; /* absolute */
};

struct moves {
	struct move *items;
	size_t len;
};

struct presets {
	struct preset *items;
	size_t len;
	struct moves moves;
};

#define PRESETS_EACH(item, list)                                                                   \
	for (struct preset *item = (list)->items; item && item < (list)->items + (list)->len;      \
	     item++)

/* Loads the built-in presets, their lines for macOS, and the user's. Files of one name add up. */
int presets_load(struct presets *presets, const char *config_dir, bool for_macos,
		 struct error *err);

bool preset_is(const struct preset *preset, const char *kind);

/* Appends every preset's values of a key. `presets` may be NULL. */
void presets_list_values(struct strv *values, const struct presets *presets, enum key_id key);

/* Returns the preset of that name and kind, or NULL with the known names in the hint. */
const struct preset *presets_named(const struct presets *presets, const char *kind,
				   const char *name, struct error *err);

/* Returns the preset of the agent that a command starts, or NULL. */
const struct preset *presets_for_command(const struct presets *presets, const char *command);

/* Returns a preset's path after one relocation, or NULL if unaffected. The caller frees it. */
char *move_apply(const struct move *move, const char *usual);

/* Does the same with the most specific relocation that applies. */
char *relocations_find(const struct moves *moves, const char *usual);

/* The most directories of one toolchain whose settings are read. */
#define PRESET_MAX_DIRS 32

/*
 * Sets `detected` on the presets that have a marker in one of `dirs` or, with `in_index`, among the
 * tracked files. Other people's code, as below `node_modules` or `vendor`, does not count there.
 */
int markers_detect(struct presets *presets, const struct repo *repo, const struct strv *dirs,
		   bool in_index, struct error *err);
