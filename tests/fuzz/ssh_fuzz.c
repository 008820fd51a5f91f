#include "fuzz.h"

#include "monitor/ssh_request.h"

/* Whatever ssh's arguments are, one a line, the server is only asked to read the lent repository.
 */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	struct lent lent = {
		.name = "git@a.test:r.git",
		.url = { .scheme = "ssh", .user = "git", .host = "a.test", .path = "r.git" },
		.target = { .host = "a.test", .port = 22 },
		.source = "f"
	};
	struct policy policy = { .lent = &lent, .lent_count = 1 };
	AUTO_FREE char *text = fuzz_text(data, len);
	AUTO_STRV struct strv args = { 0 };
	AUTO(sshrequest_release) struct sshrequest request = { 0 };
	struct error err;

	strv_split(&args, text, "\n");
	AUTO_JSON json_t *asked = sshrequest_from_arguments((char *const *)strv_items(&args), &err);
	if (sshrequest_match(&request, &policy, asked, &err))
		REQUIRE(!strcmp(request.command, "git-upload-pack 'r.git'") ||
			!strcmp(request.command, "git-lfs-transfer r.git download") ||
			!strcmp(request.command, "git-lfs-authenticate r.git download"));
	return 0;
}
