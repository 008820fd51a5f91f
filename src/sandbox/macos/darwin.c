#include "sandbox/macos/darwin.h"

#include <libproc.h>
#include <stdint.h>
#include <string.h>
#include <sys/proc.h>
#include <unistd.h>

#include "sandbox/worker.h"

#define LAUNCHER "/usr/bin/sandbox-exec"
#define FILTER_GLOBAL_NAME 2

/* libSystem exports these, and no public header declares them. sandbox_check must be variadic. */
int sandbox_init_with_parameters(const char *profile, uint64_t flags,
				 const char *const parameters[], char **problem);
void sandbox_free_error(char *problem);
int sandbox_check(pid_t pid, const char *operation, int filter, ...);
extern const int SANDBOX_CHECK_NO_REPORT;

const char *darwin_launcher(void)
{
	return access(LAUNCHER, X_OK) == 0 ? LAUNCHER : NULL;
}

int darwin_apply(const struct seatbelt *profile, struct error *err)
{
	AUTO_STRV struct strv pairs = { 0 };
	char *problem = NULL;

	STRV_EACH(parameter, &profile->parameters) {
		size_t name_len = strcspn(parameter, "=");

		strv_take(&pairs, xstrndup(parameter, name_len));
		strv_add(&pairs, parameter + name_len + 1);
	}
	if (!sandbox_init_with_parameters(buf_str(&profile->text), 0, strv_items(&pairs), &problem))
		return 0;
	error_set(err, "%s", problem ? problem : "no reason was given");
	if (problem)
		sandbox_free_error(problem);
	return -1;
}

int sandbox_confine_worker(struct error *err)
{
	AUTO_SEATBELT struct seatbelt profile = { 0 };

	/* It accepts clients on the listeners that it is sent, and can make none of its own. */
	buf_adds(&profile.text, "(version 1)\n(deny default)\n"
				"(allow network-inbound (local tcp \"localhost:*\"))\n"
				"(deny network-bind)\n");
	return darwin_apply(&profile, err);
}

bool darwin_is_confined(void)
{
	return sandbox_check(getpid(), NULL, 0) == 1;
}

/* 0 if the process may look the name up, 1 if not, and -1 if there is no telling. */
static int check_name(pid_t pid, const char *name)
{
	return sandbox_check(pid, "mach-lookup", FILTER_GLOBAL_NAME | SANDBOX_CHECK_NO_REPORT,
			     name);
}

bool darwin_may(const char *operation)
{
	return sandbox_check(getpid(), operation, SANDBOX_CHECK_NO_REPORT) == 0;
}

bool darwin_may_look_up(const char *service)
{
	return check_name(getpid(), service) == 0;
}

static size_t list_own_processes(pid_t **pids)
{
	for (size_t room = 4096;; room *= 2) {
		*pids = xrealloc(*pids, room * sizeof(**pids));
		int size = proc_listpids(PROC_UID_ONLY, geteuid(), *pids,
					 (int)(room * sizeof(**pids)));
		size_t count = size > 0 ? (size_t)size / sizeof(**pids) : 0;

		if (count < room)
			return count;
	}
}

/*
 * A process with no sandbox, or a lax one, may look up any name. Only the run's profile allows its
 * own name and yet refuses the next one, so nothing else is ever taken for a member. The first name
 * is tried again in case the process entered some other sandbox between the two.
 */
size_t darwin_members(const char *run_id, struct member **members)
{
	AUTO_FREE char *own = xasprintf(SEATBELT_MEMBER "%s", run_id);
	AUTO_FREE char *next = xasprintf("%s.not", own);
	AUTO_FREE pid_t *pids = NULL;
	size_t count = list_own_processes(&pids), found = 0;

	*members = NULL;
	for (size_t i = 0; i < count; i++) {
		struct proc_bsdshortinfo info;

		if (pids[i] > 1 && check_name(pids[i], own) == 0 &&
		    check_name(pids[i], next) == 1 && check_name(pids[i], own) == 0 &&
		    proc_pidinfo(pids[i], PROC_PIDT_SHORTBSDINFO, 0, &info, sizeof(info)) > 0 &&
		    info.pbsi_status != SZOMB)
			*ARRAY_PUSH(*members, found) =
				(struct member){ pids[i], info.pbsi_status == SSTOP };
	}
	return found;
}
