#include "checkout/git/push.h"

#include "base/path.h"
#include "checkout/parent.h"
#include "policy/push_rules.h"

/* Not those of the pack: git resends what the remote has, if its tips have not been fetched. */
static void send_new_commits(struct examination *it)
{
	AUTO_FREE char *most = xasprintf("--max-count=%d", PUSH_COMMITS_MAX);
	AUTO_STRV struct strv range = { 0 }, ids = { 0 };

	strv_add_all(&range, strv_items(&it->new_tips));
	STRV_EACH(tip, &it->remote_tips)
		strv_take(&range, xasprintf("^%s", tip));
	objects_list(it, &range, GIT_ARGS(most, "--not", "--remotes"), &ids);
	parent_send_list(PUSH_COMMITS, &ids);
}

static int examine(struct examination *it, int pack, struct error *err)
{
	const char *common_dir = it->undo.common_dir;
	AUTO_FREE char *reftable = path_join(common_dir, "reftable");
	AUTO_FREE char *lfs = path_join(common_dir, "lfs/objects");
	AUTO_DIR DIR *lfs_objects = opendir(lfs);
	struct view_of live = { common_dir, NULL, file_is_dir(reftable), true };

	STRV_EACH(text, &it->commands) {
		struct push_command command;

		push_read_command(&command, text);
		strv_add(&it->new_tips, command.new);
		strv_add(&it->remote_tips, command.old);
	}
	strv_add_all(&it->remote_tips, strv_items(&it->fixed_tips));
	strv_add_all(&it->remote_tips, strv_items(&it->other_tips));
	if (dir_next(lfs_objects))
		parent_send_item(PUSH_USES_LFS, "yes");
	if (!(it->view = git_view(&it->undo, live, err)) || objects_open(it, pack, err) < 0 ||
	    push_send_leak(it, err) < 0)
		return -1;
	push_send_losses(it);
	send_new_commits(it);
	return 0;
}

/* The process ends after this order. */
int do_examine_push(struct order *order, struct error *err)
{
	static struct examination it;

	if (undo_open(&it.undo, order, err) < 0)
		return -1;
	order_list(order, &it.commands);
	order_list(order, &it.bases);
	order_list(order, &it.fixed_tips);
	order_list(order, &it.other_tips);
	order_list(order, &it.sent);
	order_list(order, &it.secrets);
	it.email = order_optional(order);
	it.shallow = order_text(order);
	it.remote = order_text(order);
	if (git_send_alternates(&it.undo, &(struct snapshot){ 0 }))
		return NEEDS_ALTERNATES;
	int result = examine(&it, order->fd, err);
	objects_close(&it);
	store_close(it.undo.store);
	return result;
}
