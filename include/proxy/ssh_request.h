#pragma once

/* Which lent repository and which service `projbox --ssh` asks for. */

#include "base/json.h"
#include "ipc/refusal.h"
#include "proxy/inspect/rules.h"

struct ssh_request {
	struct target target; /* where it leads if lent, else as named; port 0 if that is invalid */
	const struct lent_remote *lent;
	enum ssh_service service;
	bool uploads; /* for LFS */
	int protocol; /* git's version, or -1 */
};

/* `asked` comes from ssh_shim_request(), or may be anything. Returns NULL if it is lent. */
struct refusal *ssh_request_match(struct ssh_request *request, const struct rules *rules,
				  const json_t *asked);
