#include "inside/probe.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "base/text.h"
#include "inside/shims.h"

#define STRAGGLER_LIFE_S 10

struct scene_facts probe_facts;

static int outcome(const struct attempt *attempt)
{
	errno = 0;
	if (!attempt->run || attempt->run(attempt->what) == 0)
		return 0;
	return errno ? errno : EIO;
}

/* Apple's git and cc exist even without the developer tools, and only offer to install them. */
static int run_script(const struct promise *promise)
{
	const char *tool = promise->allowed.what;
	AUTO_FREE char *port = xasprintf("%d", probe_facts.tls_port);
	AUTO_FREE char *script =
		xasprintf("exec >%s" SCENE_OUTPUT " 2>&1; command -v %s >/dev/null || exit 127; "
			  "case %s in git | cc) [ ! -x /usr/bin/xcode-select ] || xcode-select -p "
			  "|| exit 127; esac; "
			  "(%s) || exit 1",
			  tool, tool, tool, promise->script);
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
	int *numbers[] = { &probe_facts.open_port, &probe_facts.closed_port, &probe_facts.tls_port,
			   &probe_facts.supervisor };
	const struct promise *promise;

	for (size_t i = 0; i < ARRAY_LEN(numbers); i++) {
		*numbers[i] = *args ? (int)text_number(*args++, INT_MAX) : -1;
		if (*numbers[i] <= 0 || !file_exists(SCENE_FILE) || !env_value("HOME")) {
			notice("only 'projbox doctor' itself starts the probe");
			return EXIT_PROJBOX;
		}
	}
	signal(SIGPIPE, SIG_IGN);
	for (size_t i = 0; (promise = promise_at(i)); i++) {
		int allowed = promise->script ? run_script(promise) : outcome(&promise->allowed);

		printf("%d %d\n", allowed, outcome(&promise->refused));
		fflush(stdout);
	}
	leave_straggler();
	return 0;
}
