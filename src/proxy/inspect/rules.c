#include "proxy/inspect/rules.h"

#include <stdlib.h>
#include <string.h>

void rules_add(struct rules *rules, const struct message *order)
{
	const char *const *texts = order->texts;
	const uint64_t *numbers = order->numbers;
	struct error ignored; /* the monitor has checked all this */

	if (order->type == ORDER_RULE) {
		char *const *text = (char *const *)texts;
		struct request_line line = {
			(enum request_rule)numbers[0], text[0], text[1], text[2], text[3], text[4],
			(enum layer)numbers[1]
		};

		request_rules_add(&rules->requests, &line, &ignored);
		return;
	}
	struct lent_remote *lent = ARRAY_PUSH(rules->lent, rules->lent_count);
	lent->name = xstrdup(texts[0]);
	lent->source = xstrdup(texts[9]);
	lent->may_push = numbers[0];
	lent->url = (struct url){ .scheme = xstrdup(texts[1]),
				  .user = xstrdup(message_optional(order, 2)),
				  .host = xstrdup(texts[3]),
				  .has_port = numbers[1],
				  .port = (int)numbers[2],
				  .path = xstrdup(texts[4]) };
	target_read(&lent->target, texts[5], (int)numbers[3]);
	lent->writing = (struct push_verdict){ !*texts[6], xstrdup(message_optional(order, 6)),
					       xstrdup(texts[7]), xstrdup(texts[8]) };
}

void rules_release(struct rules *rules)
{
	request_rules_release(&rules->requests);
	for (size_t i = 0; i < rules->lent_count; i++) {
		free(rules->lent[i].name);
		free(rules->lent[i].source);
		url_release(&rules->lent[i].url);
		push_verdict_release(&rules->lent[i].writing);
	}
	free(rules->lent);
	*rules = (struct rules){ 0 };
}

const struct lent_remote *rules_find_lent(const struct rules *rules, const char *name)
{
	const struct lent_remote *found = NULL;

	for (size_t i = 0; i < rules->lent_count; i++)
		if (!strcmp(rules->lent[i].name, name) && (!found || rules->lent[i].may_push))
			found = &rules->lent[i];
	return found;
}
