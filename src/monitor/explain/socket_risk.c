#include "monitor/explain/socket_risk.h"

#include <fnmatch.h>
#include <string.h>

#include "base/file.h"
#include "base/path.h"

/* A line may name a directory of sockets, such as /run. */
#define MAX_DEPTH 3
#define MAX_ENTRIES 2000

#define IDENTITY "use your keys, on any host that it can reach"

static const struct {
	const char *patterns, *power;
} services[] = {
	{ "*/docker*.sock */podman*.sock */containerd*.sock */crio.sock */cri-dockerd.sock "
	  "*/buildkitd.sock */lxd/unix.socket */incus/unix.socket */libvirt-sock */virt*d-sock "
	  "*/.colima/*.sock */.lima/*.sock",
	  "start a container or machine with any file and any network, which undoes the sandbox" },
	{ "/run/user/*/bus */system_bus_socket */dbus-* */systemd/private */snapd.socket",
	  "have your system's services run commands outside the sandbox" },
	{ "*/tmux-*/* */screen/S-* */zellij*/* */nvim.* */vscode-ipc-* */emacs*/server "
	  "*/sway-ipc.* */i3/ipc-socket.*",
	  "run commands in your terminal or editor, outside the sandbox" },
	{ "*/.X11-unix/* */wayland-[0-9]*",
	  "use your display, where it may read the clipboard and type into other windows" },
	{ "*/ssh-*/agent.* */ssh-agent* */.ssh/agent/* */keyring/ssh */S.gpg-agent* "
	  "*/.1password/agent.sock */com.apple.launchd.*/Listeners",
	  IDENTITY },
};

static const char *power_by_name(const char *path)
{
	const char *agent = env_value("SSH_AUTH_SOCK");

	for (size_t i = 0; i < ARRAY_LEN(services); i++) {
		AUTO_STRV struct strv patterns = { 0 };

		strv_split(&patterns, services[i].patterns, " ");
		STRV_EACH(pattern, &patterns)
			if (fnmatch(pattern, path, 0) == 0)
				return services[i].power;
	}
	return agent && !strcmp(agent, path) ? IDENTITY : NULL;
}

static char *describe(const char *path)
{
	const char *power = power_by_name(path);

	return power ? xasprintf("the socket %s lets the agent %s", path, power) : NULL;
}

static char *search(const char *dir, int depth, size_t *budget)
{
	AUTO_STRV struct strv entries = { 0 };
	char *risk = NULL;
	struct stat st;

	dir_list(&entries, dir);
	for (size_t i = 0; !risk && i < entries.len && *budget; i++) {
		--*budget;
		if (lstat(entries.items[i], &st) < 0)
			continue;
		if (S_ISSOCK(st.st_mode))
			risk = describe(entries.items[i]);
		else if (S_ISDIR(st.st_mode) && depth > 1)
			risk = search(entries.items[i], depth - 1, budget);
	}
	return risk;
}

char *socket_risk(const char *path)
{
	AUTO_FREE char *real = path_real(path);
	size_t budget = MAX_ENTRIES;

	if (file_is_dir(real))
		return search(real, MAX_DEPTH, &budget);
	return describe(power_by_name(path) ? path : real);
}
