#include "cli/doctor/doctor.h"
#include "launchdarkly/effective_rules.h"
#include "launchdarkly/service.h"

#define TIMEOUT_MS (5 * SECOND_MS)
#define AVAILABILITY "and tick 'SDKs using Client-side ID' in its settings"
#define ABSENT "does not exist, is archived, or is not available to client-side SDKs"

/* The check passes if there is no cure. */
PRINTF(2) static void report(const char *cure, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	AUTO_FREE char *finding = xvasprintf(format, args);
	va_end(args);
	doctor_say(cure ? "FAIL" : "ok", "LaunchDarkly", finding);
	if (cure)
		doctor_detail("cure: ", cure);
}

static struct fetch_reply poll_once(const struct service *service, const json_t *context)
{
	AUTO_FREE char *url = service_url(service, ENDPOINT_POLL, context);
	struct fetch_reply reply;

	fetch_now(service->route, (struct fetch_call){ url, .timeout_ms = TIMEOUT_MS }, &reply);
	return reply;
}

/* Asks other regions with an anonymous context, so that no name leaves the user's region. */
static void report_unknown_id(const struct service *service, const char *place)
{
	AUTO_JSON json_t *nobody =
		json_pack("{ss ss sb}", "kind", "user", "key", "projbox-doctor", "anonymous", true);
	struct service other = *service;

	for (other.region = service_regions; !service->url && other.region->name; other.region++) {
		if (other.region == service->region || *poll_once(&other, nobody).problem)
			continue;
		AUTO_FREE char *cure =
			xasprintf("set 'region = %s' in [launchdarkly]", other.region->name);
		report(cure, "the region is wrong: %s belongs to region %s, not %s",
		       service->client_id, other.region->name, service->region->name);
		return;
	}
	report("copy the environment's client-side ID into client_id",
	       "the ID is wrong: %s does not know %s", place, service->client_id);
}

static bool check_id(const struct service *service, const struct fetch_reply *reply,
		     struct results *results)
{
	AUTO_FREE char *place = service->url ? xstrdup(service->url)
					     : xasprintf("region %s", service->region->name);
	AUTO_FREE char *problem = service_read_poll(service, reply, results);

	if (reply->status == 401 || reply->status == 404)
		report_unknown_id(service, place);
	else if (*reply->problem)
		report("check the network, https_proxy, and url or region in [launchdarkly]",
		       "%s cannot be reached: %s", place, problem);
	else if (problem)
		report("check url in [launchdarkly], and any proxy on the way",
		       "the answer of %s is not a set of flags", place);
	else
		report(NULL, "%s knows the client-side ID", place);
	return !problem;
}

static void check_flag(const char *flag, const json_t *result)
{
	AUTO(effective_rules_release) struct effective_rules rules = { .flag = flag };

	effective_rules_take(&rules, result);
	if (!result)
		report("create a JSON flag with that key, " AVAILABILITY,
		       "the flag is wrong: %s " ABSENT, flag);
	else if (rules.value == VALUE_MISSING)
		report("give it a variation to serve when targeting is off",
		       "the flag is wrong: %s serves no value", flag);
	else if (rules.value == VALUE_INVALID)
		report("a variation looks like {\"v\": 1, \"kill\": false, \"allow\": [], "
		       "\"deny\": [\"example.com\"]}",
		       "the flag is wrong: %s: %s", flag, rules.fault);
	else
		report(NULL, "%s v%lld is valid: %zu allowed, %zu denied, kill switch %s", flag,
		       rules.version, rules.allow.len, rules.deny.len, rules.kill ? "on" : "off");
}

/* Every answer has every flag, so this needs no look-up of a host. */
static void check_host_flag(const char *flag, const struct buf *body)
{
	AUTO(results_release) struct results results = { .key = flag };

	results_apply(&results, "put", buf_str(body), body->len);
	if (json_is_boolean(json_object_get(results.result, "value")))
		report(NULL, "%s is a boolean flag", flag);
	else
		report("create a boolean flag with that key, " AVAILABILITY,
		       "the host flag is wrong: %s %s", flag,
		       results.result ? "does not serve a boolean" : ABSENT);
}

static void check_stream(const struct service *service)
{
	AUTO_FREE char *url = service_url(service, ENDPOINT_STREAM, service->context);
	const struct fetch_call call = { url, .timeout_ms = TIMEOUT_MS, .silence_ms = TIMEOUT_MS };
	struct fetch_reply reply;

	fetch_now(service->route, call, &reply);
	AUTO_FREE char *why = service_explain(service, &reply);
	if (reply.body.len)
		report(NULL, "the stream of changes is open");
	else
		report("let the stream through any proxy on the way, unbuffered",
		       "the stream is down (%s), so a change takes up to 30 s to arrive",
		       *why ? why : "it ended at once");
}

void doctor_check_launchdarkly(const struct project *project, const struct policy *policy)
{
	struct error err = { 0 };

	if (fetch_load_libcurl(&err) < 0) {
		report(err.hint, "%s", err.text);
		return;
	}
	AUTO_SERVICE struct service service = { 0 };
	service_init(&service, NULL, project, policy);
	struct fetch_reply reply = poll_once(&service, service.context);
	AUTO(results_release) struct results results = { .key = service.flag };
	if (!check_id(&service, &reply, &results))
		return;
	AUTO_FREE char *context = json_dumps(service.context, 0);
	report(NULL, "the context is %s", context);
	if (results.result || !service.flag_optional)
		check_flag(service.flag, results.result);
	if (service.host_flag)
		check_host_flag(service.host_flag, &reply.body);
	check_stream(&service);
}
