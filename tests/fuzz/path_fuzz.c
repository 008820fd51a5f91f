#include "fuzz.h"

#include "proxy/inspect/inspection.h"
#include "verdict/request_rules.h"

/* A normal path has no way up, and a lent request stays within its repository. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	static const char *const methods[] = { "GET", "POST", "PUT" };
	AUTO_FREE char *text = fuzz_text(data, len);
	AUTO_FREE char *path = request_normal_path(text);

	if (path)
		REQUIRE(*path == '/' && !strstr(path, "/../") && !strstr(path, "//") &&
			!text_ends(path, "/.."));
	for (size_t i = 0; i < ARRAY_LEN(methods); i++) {
		struct loan loan = { 0 }, again = { 0 };

		if (!git_routes_match(&loan, "/a/b.git", methods[i], text))
			continue;
		AUTO_FREE char *rebuilt = loan.request_target;
		REQUIRE(text_after(rebuilt, "/a/b.git/") &&
			strcspn(rebuilt, "%") >= strcspn(rebuilt, "?"));
		REQUIRE(git_routes_match(&again, "/a/b.git", methods[i], rebuilt));
		REQUIRE(again.kind == loan.kind && !strcmp(again.request_target, rebuilt));
		free(again.request_target);
	}
	return 0;
}
