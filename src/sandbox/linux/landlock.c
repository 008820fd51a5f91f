#include "sandbox/linux/landlock.h"

#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/os.h"
#include "sandbox/sandbox.h"

/* The kernel's interface is spelt out here, since distributions' headers lag behind kernels. */
#define QUERY_VERSION 1
#define RULE_PATH_BENEATH 1
#define EXECUTE (1ULL << 0)
#define WRITE_FILE (1ULL << 1)
#define READ_FILE (1ULL << 2)
#define READ_DIR (1ULL << 3)
#define MAKE_AND_REMOVE (0x1ffULL << 4)
#define REFER (1ULL << 13)
#define TRUNCATE (1ULL << 14) /* version 3 */
#define RESOLVE_UNIX (1ULL << 16)
#define SCOPE_ABSTRACT_SOCKETS_AND_SIGNALS 3

struct ruleset_attributes {
	uint64_t files, network, scopes;
};

struct __attribute__((packed)) path_beneath {
	uint64_t access;
	int32_t fd;
};

int landlock_version(void)
{
	static long version;

	if (!version)
		version = syscall(SYS_landlock_create_ruleset, NULL, 0, QUERY_VERSION);
	return version < 0 ? 0 : (int)version;
}

static int allow_opened(int ruleset, int fd, uint64_t access)
{
	struct stat st;

	if (fstat(fd, &st) < 0)
		return -1;
	if (!S_ISDIR(st.st_mode))
		access &= ~(READ_DIR | MAKE_AND_REMOVE | REFER);
	struct path_beneath rule = { access, fd };
	return (int)syscall(SYS_landlock_add_rule, ruleset, RULE_PATH_BENEATH, &rule, 0);
}

static int allow(int ruleset, const char *path, uint64_t access)
{
	AUTO_CLOSE int fd = open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC);

	if (fd < 0)
		return errno == ENOENT || errno == ENOTDIR ? 0 : -1;
	return allow_opened(ruleset, fd, access);
}

/* No rule can be added later, so a hidden home is left to its mounts, for the sake of grants. */
bool landlock_opens(const struct path_rule *rule)
{
	return rule->access >= ACCESS_COPY ||
	       (rule->access == ACCESS_HIDDEN && rule->restriction == RESTRICTION_HOME);
}

static int add_rules(int ruleset, const struct plan *plan, uint64_t handled)
{
	uint64_t content = handled & (WRITE_FILE | TRUNCATE);

	for (size_t i = 0; i < plan->rule_count; i++)
		if (landlock_opens(&plan->rules[i]) &&
		    allow(ruleset, plan->rules[i].path, handled & ~RESOLVE_UNIX) < 0)
			return -1;
	STRV_EACH(socket, &plan->sockets)
		if ((handled & RESOLVE_UNIX) && allow(ruleset, socket, RESOLVE_UNIX) < 0)
			return -1;
	if ((handled & RESOLVE_UNIX) && allow(ruleset, GRANTED_SOCKETS_DIR, RESOLVE_UNIX) < 0)
		return -1;
	/* `echo >/dev/stdout` reopens the file. Pipes accept no rule and need none. */
	for (int fd = 0; fd <= 2; fd++)
		if ((fcntl(fd, F_GETFL) & O_ACCMODE) != O_RDONLY)
			allow_opened(ruleset, fd, content);
	if (allow(ruleset, "/dev", content) < 0)
		return -1;
	return allow(ruleset, "/proc", content);
}

int landlock_apply(const struct plan *plan, int version, struct error *err)
{
	struct ruleset_attributes handled = {
		.files = WRITE_FILE | MAKE_AND_REMOVE | REFER | (version >= 3 ? TRUNCATE : 0) |
			 (version >= LANDLOCK_WITH_SOCKETS ? RESOLVE_UNIX : 0),
		.scopes = version >= LANDLOCK_WITH_SCOPES ? SCOPE_ABSTRACT_SOCKETS_AND_SIGNALS : 0,
	};

	/* A process that has any rule for files cannot mount. */
	if (plan->nests)
		handled.files = 0;
	if (version < LANDLOCK_WITH_FILES || (!handled.files && !handled.scopes))
		return 0;
	AUTO_CLOSE int ruleset =
		(int)syscall(SYS_landlock_create_ruleset, &handled, sizeof(handled), 0);
	if (ruleset < 0 || (handled.files && add_rules(ruleset, plan, handled.files) < 0) ||
	    syscall(SYS_landlock_restrict_self, ruleset, 0) < 0)
		return error_errno(err, "cannot apply the Landlock rules");
	return 0;
}

/* What cannot be opened stays out of reach. A link on the way would be the agent's. */
static int allow_all(int ruleset, const char *const *paths, uint64_t access)
{
	for (; *paths; paths++) {
		AUTO_CLOSE int fd = os_open_exact(*paths, O_PATH);

		if (fd >= 0 && allow_opened(ruleset, fd, access) < 0 && errno != ENOMSG)
			return -1;
	}
	return 0;
}

int landlock_confine(const struct confinement *confinement, int version, struct error *err)
{
	static const char *const devices[] = { "/dev/null", "/dev/urandom", NULL };
	static const char *const settings[] = { "/proc/sys/fs/inotify/max_user_watches",
						"/sys/devices/system/cpu/online", NULL };
	uint64_t reading = READ_FILE | READ_DIR;
	uint64_t writing = WRITE_FILE | MAKE_AND_REMOVE | REFER | (version >= 3 ? TRUNCATE : 0);
	struct ruleset_attributes handled = {
		.files = EXECUTE | reading | writing,
		.scopes = version >= LANDLOCK_WITH_SCOPES ? SCOPE_ABSTRACT_SOCKETS_AND_SIGNALS : 0,
	};

	if (version < LANDLOCK_WITH_FILES)
		return 0;
	AUTO_CLOSE int ruleset =
		(int)syscall(SYS_landlock_create_ruleset, &handled, sizeof(handled), 0);
	if (ruleset < 0 || allow_all(ruleset, devices, READ_FILE | WRITE_FILE) < 0 ||
	    allow_all(ruleset, settings, READ_FILE) < 0 ||
	    allow_all(ruleset, strv_items(&confinement->listable), READ_DIR) < 0 ||
	    allow_all(ruleset, strv_items(&confinement->readable), reading) < 0 ||
	    allow_all(ruleset, strv_items(&confinement->programs), reading | EXECUTE) < 0 ||
	    allow_all(ruleset, strv_items(&confinement->writable), reading | writing) < 0 ||
	    syscall(SYS_landlock_restrict_self, ruleset, 0) < 0)
		return error_errno(err, "cannot apply the Landlock rules");
	return 0;
}
