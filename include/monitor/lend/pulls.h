#pragma once

/* [lend] pulls: the user's own `gh` or `glab`, for listed calls on this repository's remotes. */

#include "monitor/lend/lend.h"

/* The tool of a forge's preset, if a remote is on one of its hosts; else NULL. */
const char *pulls_tool(const struct preset *preset, const struct project *project,
		       const struct policy *policy);

/* Where the user has it, out of the agent's reach, or NULL. The caller frees it. */
char *pulls_find_program(const struct project *project, const char *tool);

/* Appends the preset's `call` lines. */
void pulls_list_calls(struct strv *lines, const struct preset *preset);

/* `words` are the tool's name and its arguments. */
int pulls_prepare(struct lent_command *lent, const struct project *project,
		  const struct policy *policy, const char *const *words, struct error *err);

/* After a success, records the pull request that the output names as the agent's. */
int pulls_note_opened(const struct lent_command *lent, const struct project *project,
		      const char *output, struct error *err);
