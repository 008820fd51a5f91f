#include "wire/ssh_shim.h"

#include <string.h>

#include "base/strv.h"
#include "ipc/protocol.h"

const char *const ssh_programs[] = {
	[SSH_FETCH] = "git-upload-pack",
	[SSH_PUSH] = "git-receive-pack",
	[SSH_LFS_TRANSFER] = "git-lfs-transfer",
	[SSH_LFS_AUTHENTICATE] = "git-lfs-authenticate",
};

json_t *ssh_shim_request(char *const *args, struct error *err)
{
	AUTO_JSON json_t *asked = json_object();
	AUTO_STRV struct strv words = { 0 };

	/* No option reaches the real ssh, so all but the port can be passed over. */
	for (; *args && **args == '-' && strcmp(*args, "--") != 0; args++) {
		char letter = (*args)[1];

		if (!letter || !strchr("poilFS", letter))
			continue;
		const char *value = (*args)[2] || !args[1] ? *args + 2 : *++args;
		if (letter == 'p')
			json_set_text(asked, "port", value);
	}
	args += *args && !strcmp(*args, "--");
	if (!*args) {
		error_set(err, "--ssh is what git runs in place of ssh, and it needs a host");
		return NULL;
	}
	strv_add_all(&words, (const char *const *)args + 1);
	AUTO_FREE char *command = strv_join(&words, " ");
	json_set_text(asked, "destination", *args);
	json_set_text(asked, "command", command);
	json_set_text(asked, "protocol", env_value("GIT_PROTOCOL"));
	return json_incref(asked);
}

void ssh_shim_frame(struct buf *out, enum frame_type type, const char *bytes, size_t len)
{
	buf_addc(out, (char)type);
	for (int shift = 24; shift >= 0; shift -= 8)
		buf_addc(out, (char)(len >> shift));
	buf_add(out, bytes, len);
}
