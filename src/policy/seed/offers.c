#include "policy/seed/offers.h"

void offers_missing(struct settings *lines, const struct preset *preset,
		    const struct policy *policy)
{
	AUTO_SETTINGS struct settings routes = { 0 };

	SETTINGS_EACH(offer, &preset->settings, KEY_OFFER) {
		const struct value_parts *route = offer->parts;
		struct target target;

		if (target_parse(&target, route->host, 443, IGNORE_ERROR) < 0 ||
		    ruleset_match(&policy->deny, &target))
			continue;
		/* Adding a route to a host that is allowed already would refuse its other paths. */
		bool allowed = ruleset_match(&policy->allow, &target);
		struct verdict verdict = request_decide(&policy->requests, &target, route->method,
							route->path, false);
		if (allowed && verdict.reason == REASON_ALLOWED)
			continue;
		if (!allowed && !settings_find(lines, KEY_ALLOW, route->host))
			settings_add(lines, KEY_ALLOW, route->host, offer->source, LAYER_PRESET,
				     IGNORE_ERROR);
		settings_add(&routes, KEY_ROUTE, offer->value, offer->source, LAYER_PRESET,
			     IGNORE_ERROR);
	}
	settings_copy_all(lines, &routes);
}
