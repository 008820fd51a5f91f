/* The input is a tool's name and its arguments, with "|" between them. */

#include "fuzz.h"

#include "monitor/lend/pulls.h"
#include "verdict/call.h"

static struct presets presets;

/* What the tool would get is an option with its value attached, or the one operand after "--". */
static void check_format(const struct call *call, const struct strv *args, const struct strv *lines)
{
	AUTO_FREE char *listed = strv_join(lines, " ");

	for (size_t i = call->command.len + call->fixed.len; i < args->len; i++) {
		const char *arg = args->items[i];
		AUTO_FREE char *name = xstrndup(arg, strcspn(arg, "="));

		if (!strcmp(arg, "--")) {
			REQUIRE(i + 2 == args->len && *args->items[i + 1] != '-');
			return;
		}
		REQUIRE(text_after(arg, "--") && (!strcmp(name, "--repo") || strstr(listed, name)));
	}
}

/* The shim sends the supervisor what it has formatted, which must mean the same there. */
static void check_stable(struct call *call, const struct strv *lines)
{
	AUTO_STRV struct strv sent = { 0 }, again = { 0 };
	AUTO_CALL struct call parsed = { 0 };
	struct error err;

	strv_release(&call->fixed);
	CALL_EACH(item, call)
		if (item->type >= CALL_FILE)
			mem_replace(&item->value, NULL);
	call_format(&sent, call);
	REQUIRE(call_parse(&parsed, lines, strv_items(&sent), &err) == 0);
	strv_release(&parsed.fixed);
	call_format(&again, &parsed);
	REQUIRE(again.len == sent.len);
	for (size_t i = 0; i < sent.len; i++)
		REQUIRE(!strcmp(sent.items[i], again.items[i]));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	AUTO_STRV struct strv words = { 0 }, lines = { 0 }, args = { 0 };
	AUTO_CALL struct call call = { 0 };
	struct span rest = { (const char *)data, len };
	struct error err;

	if (!presets.len)
		REQUIRE(presets_load(&presets, "/nonexistent", false, &err) == 0);
	while (rest.len) {
		struct span word = fuzz_cut(&rest, '|');

		strv_take(&words, xstrndup(word.bytes, word.len));
	}
	PRESETS_EACH(preset, &presets)
		if (words.len && settings_find(&preset->settings, KEY_TOOL, words.items[0]))
			pulls_list_calls(&lines, preset);
	if (!lines.len || call_parse(&call, &lines, strv_items(&words) + 1, &err) < 0)
		return 0;
	AUTO_FREE char *command = strv_join(&call.command, "-");
	REQUIRE(text_among(command, "api repo-view label-list auth-status") ||
		(text_among(call.command.items[0], "pr mr issue run ci") &&
		 !text_among(call.command.items[1], "merge close delete")));
	call_format(&args, &call);
	check_format(&call, &args, &lines);
	check_stable(&call, &lines);
	return 0;
}
