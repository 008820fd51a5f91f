#include "sandbox/macos/darwin.h"

#include <libproc.h>
#include <mach/mach_time.h>
#include <netinet/in.h>
#include <stdio.h>
#include <string.h>
#include <sys/clonefile.h>
#include <sys/proc.h>
#include <sys/stat.h>
#include <sys/sysctl.h>
#include <unistd.h>

#include "base/embedded.h"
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

	buf_adds(&profile.text, embedded_text("templates/seatbelt-worker.sb"));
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

size_t darwin_count_own_processes(void)
{
	AUTO_FREE pid_t *pids = NULL;

	return list_own_processes(&pids);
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

size_t darwin_listening_ports(pid_t pid, struct inside_listener *listeners, size_t max)
{
	static struct proc_fdinfo fds[4096];
	int size = proc_pidinfo(pid, PROC_PIDLISTFDS, 0, fds, sizeof(fds));
	size_t found = 0;

	for (int i = 0; i < size / (int)sizeof(*fds) && found < max; i++) {
		struct socket_fdinfo socket;
		const struct tcp_sockinfo *tcp = &socket.psi.soi_proto.pri_tcp;

		if (fds[i].proc_fdtype == PROX_FDTYPE_SOCKET &&
		    proc_pidfdinfo(pid, fds[i].proc_fd, PROC_PIDFDSOCKETINFO, &socket,
				   sizeof(socket)) == sizeof(socket) &&
		    socket.psi.soi_kind == SOCKINFO_TCP && tcp->tcpsi_state == TSI_S_LISTEN)
			listeners[found++].port = ntohs((uint16_t)tcp->tcpsi_ini.insi_lport);
	}
	return found;
}

/* The kernel gives their count, the program's path, padding, the arguments, and the environment. */
static char *read_arguments(pid_t pid, const char *fallback)
{
	static char bytes[MIB + 1];
	int name[] = { CTL_KERN, KERN_PROCARGS2, pid }, count;
	size_t size = sizeof(bytes) - 1, at = sizeof(count);
	AUTO_STRV struct strv words = { 0 };

	if (sysctl(name, ARRAY_LEN(name), bytes, &size, NULL, 0) < 0 || size <= at)
		return xstrdup(fallback);
	memcpy(&count, bytes, sizeof(count));
	bytes[size] = '\0';
	for (at += strlen(bytes + at); at < size && !bytes[at];)
		at++;
	for (; count-- > 0 && at < size; at += strlen(bytes + at) + 1)
		strv_add(&words, bytes + at);
	return strv_join(&words, " ");
}

int darwin_read_environment(pid_t pid)
{
	int name[] = { CTL_KERN, KERN_PROCARGS2, pid };
	size_t size = 256 * KIB;
	AUTO_FREE char *bytes = xcalloc(size, 1);

	return sysctl(name, ARRAY_LEN(name), bytes, &size, NULL, 0);
}

size_t darwin_processes(struct process **processes)
{
	AUTO_FREE pid_t *pids = NULL;
	size_t count = list_own_processes(&pids), found = 0;
	mach_timebase_info_data_t tick;

	*processes = NULL;
	mach_timebase_info(&tick);
	for (size_t i = 0; i < count; i++) {
		char path[PROC_PIDPATHINFO_MAXSIZE] = "";
		struct proc_taskallinfo info;

		if (proc_pidinfo(pids[i], PROC_PIDTASKALLINFO, 0, &info, sizeof(info)) !=
		    sizeof(info))
			continue;
		const struct proc_bsdinfo *bsd = &info.pbsd;
		const char *terminal = devname((dev_t)bsd->e_tdev, S_IFCHR);
		uint64_t ticks = info.ptinfo.pti_total_user + info.ptinfo.pti_total_system;
		struct process *process = ARRAY_PUSH(*processes, found);
		proc_pidpath(pids[i], path, sizeof(path));
		*process = (struct process){
			.pid = pids[i],
			.parent = (pid_t)bsd->pbi_ppid,
			.group = (pid_t)bsd->pbi_pgid,
			.state = info.ptinfo.pti_numrunning ? 'R' : 'S',
			.resident_bytes = info.ptinfo.pti_resident_size,
			.virtual_bytes = info.ptinfo.pti_virtual_size,
			.processor_ms = ticks * tick.numer / tick.denom / 1000000,
			.started = (time_t)bsd->pbi_start_tvsec,
			.path = xstrdup(path),
			.arguments = read_arguments(pids[i], path),
		};
		if (bsd->pbi_status == SSTOP)
			process->state = 'T';
		snprintf(process->terminal, sizeof(process->terminal), "%s",
			 terminal ? terminal : "??");
		snprintf(process->name, sizeof(process->name), "%.*s", (int)sizeof(bsd->pbi_name),
			 *bsd->pbi_name ? bsd->pbi_name : bsd->pbi_comm);
	}
	return found;
}

int darwin_clone(const char *path, const char *copy)
{
	return clonefile(path, copy, 0);
}

int darwin_make_immutable(const char *path)
{
	return chflags(path, UF_IMMUTABLE);
}

char *darwin_temp_dir(void)
{
	char dir[1024];

	return confstr(_CS_DARWIN_USER_TEMP_DIR, dir, sizeof(dir)) ? xstrdup(dir) : NULL;
}
