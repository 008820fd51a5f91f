#include "ipc/orders.h"

#include <inttypes.h>
#include <stdlib.h>

void order_add(struct strv *order, const char *text)
{
	strv_add(order, text ? text : "");
}

void order_add_number(struct strv *order, int64_t number)
{
	strv_take(order, xasprintf("%" PRId64, number));
}

void order_add_list(struct strv *order, const struct strv *list)
{
	order_add_number(order, (int64_t)list->len);
	strv_add_all(order, strv_items(list));
}

const char *order_text(struct order *order)
{
	return *order->next ? *order->next++ : "";
}

const char *order_optional(struct order *order)
{
	const char *text = order_text(order);

	return *text ? text : NULL;
}

int64_t order_number(struct order *order)
{
	return strtoll(order_text(order), NULL, 10);
}

void order_list(struct order *order, struct strv *list)
{
	for (int64_t left = order_number(order); left > 0; left--)
		strv_add(list, order_text(order));
}

void confinement_add_to_order(struct strv *order, const struct confinement *confinement)
{
	order_add_number(order, confinement->is_writer);
	order_add_number(order, confinement->runs_git);
	order_add_number(order, confinement->needs_libgit2);
	order_add_list(order, &confinement->listable);
	order_add_list(order, &confinement->readable);
	order_add_list(order, &confinement->writable);
	order_add_list(order, &confinement->programs);
	order_add(order, confinement->scratch);
	order_add(order, confinement->time_zone);
}

void confinement_from_order(struct confinement *confinement, struct order *order)
{
	confinement->is_writer = order_number(order);
	confinement->runs_git = order_number(order);
	confinement->needs_libgit2 = order_number(order);
	order_list(order, &confinement->listable);
	order_list(order, &confinement->readable);
	order_list(order, &confinement->writable);
	order_list(order, &confinement->programs);
	confinement->scratch = order_optional(order);
	confinement->time_zone = order_optional(order);
}

void confinement_release(struct confinement *confinement)
{
	strv_release(&confinement->listable);
	strv_release(&confinement->readable);
	strv_release(&confinement->writable);
	strv_release(&confinement->programs);
}
