#include "cli/doctor/doctor.h"
#include "cli/doctor/output.h"
#include "launchdarkly/effective_rules.h"
#include "launchdarkly/flags.h"
#include "launchdarkly/libcurl.h"
#include "launchdarkly/results.h"
#include "launchdarkly/service.h"

#define TIMEOUT_MS (5 * SECOND_MS)
#define AVAILABILITY "and tick 'SDKs using Client-side ID' in its settings"

/* Takes the finding, and passes the check if there is no cure. Returns the number of failures. */
static int report(char *finding, const char *cure)
{
	AUTO_FREE char *owned = finding;

	doctor_say(cure ? "FAIL" : "ok", "LaunchDarkly", owned);
	if (cure)
		doctor_detail("cure: ", cure);
	return cure != NULL;
}

static void poll_once(const struct service *service, const json_t *context,
		      struct fetch_reply *reply)
{
	AUTO_FREE char *url = service_poll_url(service, context);

	fetch_now(&service->route, (struct fetch_call){ .url = url, .timeout_ms = TIMEOUT_MS },
		  reply);
}

/* Asks other regions with an anonymous context, so that no name leaves the user's region. */
static const struct region *region_that_knows(const struct service *service)
{
	AUTO_JSON json_t *nobody =
		json_pack("{ss ss sb}", "kind", "user", "key", "projbox-doctor", "anonymous", true);
	struct service elsewhere = *service;

	for (elsewhere.region = service_regions; elsewhere.region->name; elsewhere.region++) {
		struct fetch_reply reply = { 0 };

		if (elsewhere.region == service->region)
			continue;
		poll_once(&elsewhere, nobody, &reply);
		if (!*reply.problem)
			return elsewhere.region;
	}
	return NULL;
}

static int report_unknown_id(const struct service *service, const char *place)
{
	const struct region *region = service->url ? NULL : region_that_knows(service);

	if (!region)
		return report(xasprintf("the ID is wrong: %s does not know %s", place,
					service->client_id),
			      "copy the environment's client-side ID into client_id");
	AUTO_FREE char *cure = xasprintf("set 'region = %s' in [launchdarkly]", region->name);
	return report(xasprintf("the region is wrong: %s belongs to region %s, not %s",
				service->client_id, region->name, service->region->name),
		      cure);
}

static int check_id(const struct service *service, const struct fetch_reply *reply,
		    struct results *results)
{
	AUTO_FREE char *place = service->url ? xstrdup(service->url)
					     : xasprintf("region %s", service->region->name);
	AUTO_FREE char *why = service_explain(service, reply);

	if (reply->status == 401 || reply->status == 404)
		return report_unknown_id(service, place);
	if (*why)
		return report(
			xasprintf("%s cannot be reached: %s", place, why),
			"check the network, https_proxy, and url or region in [launchdarkly]");
	if (results_apply(results, "put", buf_str(&reply->body), reply->body.len) != RESULTS_TAKEN)
		return report(xasprintf("the answer of %s is not a set of flags", place),
			      "check url in [launchdarkly], and any proxy on the way");
	return report(xasprintf("%s knows the client-side ID", place), NULL);
}

static int check_flag(const struct service *service, const json_t *result)
{
	AUTO(effective_rules_release) struct effective_rules effective = { .flag = service->flag };

	effective_rules_take(&effective, result);
	if (!result && service->flag_optional)
		return 0;
	if (!result)
		return report(
			xasprintf("the flag is wrong: %s does not exist, is archived, or is not "
				  "available to client-side SDKs",
				  service->flag),
			"create a JSON flag with that key, " AVAILABILITY);
	if (effective.value == VALUE_MISSING)
		return report(xasprintf("the flag is wrong: %s serves no value", service->flag),
			      "give it a variation to serve when targeting is off");
	if (effective.value == VALUE_INVALID)
		return report(
			xasprintf("the flag is wrong: %s: %s", service->flag, effective.fault),
			"a variation looks like {\"v\": 1, \"kill\": false, \"allow\": [], "
			"\"deny\": [\"example.com\"]}");
	return report(xasprintf("%s v%lld is valid: %zu allowed, %zu denied, kill switch %s",
				service->flag, effective.version, effective.allow.len,
				effective.deny.len, effective.kill ? "on" : "off"),
		      NULL);
}

/* Every answer has every flag, so this needs no look-up of a host. */
static int check_host_flag(const struct service *service, const struct buf *body)
{
	AUTO(results_release) struct results results = { .key = service->host_flag };

	if (!service->host_flag)
		return 0;
	results_apply(&results, "put", buf_str(body), body->len);
	if (json_is_boolean(json_object_get(results.result, "value")))
		return report(xasprintf("%s is a boolean flag", service->host_flag), NULL);
	return report(xasprintf("the host flag is wrong: %s %s", service->host_flag,
				results.result ? "does not serve a boolean"
					       : "does not exist, is archived, or is not available "
						 "to client-side SDKs"),
		      "create a boolean flag with that key, " AVAILABILITY);
}

static int check_stream(const struct service *service)
{
	AUTO_FREE char *url = service_stream_url(service);
	struct fetch_reply reply = { 0 };

	fetch_now(&service->route,
		  (struct fetch_call){
			  .url = url, .timeout_ms = TIMEOUT_MS, .silence_ms = TIMEOUT_MS },
		  &reply);
	if (!*reply.problem && reply.body.len)
		return report(xstrdup("the stream of changes is open"), NULL);
	AUTO_FREE char *why = service_explain(service, &reply);
	return report(xasprintf("the stream is down (%s), so a change takes up to 30 s to arrive",
				*why ? why : "it ended at once"),
		      "let the stream through any proxy on the way, unbuffered");
}

void doctor_check_launchdarkly(const struct project *project, const struct policy *policy)
{
	AUTO_SERVICE struct service service = { 0 };
	struct fetch_reply reply = { 0 };
	struct error err = { 0 };

	if (!flags_configured(policy))
		return;
	if (libcurl_load(&err) < 0) {
		report(xstrdup(err.text), err.hint);
		return;
	}
	service_init(&service, project, policy);
	poll_once(&service, service.context, &reply);
	AUTO(results_release) struct results results = { .key = service.flag };
	if (check_id(&service, &reply, &results))
		return;
	AUTO_FREE char *context = json_dumps(service.context, 0);
	report(xasprintf("the context is %s", context), NULL);
	check_flag(&service, results.result);
	check_host_flag(&service, &reply.body);
	check_stream(&service);
}
