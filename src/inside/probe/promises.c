/* Reads the promises and tries them. They are compiled in, so a fault in one is a bug. */

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/embedded.h"
#include "base/text.h"
#include "inside/probe.h"
#include "inside/shims.h"
#include "policy/config/inifile.h"
#include "repo/gitdir.h"

#define STRAGGLER_LIFE_S 10
#define KEYS "promise allowed refused witness tool script narrowed_by moot_under needs_gateway cure"

int probe_facts[FACT_COUNT];

static const struct named_attempt attempts[] = {
	ATTEMPT(write),
	ATTEMPT(read),
	ATTEMPT(open),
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

static int add_line(void *promises, const struct inifile_line *line, struct error *err)
{
	AUTO_FREE char *value = text_fill(
		line->value, "@SECRET@", SCENE_SECRET, "@SOCKET@", SCENE_SOCKET, "@SHARED_DIR@",
		SCENE_SHARED_DIR, "@LOCKED@", GITDIR_LOCKED, "@SCRIBBLE@", SCENE_SCRIBBLE, NULL);

	if (!strcmp(line->key, "promise"))
		json_array_append_new(promises, json_object());
	json_set_text(json_array_get(promises, json_array_size(promises) - 1), line->key, value);
	return text_among(line->key, KEYS) ? 0 : error_set(err, "unknown key");
}

json_t *promises_load(void)
{
	const char *names[] = { "templates/doctor/promises.ini", platform_promises };
	json_t *promises = json_array();
	struct error err;

	for (size_t i = 0; i < ARRAY_LEN(names); i++) {
		const char *text = embedded_text(names[i]);

		if (inifile_parse(text, strlen(text), names[i], add_line, promises, &err) < 0)
			exit(error_print(&err));
	}
	return promises;
}

static const struct named_attempt *find_attempt(const struct named_attempt *row, const char *text)
{
	while (row->name && !text_after(text, row->name))
		row++;
	return row;
}

/* Makes the attempt that a line names, if there is one. Returns 0 or its errno. */
static int outcome(const char *line)
{
	const struct named_attempt *row = find_attempt(attempts, line);

	if (!*line)
		return 0;
	if (!row->name)
		row = find_attempt(platform_attempts, line);
	if (!row->name)
		abort();
	errno = 0;
	if (row->run(text_after(line, row->name)) == 0)
		return 0;
	return errno ? errno : EIO;
}

/* Apple's git and cc exist even without the developer tools, and only offer to install them. */
static int run_script(const json_t *promise)
{
	const char *tool = json_text(promise, "tool");
	AUTO_FREE char *port = xasprintf("%d", probe_facts[FACT_TLS_PORT]);
	AUTO_FREE char *script =
		xasprintf("exec >%s" SCENE_OUTPUT " 2>&1; command -v %s >/dev/null || exit 127; "
			  "case %s in git | cc) [ ! -x /usr/bin/xcode-select ] || xcode-select -p "
			  "|| exit 127; esac; "
			  "(%s) || exit 1",
			  tool, tool, tool, json_text(promise, "script"));
	int status =
		shim_run((const char *[]){ "/bin/sh", "-c", script, "sh", port, NULL }, NULL, NULL);

	if (status == 127)
		return ENOENT;
	return status ? EIO : 0;
}

/* A daemon that holds standard output open, so that the doctor sees whether it was ended. */
static void leave_straggler(void)
{
	if (fork() != 0)
		return;
	setsid();
	close(STDERR_FILENO);
	sleep(STRAGGLER_LIFE_S);
	_exit(0);
}

int probe_main(char *const *args)
{
	AUTO_JSON json_t *promises = promises_load();

	for (size_t i = 0; i < FACT_COUNT; i++) {
		probe_facts[i] = *args ? (int)text_number(*args++, INT_MAX) : -1;
		if (probe_facts[i] <= 0 || !file_exists(SCENE_FILE) || !env_value("HOME")) {
			notice("only 'projbox doctor' itself starts the probe");
			return EXIT_PROJBOX;
		}
	}
	signal(SIGPIPE, SIG_IGN);
	JSON_EACH(promise, promises) {
		int allowed = *json_text(promise, "script")
				      ? run_script(promise)
				      : outcome(json_text(promise, "allowed"));

		printf("%d %d\n", allowed, outcome(json_text(promise, "refused")));
		fflush(stdout);
	}
	leave_straggler();
	return 0;
}
