#include "proxy/inspect/placeholder.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

#define PREFIX "projbox-"
#define RANDOM_MIN_LEN 12

struct placeholder {
	char *setting; /* "VARIABLE=HOST" */
	char *variable;
	char *real, *text;   /* equally long, so that masking changes no Content-Length */
	struct ruleset host; /* of one rule */
};

/* One value has one placeholder, whichever variables hold it and whichever hosts take it. */
static char *choose_text(const struct placeholders *list, const char *real)
{
	size_t len = strlen(real);

	for (size_t i = 0; i < list->len; i++)
		if (!strcmp(list->items[i].real, real))
			return xstrdup(list->items[i].text);
	char *text = xcalloc(len + 1, 1);
	size_t prefix_len = len >= strlen(PREFIX) + RANDOM_MIN_LEN ? strlen(PREFIX) : 0;

	snprintf(text, prefix_len + 1, "%s", PREFIX);
	text_random_hex(text + prefix_len, len + 1 - prefix_len);
	return text;
}

static int add(struct placeholders *list, const struct setting *setting, struct error *err)
{
	const char *host = strchr(setting->value, '=') + 1;
	AUTO_FREE char *variable = xstrndup(setting->value, (size_t)(host - 1 - setting->value));
	AUTO_FREE char *real = xstrdup(env_value(variable));

	if (!real)
		return 0;
	AUTO_FREE char *escaped = text_escape(text_trim(real));
	if (strlen(real) < PLACEHOLDER_MIN_LEN || strcmp(real, escaped) != 0) {
		error_set(err, "$%s is shorter than %d characters, or holds a control character",
			  variable, PLACEHOLDER_MIN_LEN);
		error_hint(err, "[credentials] is for tokens that travel in a header: correct the "
				"variable, or remove the line");
		return error_at(err, setting->source);
	}
	char *text = choose_text(list, real);
	struct placeholder *item = ARRAY_PUSH(list->items, list->len);

	*item = (struct placeholder){ xstrdup(setting->value),
				      mem_take(&variable),
				      mem_take(&real),
				      text,
				      { .reach = REACH_INSPECT } };
	if (ruleset_add(&item->host, host, "", setting->source, setting->layer, err) < 0)
		return -1;
	ruleset_index(&item->host);
	return 0;
}

int placeholders_make(struct placeholders *list, const struct policy *policy, struct error *err)
{
	SETTINGS_EACH(setting, &policy->settings, KEY_CREDENTIAL)
		if (add(list, setting, err) < 0)
			return -1;
	return 0;
}

void placeholders_release(struct placeholders *list)
{
	for (size_t i = 0; i < list->len; i++) {
		free(list->items[i].setting);
		free(list->items[i].variable);
		free(list->items[i].real);
		free(list->items[i].text);
		ruleset_release(&list->items[i].host);
	}
	free(list->items);
}

void placeholders_export(const struct placeholders *list, struct strv *env)
{
	for (size_t i = 0; i < list->len; i++) {
		const struct placeholder *item = &list->items[i];

		for (size_t at = 0; at < env->len; at++)
			mem_replace(&env->items[at],
				    text_replace(env->items[at], item->real, item->text));
		env_set(env, item->variable, item->text);
	}
}

static bool swap_in_field(const struct placeholder *item, char **value, struct mask *mask)
{
	if (strstr(*value, item->text)) {
		mem_replace(value, text_replace(*value, item->text, item->real));
		return true;
	}
	AUTO_BUF struct buf decoded = { 0 };
	const char *login = http_basic_login(&decoded, *value) ? decoded.data : "";
	if (!strstr(login, item->text))
		return false;
	AUTO_FREE char *real_login = text_replace(login, item->text, item->real);
	AUTO_FREE char *real = text_base64(real_login, strlen(real_login));
	AUTO_FREE char *stand_in = text_base64(login, strlen(login));

	mask_add(mask, real, stand_in);
	mem_replace(value, xasprintf("Basic %s", real));
	return true;
}

/* The agent chooses between http and https, so plain HTTP needs the user's word: a port of its own.
 */
static bool may_go_plain(const struct host_rule *rule, const struct target *target)
{
	return target_is_localhost(target) || (rule->pattern.port > 0 && target->port != 443);
}

int placeholders_swap(const struct placeholders *list, const struct policy *policy,
		      const struct target *target, bool secure, struct http_head *request,
		      struct mask *mask, struct error *err)
{
	int swapped = 0;

	for (size_t i = 0; i < list->len; i++) {
		const struct placeholder *item = &list->items[i];
		const struct host_rule *rule = ruleset_match(&item->host, target);
		int before = swapped;

		if (!rule)
			continue;
		mask_add(mask, item->real, item->text);
		if (!settings_find(&policy->settings, KEY_CREDENTIAL, item->setting))
			continue;
		for (size_t at = 0; at < request->field_count; at++)
			swapped += swap_in_field(item, &request->fields[at].value, mask);
		if (swapped > before && !secure && !may_go_plain(rule, target)) {
			error_set(err, "$%s would be sent unencrypted", item->variable);
			return error_hint(err,
					  "use https, or accept that by adding the port to the "
					  "host at %s",
					  rule->source);
		}
	}
	return swapped;
}
