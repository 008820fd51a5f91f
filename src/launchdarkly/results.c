#include "launchdarkly/results.h"

#include <string.h>

/* A NUL or a huge integer in someone else's flag must not cost us the whole message. */
static json_t *parse(const char *data, size_t len)
{
	json_error_t error;
	json_t *json = json_loadb(data, len, JSON_ALLOW_NUL, &error);

	if (!json && json_error_code(&error) == json_error_numeric_overflow)
		json = json_loadb(data, len, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, &error);
	return json;
}

static enum results_outcome take(struct results *results, json_t *result, const json_t *version)
{
	json_decref(results->result);
	results->result = json_incref(result);
	results->version = json_number_value(version);
	results->versioned = json_is_number(version);
	return RESULTS_TAKEN;
}

static enum results_outcome put(struct results *results, json_t *all)
{
	/* A gateway's {"error": "..."} must not be read as an environment without our flag. */
	JSON_MEMBERS_EACH(key, result, all)
		if (!json_object_get(result, "value") && !json_object_get(result, "version"))
			return RESULTS_MALFORMED;
	json_t *result = json_object_get(all, results->key);
	return take(results, result, json_object_get(result, "version"));
}

static enum results_outcome update(struct results *results, json_t *message, bool is_delete)
{
	const json_t *key = json_object_get(message, "key");
	const json_t *version = json_object_get(message, "version");

	if (!json_is_string(key))
		return RESULTS_MALFORMED;
	if (json_string_length(key) != strlen(results->key) ||
	    strcmp(json_string_value(key), results->key) != 0)
		return RESULTS_IGNORED;
	if (!json_is_number(version))
		return RESULTS_MALFORMED;
	if (results->versioned && json_number_value(version) <= results->version)
		return RESULTS_IGNORED;
	return take(results, is_delete ? NULL : message, version);
}

enum results_outcome results_apply(struct results *results, const char *message, const char *data,
				   size_t len)
{
	bool is_put = !strcmp(message, "put"), is_delete = !strcmp(message, "delete");

	if (!is_put && !is_delete && strcmp(message, "patch") != 0)
		return RESULTS_IGNORED;
	AUTO_JSON json_t *json = parse(data, len);
	if (!json_is_object(json))
		return RESULTS_MALFORMED;
	return is_put ? put(results, json) : update(results, json, is_delete);
}

void results_release(struct results *results)
{
	take(results, NULL, NULL);
}

long long result_version(const json_t *result)
{
	const json_t *version = json_object_get(result, "flagVersion");

	if (!json_is_number(version))
		version = json_object_get(result, "version");
	double number = json_is_number(version) ? json_number_value(version) : -1;
	return number >= 0 && number < 1e18 ? (long long)number : -1;
}

const char *result_reason(const json_t *result)
{
	return json_text(json_object_get(result, "reason"), "kind");
}
