#include "sandbox/linux/etc.h"

#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/seed/ssh_alias.h"
#include "sandbox/hosts_file.h"

#define SSH_DIR "/etc/ssh"

typedef void editor(struct buf *out, const char *text);

/*
 * Resolvers take a search domain from the machine's name, and the stub would answer for "db" in
 * that domain. With ndots:0 they ask for a name as it is written.
 */
static void name_the_stub(struct buf *out, const char *text)
{
	(void)text;
	buf_adds(out, "nameserver 127.0.0.1\noptions ndots:0\n");
}

/* The other sources of host names are services outside. */
static void use_files_and_dns(struct buf *out, const char *text)
{
	AUTO_STRV struct strv lines = { 0 };

	strv_split(&lines, text, "\n");
	STRV_EACH(line, &lines)
		if (!text_after(line + strspn(line, " \t"), "hosts"))
			buf_addf(out, "%s\n", line);
	buf_adds(out, "hosts: files dns\n");
}

/* A link is itself covered, since it may lead to what the sandbox does not have. */
static void cover(struct etc *etc, const char *path, editor *edit)
{
	AUTO_FREE char *spelt_dir = path_parent(path), *dir = path_real(spelt_dir);
	AUTO_FREE char *resolved = path_join(dir, path_base(path));
	AUTO_CLOSE int target = mount_api_open(etc->tree->root, resolved);
	AUTO_BUF struct buf text = { 0 };
	AUTO_BUF struct buf edited = { 0 };
	struct stat st, masks;

	/* A file on the masks' tmpfs is covered or hidden already. */
	if (target < 0 || fstat(target, &st) < 0 || fstat(etc->tree->masks, &masks) < 0 ||
	    (st.st_dev == masks.st_dev && !S_ISLNK(st.st_mode)))
		return;
	if (file_read(&text, path, HOSTS_FILE_MAX, IGNORE_ERROR) < 0 && edit != name_the_stub)
		return;
	edit(&edited, buf_str(&text));
	mount_api_show_text(etc->tree, target, buf_str(&edited));
}

void etc_refresh(struct etc *etc)
{
	struct stat st;

	if (etc->has_resolver) {
		cover(etc, "/etc/resolv.conf", name_the_stub);
		cover(etc, "/etc/nsswitch.conf", use_files_and_dns);
		cover(etc, HOSTS_FILE, hosts_file_keep_local);
	}
	STRV_EACH(path, &etc->ssh_files)
		if (!stat(path, &st) && st.st_uid != getuid())
			cover(etc, path, buf_adds);
}

void etc_cover(struct etc *etc)
{
	/* ssh includes only the user's files and root's, and inside root is nobody. */
	if (getuid() != 0) {
		strv_add(&etc->ssh_files, SSH_DIR "/ssh_config");
		ssh_add_included(&etc->ssh_files, NULL, SSH_DIR, SSH_DIR);
		strv_remove(&etc->ssh_files, 0);
	}
	etc_refresh(etc);
}
