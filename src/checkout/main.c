/* The life of a reader or a writer: it confines itself, and then carries out orders. */
#include "checkout/main.h"

#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/os.h"
#include "checkout/orders.h"
#include "checkout/parent.h"
#include "repo/libgit2.h"
#include "sandbox/confine.h"

static order_function *const functions[CHECKOUT_ORDERS] = {
	[CHECKOUT_READ_HEAD] = do_read_head,
	[CHECKOUT_FIND_MARKERS] = do_find_markers,
	[CHECKOUT_SURVEY] = do_survey,
	[CHECKOUT_FIRST_TRACKED] = do_first_tracked,
	[CHECKOUT_COMPARE_TRACKED] = do_compare_tracked,
	[CHECKOUT_FIND_GIT_DIRS] = do_find_git_dirs,
	[CHECKOUT_EXPAND_GLOB] = do_expand_glob,
	[CHECKOUT_FIND_UNSIGNED] = do_find_unsigned,
	[CHECKOUT_SAVE] = do_save,
	[CHECKOUT_OPEN_END] = do_open_end,
	[CHECKOUT_RECORD_END] = do_record_end,
	[CHECKOUT_LIST_SAVES] = do_list_saves,
	[CHECKOUT_CHOOSE_SAVE] = do_choose_save,
	[CHECKOUT_SHOW_CHANGES] = do_show_changes,
	[CHECKOUT_RESTORE] = do_restore,
	[CHECKOUT_VERIFY_SAVE] = do_verify_save,
	[CHECKOUT_TRY] = do_try,
	[CHECKOUT_PREPARE] = do_prepare,
	[CHECKOUT_INHERIT] = do_inherit,
	[CHECKOUT_LEARN] = do_learn,
	[CHECKOUT_WATCH] = do_watch,
	[CHECKOUT_TICK] = do_tick,
	[CHECKOUT_CHECK] = do_check,
	[CHECKOUT_CATCH_UP] = do_catch_up,
	[CHECKOUT_FINISH] = do_finish,
	[CHECKOUT_DISMISS] = do_dismiss,
};

struct checkout order_checkout(struct order *order)
{
	struct checkout checkout = { .root = order_text(order) };

	checkout.git_dir = order_optional(order);
	checkout.common_dir = order_text(order);
	checkout.id_len = (size_t)order_number(order);
	return checkout;
}

static int confine(struct order *order, struct error *err)
{
	AUTO_CONFINEMENT struct confinement confinement = { 0 };

	confinement_from_order(&confinement, order);
	if (confinement.scratch)
		os_keep_anonymous_files_in(confinement.scratch);
	/* It may name a file that the confinement hides. */
	if (confinement.time_zone && setenv("TZ", confinement.time_zone, 1) == 0)
		tzset();
	if (confinement.needs_libgit2 && libgit2_start(err) < 0)
		return -1;
	if (sandbox_confine(&confinement, err) == 0)
		return 0;
	error_at(err, confinement.is_writer ? "the process that writes the checkout cannot start"
					    : "the process that reads the checkout cannot start");
	return error_hint(err, "'projbox doctor' tries each step");
}

/* An order's texts are never freed, so what is made from them can borrow them. */
static void serve(struct link *parent, void *context)
{
	struct message message;
	struct error err;

	(void)context;
	parent_adopt(parent);
	for (bool confined = false; link_await(parent, &message, -1, &err) > 0; confined = true) {
		struct order order = { message.texts, message.fds[0] };
		int result = confined ? functions[message.numbers[0]](&order, &err)
				      : confine(&order, &err);

		fd_close(&order.fd);
		if (!message.text_count)
			free((void *)message.texts);
		if (confined || result < 0)
			parent_send_done(result, &err);
		if (!confined && result < 0)
			return;
	}
	writer_abandon();
}

const struct spawner_program checkout_program = { sandbox_prepare_to_confine, serve };
