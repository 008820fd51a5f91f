#include "fuzz.h"

#include "policy/config/parse.h"

/* Whatever a file sets has one spelling, and can be indexed and consulted. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	static const enum layer layers[] = { LAYER_REPO, LAYER_USER, LAYER_PRESET };
	struct error err;

	for (size_t i = 0; i < ARRAY_LEN(layers); i++) {
		AUTO_POLICY struct policy *policy = xcalloc(1, sizeof(*policy));
		struct target target;

		if (parse_policy(&policy->settings, (const char *)data, len, "f", layers[i], &err) <
		    0)
			continue;
		SETTINGS_EACH(setting, &policy->settings, KEY_ANY) {
			AUTO_FREE char *again =
				keys_check_value(setting->key, setting->value, &err);

			REQUIRE(again && !strcmp(again, setting->value));
		}
		if (policy_index(policy, &err) == 0 &&
		    target_parse(&target, "a.test", 443, &err) == 0)
			decide_host(&(struct judge){ .policy = policy }, &target);
	}
	return 0;
}
