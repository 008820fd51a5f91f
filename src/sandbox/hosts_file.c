#include "sandbox/hosts_file.h"

#include <string.h>
#include <unistd.h>

#include "verdict/host.h"

void hosts_file_keep_local(struct buf *out, const char *text)
{
	char own_name[HOST_MAX + 2] = "";
	struct target valid;

	for (size_t len; *text; text += len + (text[len] == '\n')) {
		text += strspn(text, " \t");
		len = strcspn(text, "\n");
		AUTO_FREE char *first = xstrndup(text, strcspn(text, " \t\n"));
		struct address address;

		if (address_parse(&address, first) &&
		    (address_classify(&address, NULL) == ADDRESS_LOOPBACK ||
		     address_classify(&address, NULL) == ADDRESS_UNROUTABLE))
			buf_addf(out, "%.*s\n", (int)len, text);
	}
	gethostname(own_name, sizeof(own_name) - 1);
	if (target_read(&valid, own_name, 1))
		buf_addf(out, "127.0.0.1 %s\n", own_name);
}
