#include "run/leftovers.h"

#include "base/text.h"
#include "ipc/orders.h"
#include "plan/saves_process.h"

void leftovers_add_to_order(struct strv *order, const struct repo *repo,
			    const struct presets *presets)
{
	const char *users = gitconfig_get_users(&repo->config, "core.hookspath");
	const char *own = gitconfig_get(&repo->config, "core.hookspath");
	const char *untracked = gitconfig_get(&repo->config, "status.showuntrackedfiles");
	AUTO_FREE char *file = saves_process_excludes_file(repo);
	AUTO_STRV struct strv hooks_paths = { 0 };
	AUTO_BUF struct buf excludes = { 0 };
	struct error err;

	saves_process_add_values(order, presets, KEY_QUARANTINE);
	saves_process_add_values(order, presets, KEY_QUARANTINE_IGNORED);
	saves_process_add_values(order, presets, KEY_STOCK);
	strv_add_all(&hooks_paths, (const char *[]){ own, users, NULL });
	order_add_list(order, &hooks_paths);
	buf_adds(&excludes, "\n");
	bool is_read = file_read(&excludes, file, 60 * KIB, &err) == 0 || file_was_missing(&err);
	bool is_hidden = untracked && text_among(untracked, "no false off 0");
	order_add(order, is_read && !is_hidden ? buf_str(&excludes) : NULL);
}
