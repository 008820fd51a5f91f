#include "monitor/lend/clipboard.h"

#include <string.h>
#include <unistd.h>

#include "base/os.h"
#include "base/program.h"

#define TIMEOUT_MS 5000
#define IMAGE_MAX (64 * MIB)
#define PNG_SIGNATURE "\x89PNG\r\n\x1a\n"

char *clipboard_find_program(const struct project *project)
{
	const struct strv *env = &project->tool_env, *untrusted = &project->writable.roots;
	char *found =
		env_get(env, "WAYLAND_DISPLAY") ? program_find("wl-paste", env, untrusted) : NULL;

	return found || !env_get(env, "DISPLAY") ? found : program_find("xclip", env, untrusted);
}

int clipboard_prepare(struct lent_command *lent, const struct project *project,
		      const struct policy *policy, const char *const *words, struct error *err)
{
	char *program = clipboard_find_program(project);

	(void)policy;
	(void)words;
	if (!program) {
		error_set(err, "there is no display with wl-paste or xclip");
		return error_hint(err, "install wl-clipboard or xclip outside the sandbox");
	}
	strv_take(&lent->argv, program);
	strv_split(&lent->argv,
		   strcmp(path_base(program), "xclip")
			   ? "--type image/png"
			   : "-selection clipboard -target image/png -out",
		   " ");
	lent->timeout_ms = TIMEOUT_MS;
	return 0;
}

/* A program that owns the clipboard may give its text, whatever type it is asked for. */
int clipboard_deliver(int output, const char *shared_dir, struct buf *path, struct error *err)
{
	AUTO_BUF struct buf image = { 0 };

	if (lseek(output, 0, SEEK_SET) < 0 || fd_read_all(&image, output, IMAGE_MAX) < 0 ||
	    image.len > IMAGE_MAX ||
	    strncmp(buf_str(&image), PNG_SIGNATURE, strlen(PNG_SIGNATURE)) != 0)
		return error_set(
			err,
			"the clipboard has no PNG image of up to 64 MiB, and only that is lent");
	buf_addf(path, "%s/" CLIPBOARD_FILE, shared_dir);
	return file_replace_exact(path->data, &image, 0600, err);
}
