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

#define ORDER_ROW(name, function) [name] = (function),
static int (*const functions[])(struct order *,
				struct error *) = { CHECKOUT_ORDER_TABLE(ORDER_ROW) };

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
		struct order order = { message.texts, message.fds[0],
				       (enum checkout_order)message.numbers[0] };
		int result =
			confined ? functions[order.which](&order, &err) : confine(&order, &err);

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
