#pragma once

/* A plan is the file system policy of one sandbox, as plain data. A back end only applies it. */

#include "policy/path_set.h"
#include "policy/policy.h"

/* The directory, among projbox's caches, that holds every repository's layers. */
#define PLAN_LAYERS "layers"

/* What the rules for git's config files and their includes are called. */
#define LOCKS_CONFIG "locked git config"

#define RUN_ID_LEN 12 /* hex digits */

enum platform { PLATFORM_LINUX, PLATFORM_MACOS };

enum access {
	ACCESS_HIDDEN,
	ACCESS_READ,
	ACCESS_COPY, /* Linux: an overlay, so writes succeed and the host's files do not change */
	ACCESS_WRITE,
};

enum path_kind {
	PATH_PLAIN,
	PATH_SCRATCH,	  /* Linux: an empty directory of the sandbox's own stands in its place */
	PATH_CONFIG,	  /* a git config file, for which git inside uses `copy` */
	PATH_REAL_CONFIG, /* Linux: GITDIR_LOCKED, which looks empty inside */
	PATH_TRANSIENT,	  /* an overlay whose writes last only for the run */
};

/* The kind of policy line that restricts a path. A preset's hidden paths count as `hide`. */
enum restriction {
	RESTRICTION_NONE,
	RESTRICTION_HIDE,
	RESTRICTION_BLANK,
	RESTRICTION_READONLY,
	RESTRICTION_HOME, /* `home = hidden`; the directory looks empty but for what is shown */
};

/* The policy line or built-in reason behind a rule. `rule` and `source` are only for display. */
struct origin {
	const char *rule, *source;
	enum layer layer;
	enum restriction restriction;
};

/*
 * Holds for path and all below it, up to the next rule. No component of path but the last is a
 * symbolic link; if the last is one, the rule is about the link. The path may not exist.
 */
struct path_rule {
	char *path;
	enum access access;
	enum path_kind kind;
	bool locked; /* programs outside would run what it holds: if missing, it must not appear */
	char *copy;  /* also for a hidden path: on Linux, a link to this takes its place */
	char *text;  /* what a hidden file holds inside, as plan/copies.h describes */
	bool is_private; /* Linux: hidden, with a layer in its place; see plan/overlays.h */
	enum access without_overlay;
	const char *overlay_refusal; /* why this machine cannot mount it, or NULL */
	char *rule, *source;
	enum layer layer;
	enum restriction restriction;
};

#define PLAN_MAX_MATCHES 10000 /* of one pattern */

/* A `hide` or `readonly` pattern. It lowers the access to whatever matches, and below that. */
struct path_pattern {
	char *dir;
	char *glob; /* relative to dir, as base/glob.h reads it */
	enum access access;
	struct origin origin; /* borrowed from the policy that the plan was built from */
};

struct plan {
	enum platform platform;
	struct path_rule *rules; /* sorted: a directory comes just before what lies below it */
	size_t rule_count;	 /* the first rule is for "/" */
	struct path_pattern *patterns; /* on Linux their matches at launch are rules too */
	size_t pattern_count;
	struct strv sockets; /* unix sockets outside that may be connected to */
	struct strv devices;
	struct strv git_dirs;	     /* the writable git directories that exist at launch */
	struct strv checkouts;	     /* the worktree, its git directory, and those `write` names */
	struct strv directories;     /* to create before the sandbox starts */
	struct strv restricted;	     /* what `hide` and `readonly` lines match in the worktree */
	struct path_set user_hidden; /* with its matches, even where no rule is needed */
	struct strv secret_links;    /* those on the way to what the presets hide */
	struct strv variables;	     /* macOS: NAME=VALUE, to lead tools to copies */
	struct strv warnings;	     /* for the user, at launch */

	int local_ports[POLICY_MAX_LOCAL_PORTS]; /* of the host's loopback, at launch */
	size_t local_port_count;

	uint64_t max_processes, max_tmp_bytes;
	bool observes;	   /* --explain */
	bool guards_packs; /* as plan/packs.h describes */

	/* A run in a private copy, as plan/private_copy.h describes. Otherwise NULL and false. */
	struct clone *clone;
	const struct plan *of_checkout,
		*of_copy; /* this one, with the paths that each has outside */
	bool nests;	  /* other sandboxes may start inside */

	char *home, *root, *cwd;
	char *run_id;
	char *run_dir;	   /* the supervisor's, hidden but for the two below */
	char *shared_dir;  /* files made for the sandbox, which it can read */
	char *copies_dir;  /* the private copies of git config */
	char *temp_dir;	   /* what TMPDIR names */
	char *runtime_dir; /* what XDG_RUNTIME_DIR names */
	char *layers_dir;  /* Linux: the repository's layers, which are hidden */
	char *layer_set;   /* names those of a linked worktree; NULL for the main one */

	/* macOS */
	const char *darwin_temp; /* the project's; NULL off a Mac */
	struct strv prefixes;	 /* writable with any suffix, as ~/.claude.json.lock is */
	struct strv pinned;	 /* directories that hold a pattern's matches, and must not move */
	struct strv services;	 /* Mach names; one that ends with `*` is a prefix */
	char *marker_dir;	 /* by which the git hook knows the sandbox */
	int *dev_ports;		 /* those that `loopback = dev` opens */
	size_t dev_port_count;
	bool loopback_open, trustd, keychain, clipboard, jvm_attach, servers;
};

/* It looks at the disk and at ports, and changes nothing. A process makes few, and frees none. */
int plan_build(struct plan *plan, const struct project *project, const struct policy *policy,
	       enum platform platform, const char *run_id, struct error *err);

/* Runs only the check that refuses a repository's `write` line for the home or a hidden path. */
int plan_check_proposal(const struct project *project, const struct policy *policy,
			enum platform platform, struct error *err);
