#include "fuzz.h"

#include "proxy/ssh_request.h"
#include "wire/ssh_shim.h"

/*
 * Whatever ssh's arguments are, one a line, they are refused, or they choose the lent repository
 * and a service that they name. Nothing else of them reaches the monitor, which builds the command.
 */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	struct lent_remote lent = {
		.name = "git@a.test:r.git",
		.url = { .scheme = "ssh", .user = "git", .host = "a.test", .path = "r.git" },
		.target = { .host = "a.test", .port = 22 }
	};
	struct rules rules = { .lent = &lent, .lent_count = 1 };
	AUTO_FREE char *text = fuzz_text(data, len);
	AUTO_STRV struct strv args = { 0 };
	struct ssh_request request;
	struct error err;

	strv_split(&args, text, "\n");
	AUTO_JSON json_t *asked = ssh_shim_request((char *const *)strv_items(&args), &err);
	struct refusal *refusal = ssh_request_match(&request, &rules, asked);
	const char *command = json_text(asked, "command");

	if (refusal) {
		REQUIRE(!request.lent && refusal->rule && refusal->problem && refusal->remedy);
		refusal_free(refusal);
		return 0;
	}
	REQUIRE(request.lent == &lent && target_same(&request.target, &lent.target));
	REQUIRE(text_among(json_text(asked, "destination"), "git@a.test"));
	REQUIRE(request.service <= SSH_LFS_AUTHENTICATE &&
		text_after(command, ssh_programs[request.service]));
	REQUIRE(request.uploads ==
		(request.service >= SSH_LFS_TRANSFER && text_ends(command, " upload")));
	return 0;
}
