#pragma once

/*
 * Filters the Agent Client Protocol, which is JSON-RPC with a message on each line. An editor acts
 * on an agent's word outside the sandbox, so only what it merely shows or asks the user gets to it.
 * Nothing is passed on as it came: each message is parsed and written anew.
 */

#include "base/buf.h"
#include "base/strv.h"

#define ACP_LINE_MAX (64 * 1024 * 1024)

struct acp_filter {
	const struct strv *passed; /* patterns of the variables whose values may enter */

	/* What the filter has made of the lines so far. The caller takes these away. */
	struct buf to_agent, to_editor;
	struct strv notes; /* a sentence for each kind of thing that it kept back, up to a limit */
};

#define AUTO_ACP_FILTER AUTO(acp_filter_release)

void acp_from_agent(struct acp_filter *filter, const char *line, size_t len);
void acp_from_editor(struct acp_filter *filter, const char *line, size_t len);
void acp_filter_release(struct acp_filter *filter);
