#pragma once

/* What the worker knows of the policy. The monitor sends it anew after each change. */

#include "base/url.h"
#include "ipc/protocol.h"
#include "verdict/request_rules.h"

/* A repository that git inside may use with the user's identity. */
struct lent_remote {
	char *name;	      /* its URL without any password */
	struct url url;	      /* only an ssh URL has its user */
	struct target target; /* where that really leads */
	bool may_push;	      /* a remote, not a submodule or `fetch` */
	struct push_verdict writing;
	char *source; /* such as "remote origin" */
};

struct rules {
	struct request_rules requests;
	struct lent_remote *lent;
	size_t lent_count;
};

/* Takes an ORDER_RULE or an ORDER_REMOTE. */
void rules_add(struct rules *rules, const struct message *order);
void rules_release(struct rules *rules);

/* If the name is lent twice, as a remote and as a submodule, this gives the remote. */
const struct lent_remote *rules_find_lent(const struct rules *rules, const char *name);
