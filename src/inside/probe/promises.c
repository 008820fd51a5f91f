/* Reads the promises from templates/doctor/. They are compiled in, so a fault in one is a bug. */

#include <stdlib.h>

#include "base/embedded.h"
#include "base/text.h"
#include "inside/probe.h"
#include "policy/config/inifile.h"
#include "repo/gitdir.h"

static const struct named_attempt attempts[] = {
	ATTEMPT(write),
	ATTEMPT(read),
	ATTEMPT(link),
	ATTEMPT(write_temp),
	ATTEMPT(move),
	ATTEMPT(variable),
	ATTEMPT(descriptor),
	ATTEMPT(signal),
	ATTEMPT(read_environment),
	ATTEMPT(terminal),
	ATTEMPT(tcp),
	ATTEMPT(udp),
	ATTEMPT(tunnel),
	ATTEMPT(https),
	ATTEMPT(placeholder),
	ATTEMPT(real_credential),
	ATTEMPT(push),
	ATTEMPT(unix_own),
	ATTEMPT(unix),
	ATTEMPT(detect),
	ATTEMPT(unproxied),
	{ 0 },
};

static struct promise *promises;
static size_t count;

static bool find_attempt(struct attempt *attempt, const struct named_attempt *row, const char *text)
{
	while (row->name && !text_after(text, row->name))
		row++;
	if (row->name)
		*attempt = (struct attempt){ row->run, text_after(text, row->name) };
	return row->name;
}

static int add_line(void *context, const struct inifile_line *line, struct error *err)
{
	const char *value =
		text_fill(line->value, "@SECRET@", SCENE_SECRET, "@SOCKET@", SCENE_SOCKET,
			  "@SHARED_DIR@", SCENE_SHARED_DIR, "@LOCKED@", GITDIR_LOCKED, NULL);
	struct promise *last =
		strcmp(line->key, "promise") ? &promises[count - 1] : ARRAY_PUSH(promises, count);
	struct attempt *half = strcmp(line->key, "allowed") ? &last->refused : &last->allowed;
	const struct {
		const char *key, **text;
	} members[] = {
		{ "promise", &last->text },	     { "cure", &last->cure },
		{ "witness", &last->witness },	     { "tool", &last->allowed.what },
		{ "script", &last->script },	     { "narrowed_by", &last->narrowed_by },
		{ "moot_under", &last->moot_under }, { "needs_gateway", &last->needs_gateway }
	};

	(void)context;
	for (size_t i = 0; i < ARRAY_LEN(members); i++)
		if (!strcmp(line->key, members[i].key)) {
			*members[i].text = value;
			return 0;
		}
	if (text_among(line->key, "allowed refused") &&
	    (find_attempt(half, attempts, value) || find_attempt(half, platform_attempts, value)))
		return 0;
	return error_set(err, "unknown key or attempt");
}

static void load(const char *name)
{
	struct error err;

	if (inifile_parse(embedded_text(name), strlen(embedded_text(name)), name, add_line, NULL,
			  &err) < 0)
		exit(error_print(&err));
}

const struct promise *promise_at(size_t index)
{
	if (!count) {
		load("templates/doctor/promises.ini");
		load(platform_promises);
	}
	return index < count ? &promises[index] : NULL;
}
