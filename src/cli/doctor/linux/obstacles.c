#include "cli/doctor/doctor.h"

void platform_obstacles(struct strv *cures)
{
	static const struct {
		const char *path, *value, *cure;
	} settings[] = {
		{ "/proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1",
		  "AppArmor restricts user namespaces here, as on Ubuntu 24.04. Install the .deb, "
		  "or run 'sudo make install install-apparmor', and use the installed projbox" },
		{ "/proc/sys/kernel/unprivileged_userns_clone", "0",
		  "user namespaces are off: sudo sysctl kernel.unprivileged_userns_clone=1" },
		{ "/proc/sys/user/max_user_namespaces", "0",
		  "user namespaces are off: sudo sysctl user.max_user_namespaces=15000" },
	};

	for (size_t i = 0; i < ARRAY_LEN(settings); i++)
		if (file_first_line_is(settings[i].path, settings[i].value))
			strv_add(cures, settings[i].cure);
	if (file_exists("/.dockerenv") || file_exists("/run/.containerenv"))
		strv_add(cures,
			 "this is a container, which by default forbids a sandbox inside it. "
			 "Start Docker with --security-opt seccomp=unconfined --security-opt "
			 "apparmor=unconfined --security-opt systempaths=unconfined");
}
