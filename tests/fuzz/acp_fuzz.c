/* The input is a line from an agent, and then the same from an editor. */

#include "fuzz.h"

#include "../unit/acp_properties.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	REQUIRE(acp_is_filtered((const char *)data, len));
	return 0;
}
