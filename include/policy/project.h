#pragma once

/* A project is the context that stays fixed during a run. Each policy reload starts from it. */

#include "base/json.h"
#include "policy/config/presets.h"
#include "policy/config/state.h"
#include "policy/writable.h"

#define POLICY_FILE ".agentbox.ini"

/* Inside, it holds the name of the agent's preset, if the run has one. */
#define AGENT_VARIABLE "PROJBOX_AGENT"

/* What `home = hidden` hides, besides the home. */
#define USERS_DATA "/home /Users /root /mnt /media /Volumes"

struct options {
	struct settings settings; /* --allow, --deny, --write, --local */
	const char *agent;
	const char *clone;  /* the name that --clone gave, which may be empty; NULL without that */
	const char *report; /* the file of --report, or NULL */
	bool trust, automatic, quiet, explains, strict, acp;
	bool is_wrapped;      /* projbox was started under the agent's name */
	bool for_macos;	      /* the policy is for Seatbelt, whatever system this is */
	char *const *command; /* ends with NULL; may itself be NULL or empty */
	char *const *argv;    /* projbox's own, whole */
};

/* Another checkout, which a `write` line names. */
struct sibling {
	struct repo repo;
	struct state state;
	char *label; /* " of ~/lib", with which the sources of its remotes end */
};

struct project {
	const struct options *options;
	struct repo repo;
	struct state state;
	struct presets presets;
	const struct preset *agent; /* NULL if the command is no known agent */
	bool is_direct;		    /* the command is that agent, and no launcher of it */
	bool speaks_acp;	    /* to an editor, on its standard input and output */
	char *agent_state;	    /* its private state directory, or NULL */
	char *policy_file;	    /* the repository's */
	char *rules_file;	    /* the user's rules for this repository */
	char uid[12];
	char *nested;		 /* where an earlier run could have made this repository, or NULL */
	struct settings trusted; /* with --trust, the approval as it stands for this run */

	/* What the sandbox writes, and where that is saved: the two above, or a private copy's. */
	const struct repo *work;
	const struct state *store;

	/* These are set by project_settle(), which policy_load() calls. */
	struct writable writable;
	struct strv tool_env; /* the environment for programs run outside the sandbox */
	char *ssh_command;    /* the repository's own core.sshCommand, if it is approved */
	struct strv tools;    /* those programs, as NAME=PATH */
	struct sibling *siblings;
	size_t sibling_count;
};

/* options must outlive the project, which lasts until the process ends and is never freed. */
int project_open(struct project *project, const struct options *options, struct error *err);

/* The same, but outside a checkout it is the project of an empty one, which must not be run. */
int project_open_anywhere(struct project *project, const struct options *options,
			  struct error *err);

/* Computes the agent's writable paths, and finds the user's programs outside them. */
void project_settle(struct project *project, const struct settings *effective,
		    const struct settings *approval);

/* After that, opens the other checkouts that may be written. Returns whether any is new. */
bool project_find_siblings(struct project *project);

/* The checkout whose remote has that source, if it is a sibling; or NULL. */
const struct sibling *project_sibling_of(const struct project *project, const char *source);

/* Returns the path of git, ssh, $GIT_SSH or a `url_command` as found at launch, or NULL. */
const char *project_tool(const struct project *project, const char *name);

/*
 * Returns what such a tool prints, which the caller frees; "" if it fails. Tools are too slow to
 * run at every launch, so the answer is kept until the command, or a file in `depends`, changes.
 */
char *project_ask_tool(const struct project *project, const struct strv *argv,
		       const struct strv *depends);

/* Whether the command has one of the arguments that a key of its agent's preset lists. */
bool project_has_argument(const struct project *project, enum key_id key);

/* Appends every file that a policy is loaded from, so that a run can watch them. */
void project_policy_files(const struct project *project, struct strv *paths);

/* Whether a resolved path is part of projbox's, git's or ssh's settings, which no grant opens. */
bool project_is_config(const struct project *project, const char *path);

/* Replaces ${STATE}, ${CACHE} and the other variables in a preset's value. The caller frees it. */
char *project_expand(const struct project *project, const char *text);

/* Also makes the result absolute, from the home or the worktree. It resolves no symlinks. */
char *project_path(const struct project *project, const char *text);

/* The same with path_real(). */
char *project_resolve(const struct project *project, const char *text);

/* Finds a nested member by a preset's name for it, such as projects/${WORKTREE}/trusted. */
json_t *project_member(const struct project *project, json_t *value, const char *member);

/* json_pick(), for such members. */
json_t *project_pick(const struct project *project, struct buf *text, const struct strv *members);

/* Does as project_path() for a user's file that an environment variable may have relocated. */
char *project_locate(const struct project *project, const char *usual);
