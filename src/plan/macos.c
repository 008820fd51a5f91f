#include "plan/macos.h"

#include <errno.h>
#include <netinet/in.h>
#include <unistd.h>

#include "base/net.h"
#include "base/os.h"
#include "base/path.h"
#include "base/text.h"
#include "plan/path_rules.h"
#include "policy/judge.h"

void macos_add_temps(struct plan *plan, const struct writable *writable,
		     const struct settings *settings)
{
	static const char what[] = "a shared temporary directory";

	plan->darwin_temp = writable->darwin_temp;
	path_rules_set(plan, MACOS_TMP, ACCESS_WRITE, ORIGIN_BUILT_IN(what));
	if (writable->darwin_temp)
		path_rules_set(plan, writable->darwin_temp, ACCESS_WRITE, ORIGIN_BUILT_IN(what));
	if (writable->darwin_cache && settings_is(settings, KEY_KEYCHAIN, "yes")) {
		AUTO_FREE char *security = path_join(writable->darwin_cache, "mds");

		path_rules_add_own_dir(plan, security, ACCESS_WRITE, what);
	}
}

/* Returns the run's own directory in one that all of the user's runs share. */
static char *add_run_dir(struct plan *plan, const char *all_runs)
{
	char *own = path_join(all_runs, plan->run_id);

	path_rules_set(plan, all_runs, ACCESS_HIDDEN,
		       ORIGIN_BUILT_IN("other runs' temporary files"));
	path_rules_add_own_dir(plan, own, ACCESS_WRITE, "private to the run");
	return own;
}

/* With SO_REUSEADDR, macOS refuses only the very address that is bound, so each is tried. */
static bool is_taken(int family, bool any_address, int port)
{
	struct sockaddr_storage address;
	socklen_t len = net_loopback(&address, family, port);
	AUTO_CLOSE int fd = os_socket(family);
	int on = 1;

	if (any_address && family == AF_INET)
		((struct sockaddr_in *)&address)->sin_addr.s_addr = htonl(INADDR_ANY);
	else if (any_address)
		((struct sockaddr_in6 *)&address)->sin6_addr = in6addr_any;
	if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) == 0 &&
	    bind(fd, (struct sockaddr *)&address, len) == 0)
		return false;
	return errno != EAFNOSUPPORT && errno != EADDRNOTAVAIL;
}

static void add_dev_ports(struct plan *plan, const struct policy *policy)
{
	SETTINGS_EACH(line, &policy->settings, KEY_DEV_PORT) {
		int port = (int)text_number(line->value, UINT16_MAX);
		struct target target = target_localhost(0, port);

		if (decide_host(&(struct judge){ .policy = policy }, &target).reason !=
			    REASON_DENIED &&
		    !is_taken(AF_INET, false, port) && !is_taken(AF_INET, true, port) &&
		    !is_taken(AF_INET6, false, port) && !is_taken(AF_INET6, true, port))
			*ARRAY_PUSH(plan->dev_ports, plan->dev_port_count) = port;
	}
}

void macos_add(struct plan *plan, const struct policy *policy)
{
	const struct settings *settings = &policy->settings;
	AUTO_FREE char *markers = xasprintf(MACOS_RUN_MARKERS, (unsigned)getuid());
	AUTO_FREE char *temps = xasprintf(MACOS_RUN_TEMPS, (unsigned)getuid());
	AUTO_FREE char *keychains = path_join(plan->home, MACOS_KEYCHAINS);

	plan->marker_dir = add_run_dir(plan, markers);
	/* Its path is short, because a socket's may be only 104 bytes long. */
	mem_replace(&plan->temp_dir, add_run_dir(plan, temps));
	mem_replace(&plan->runtime_dir, xstrdup(plan->temp_dir));
	plan->servers = !settings_find(settings, KEY_PUBLISH, "none");
	plan->loopback_open = settings_is(settings, KEY_LOOPBACK, "open");
	plan->trustd = settings_is(settings, KEY_TRUSTD, "yes");
	plan->keychain = settings_is(settings, KEY_KEYCHAIN, "yes");
	plan->clipboard = settings_is(settings, KEY_CLIPBOARD, "yes");
	plan->jvm_attach = settings_is(settings, KEY_JVM_ATTACH, "yes");
	if (plan->keychain)
		path_rules_set(plan, keychains, ACCESS_WRITE, ORIGIN_BUILT_IN("keychain = yes"));
	SETTINGS_EACH(line, settings, KEY_SERVICE)
		strv_add_new(&plan->services, line->value);
	if (settings_is(settings, KEY_LOOPBACK, "dev"))
		add_dev_ports(plan, policy);
}

bool macos_opens_port(const struct plan *plan, int port)
{
	return plan->loopback_open || net_has_port(plan->dev_ports, plan->dev_port_count, port);
}

char *macos_config_additions_dir(const struct plan *plan)
{
	return path_join(plan->shared_dir, "git");
}

char *macos_config_additions(const struct plan *plan, const char *copy)
{
	AUTO_FREE char *dir = macos_config_additions_dir(plan);

	return path_join(dir, path_base(copy));
}
