#pragma once

/* Making a git directory that the agent could write safe for git outside. Nothing is destroyed. */

#include "policy/plan.h"
#include "run/report.h"

struct disarmer {
	const struct project *project;
	const struct plan *plan;
	struct report *report;
	int64_t since_ns; /* files changed before this are the user's */
	json_t *innocent; /* "file\nkey=value" for what the user's own nested repositories hold */
	size_t saved;	  /* files moved aside so far */
};

void disarm_init(struct disarmer *disarmer, const struct project *project, const struct plan *plan,
		 struct report *report);

/* Whether path exists, and it or its inode has changed since the launch. */
bool disarm_is_recent(const struct disarmer *disarmer, const char *path);

/* The agent owns the directories that it can write, and may have taken our permissions off one. */
void disarm_open_up(const char *dir);

/* Moves a file into the state directory. Returns the words that tell the user so, to be freed. */
char *disarm_move_aside(struct disarmer *disarmer, const char *path);

/* Whether a config file exists and could make git run something, or cannot be read for sure. */
bool disarm_config_is_armed(struct disarmer *disarmer, const char *path);

/* disarm_move_aside(), and a line in the report that says what the file was. */
void disarm_remove(struct disarmer *disarmer, const char *path, const char *what);

/*
 * Moves aside the hooks and command-running keys that were written during this run. In a
 * directory that has only now become a git directory, also those written during earlier runs.
 */
void disarm_git_dir(struct disarmer *disarmer, const char *dir, bool is_new);
