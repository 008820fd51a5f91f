#pragma once

/* Puts one of the user's files into a directory of the sandbox's: copied, redacted or merged. */

#include "agent/mirror.h"

/* For each line. */
#define CARRY_TOTAL_BYTES (256 * MIB)

/* One line being applied. */
struct carry {
	const struct project *project;
	const struct policy *policy;
	const struct plan *plan;
	enum key_id key;
	const struct value_parts *line;
	struct mirror *mirror; /* of the state or cache directory that holds the destination */
	size_t entries, bytes;
	char *planted; /* the copy of the last directory that an agent's link may have led to */
};

/* One file of a line. */
struct carried_file {
	const char *from, *real, *to;
	struct stat st;
	size_t depth; /* below the line's source */
};

/* A source that cannot be carried is left out; a copy that cannot be written is an error. */
int carry_file(const struct carry *job, struct carried_file *file, struct error *err);

/* The size of the largest file that the line carries. */
size_t carry_max_bytes(const struct carry *job);

/* Applies to a JSON file of the sandbox's what the user has changed in theirs, which is `now`. */
int carry_merge(const struct carry *job, const char *to, json_t *now, struct error *err);

/* Tells the user that a path was not copied. Returns 0. */
int carry_leave_out(const struct carry *job, const char *path, const char *why);

/* Whether the sandbox may read the source itself. */
bool carry_is_readable(const struct carry *job, const char *real);

/* Writes a file below base, the sandbox's own directory, whatever the agent left in its way. */
int carry_store(const char *base, const char *to, const struct buf *text, struct error *err);

/* Removes path, or else the link or file that the agent left in place of a directory above it. */
int carry_clear_way(const char *base, const char *path, struct error *err);
