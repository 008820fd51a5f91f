/* A Python virtual environment names itself, and the packages being edited, by whole paths. */
#include <string.h>

#include "base/file.h"
#include "base/os.h"
#include "base/path.h"
#include "base/text.h"
#include "checkout/clone/maker.h"

#define MAX_TEXT_BYTES MIB

/* Scripts are in VENV/bin, and pointers to packages in VENV/lib/pythonX.Y/site-packages. */
static bool may_hold_paths(const char *file)
{
	AUTO_FREE char *dir = path_parent(file);
	const char *name = path_base(file);

	if (!strcmp(path_base(dir), "bin"))
		return file_exists_in(dir, "../pyvenv.cfg");
	return !strcmp(path_base(dir), "site-packages") &&
	       (text_ends(name, ".pth") || text_ends(name, ".egg-link") ||
		text_after(name, "__editable__")) &&
	       file_exists_in(dir, "../../../pyvenv.cfg");
}

bool maker_rewrite_venv_file(struct maker *maker, const char *file, mode_t mode)
{
	const char *root = maker->checkout.root;
	AUTO_BUF struct buf text = { 0 }, moved = { 0 };

	if (maker->plan.platform != PLATFORM_MACOS || !may_hold_paths(file) ||
	    file_read_exact(&text, file, MAX_TEXT_BYTES, IGNORE_ERROR) < 0 ||
	    strlen(buf_str(&text)) != text.len || !strstr(buf_str(&text), root))
		return false;
	const char *rest = text.data;
	for (const char *hit; (hit = strstr(rest, root)); rest = hit + strlen(root)) {
		bool is_whole_name = strchr("/\"'\n", hit[strlen(root)]) != NULL;

		buf_add(&moved, rest, (size_t)(hit - rest));
		buf_addf(&moved, "%s%s", is_whole_name ? maker->files : "", root);
	}
	buf_adds(&moved, rest);
	maker_write(maker, file, &moved);
	if (fchmodat(maker->files_dir, file + 1, mode & 0777, 0) < 0)
		maker_fail(maker, file);
	return true;
}
