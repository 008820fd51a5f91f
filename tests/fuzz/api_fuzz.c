/* The input is the path of a lent `gh api`. */

#include "fuzz.h"

#include "../unit/api_properties.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	AUTO_FREE char *path = fuzz_text(data, len);

	REQUIRE(api_judge(path) >= 0);
	return 0;
}
