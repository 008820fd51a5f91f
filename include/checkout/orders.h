#pragma once

/* The function that carries out each order of ipc/orders.h. Its result goes to the supervisor. */

#include "base/error.h"
#include "ipc/orders.h"

typedef int order_function(struct order *order, struct error *err);

/* Where a checkout is, as the supervisor has found it. Nothing in the checkout overrides that. */
struct checkout {
	const char *root;
	const char *git_dir; /* this worktree's own; NULL if the checkout has lost its `.git` */
	const char *common_dir;
	size_t id_len;
};

/* Takes what repo_add_to_order() has added, with which most orders start. */
struct checkout order_checkout(struct order *order);

/* git/ */
order_function do_read_head, do_first_tracked, do_compare_tracked, do_find_git_dirs,
	do_find_unsigned;

/* search.c */
order_function do_find_markers, do_survey, do_expand_glob;

/* undo/ */
order_function do_save, do_open_end, do_record_end;
order_function do_list_saves, do_choose_save, do_show_changes, do_restore, do_verify_save;

/* guard/writer.c */
order_function do_prepare, do_inherit, do_learn, do_watch, do_tick, do_check, do_catch_up,
	do_finish, do_dismiss;

/* For when the supervisor has gone. It does nothing in any process but a run's writer. */
void writer_abandon(void);

/* attempts.c */
order_function do_try;
