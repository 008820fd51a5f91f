#include "support.h"

#include "base/text.h"
#include "policy/config/presets.h"

static int load(void **state)
{
	static struct presets presets;
	struct error err;

	if (presets_load(&presets, "/nonexistent", true, &err) < 0)
		fail_msg("%s", err.text);
	*state = &presets;
	return 0;
}

static void each_agent_is_found_by_its_command_and_hides_its_state(void **state)
{
	static const char *const names[] = { "claude",	"codex", "gemini", "opencode",	   "pi",
					     "copilot", "goose", "aider",  "cursor-agent", "amp" };

	for (size_t i = 0; i < ARRAY_LEN(names); i++) {
		const struct preset *agent = presets_for_command(*state, names[i]);

		assert_non_null(agent);
		assert_string_equal(agent->name, names[i]);
		assert_non_null(settings_last(&agent->settings, KEY_REAL_STATE));
		assert_non_null(settings_last(&agent->settings, KEY_STATE_SET));
	}
}

/* A launch takes them as they are written. */
static void every_value_is_valid_and_in_its_canonical_form(void **state)
{
	const struct presets *presets = *state;
	struct error err;

	PRESETS_EACH(preset, presets)
		SETTINGS_EACH(line, &preset->settings, KEY_ANY) {
			AUTO_FREE char *checked = keys_check_value(line->key, line->value, &err);

			if (!checked)
				fail_msg("%s: %s", line->source, err.text);
			assert_string_equal(checked, line->value);
		}
}

static void no_preset_allows_a_bucket_host_and_no_toolchain_a_forge(void **state)
{
	const struct presets *presets = *state;
	struct error err;
	const struct preset *base = presets_named(presets, "base", "base", &err);

	for (const struct preset *at = presets->items; at < presets->items + presets->len; at++) {
		assert_non_null(settings_last(&at->settings, KEY_KIND));
		assert_true((preset_is(at, "toolchain") ||
			     settings_last(&at->settings, KEY_DEV_PORT)) ==
			    (settings_last(&at->settings, KEY_MARKER) ||
			     !strcmp(at->name, "containers")));
		SETTINGS_EACH(host, &at->settings, KEY_ALLOW) {
			assert_null(settings_find(&base->settings, KEY_NEVER, host->value));
			assert_false(preset_is(at, "toolchain") && strstr(host->value, "github") &&
				     strcmp(host->value, "pkg-containers.githubusercontent.com") !=
					     0);
		}
	}
}

static void offers_only_read_below_one_directory(void **state)
{
	const struct presets *presets = *state;
	size_t count = 0;

	PRESETS_EACH(preset, presets)
		SETTINGS_EACH(offer, &preset->settings, KEY_OFFER) {
			const char *path = offer->parts->path;

			assert_string_equal(offer->parts->method, "GET");
			assert_null(strchr(offer->parts->host, '*'));
			assert_true(strlen(path) > strlen("/*") && text_ends(path, "/*"));
			assert_string_equal(strchr(path, '*'), "*");
			count++;
		}
	assert_true(count > 0);
}

static void copies_and_logins_stay_in_the_sandboxs_own_directories(void **state)
{
	const struct presets *presets = *state;

	for (const struct preset *at = presets->items; at < presets->items + presets->len; at++) {
		SETTINGS_EACH(line, &at->settings, KEY_LOGIN)
			assert_non_null(text_after(line->value, "${STATE}/"));
		for (int key = KEY_CARRY; key <= KEY_CARRY_REDACTED; key++)
			SETTINGS_EACH(line, &at->settings, key)
				assert_non_null(text_after(
					line->parts->destination,
					preset_is(at, "toolchain") ? "${CACHE}/" : "${STATE}/"));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_agent_is_found_by_its_command_and_hides_its_state),
		cmocka_unit_test(every_value_is_valid_and_in_its_canonical_form),
		cmocka_unit_test(no_preset_allows_a_bucket_host_and_no_toolchain_a_forge),
		cmocka_unit_test(offers_only_read_below_one_directory),
		cmocka_unit_test(copies_and_logins_stay_in_the_sandboxs_own_directories),
	};

	return cmocka_run_group_tests(tests, load, NULL);
}
