/* [lend] registries: a download gets the user's login, which is masked in what comes back. */

#include <string.h>

#include "proxy/inspect/inspection.h"
#include "verdict/request_rules.h"

struct refusal *registry_filter_head(struct inspection *inspection)
{
	struct http_head *head = inspection->head;
	const struct request_line *login =
		downloads_find_login(&inspection->inspector->rules.requests, &inspection->target,
				     inspection->secure, head->method, inspection->path);
	AUTO_BUF struct buf decoded = { 0 };

	if (!login || inspection->upgrades || inspection->loan.kind != LOAN_NONE ||
	    (inspection->has_body && strcmp(head->method, "POST") != 0))
		return NULL;
	inspection_pin_request(inspection);
	http_set(head, "Authorization", login->name);
	http_set(head, "Accept-Encoding", "identity");
	/* A range could cut an echo of the login in two. */
	http_set(head, "Range", NULL);
	mask_add_authorization(&inspection->mask, login->name);
	if (http_basic_login(&decoded, login->name) && strchr(decoded.data, ':') &&
	    strlen(strchr(decoded.data, ':')) > MASK_MIN_PART)
		mask_add_authorization(&inspection->mask, strchr(decoded.data, ':') + 1);
	inspection->has_credential = inspection->has_login = true;
	return NULL;
}
