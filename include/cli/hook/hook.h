#pragma once

/* The parts of `projbox hook`. docs/commands.md says what each writes. */

#include "policy/config/presets.h"
#include "policy/config/state.h"

/*
 * Installs git's side, in checked-out submodules too, and reports on it. Returns 0, 1 if the user
 * has lines to add, or -1.
 */
int hook_install(const struct repo *repo, const struct state *state, struct error *err);

/*
 * Makes one hook file call the guard beside it, keeping what the file did. Returns 0, 1 if the
 * file has to be left as it is, or -1. dir holds no links.
 */
int hook_file_add(const char *dir, const char *name, struct error *err);
int hook_file_remove(const char *dir, const char *name, struct error *err);

/* The lines that call the guard in guard_dir, which is sh text. The caller frees them. */
char *hook_file_lines(const char *name, const char *guard_dir);

/* Prints the lines that one hook file needs. They can be committed. */
void hook_advise_lines(const struct repo *repo, const char *dir, const char *name);

/* Says how husky or a relative core.hooksPath can lose the hook files in dir, and the cure. */
void hook_advise_upkeep(const struct repo *repo, const char *dir);

/* Whether dir is the one that husky generates, and whether its hook leads to those lines. */
bool hook_dir_is_huskys(const struct repo *repo, const char *dir);
bool hook_husky_calls_guard(const struct repo *repo, const char *dir, const char *name);

/* Sets hook.projbox in the repository's config, in one rename. A NULL command removes it. */
int hook_config_set(const struct repo *repo, const char *command, struct error *err);

/* In these, `agent` is the value of a `before_tool` line: its path is the title, and then these. */
enum { HOOK_EVENT, HOOK_FILE, HOOK_VARIABLE, HOOK_MOVED_FILE };

/* The agent's settings file, which the caller frees. */
char *hook_agent_path(const struct value_parts *agent, const char *home);
bool hook_agent_has(const struct value_parts *agent, const char *home);

/* Sets the guard's entry in those settings, changing no other byte. A NULL command removes it. */
int hook_agent_set(const struct value_parts *agent, const char *home, const char *command,
		   struct error *err);
