#pragma once

/* The types of value in keys[]: how each is checked, and how it is split into its parts. */

#include "base/strv.h"
#include "policy/config/keys.h"

/*
 * The parts of a value, which copies of a setting share. A key has the members shown here, and the
 * others are NULL or empty.
 *
 *   set, state_set, auto_set, append   variable=text
 *   [credentials]                      variable=host
 *   route                              method host path (still percent-encoded)
 *   provider                           variable words (the hosts)
 *   moved                              path variable[:]text (text is a suffix; ":" is is_list)
 *   clone, carry and the other imports path destination words (the JSON members)
 *   url_file, url_command              path words (the selectors, or the arguments)
 *   overlay                            path words (the mode, if any)
 *   fallback, pin and their kin        path variable=text
 *   sandbox_switch, sandbox_rule       path (of a JSON member), and for a rule its key
 */
struct value_parts {
	char *variable, *text, *method, *host, *path, *destination;
	struct strv words;
	enum key_id key;
	bool is_list;
	size_t copies; /* the number of other settings that share it */
};

#define ASK_MAX_SECONDS 3600

/* Each returns the value's canonical form, which the caller frees, or NULL with err set. */
char *value_host(const char *text, struct error *err);
char *value_download(const char *text, struct error *err);
char *value_port(const char *text, struct error *err);
char *value_seconds(const char *text, struct error *err);
char *value_publish(const char *text, struct error *err);
char *value_name(const char *text, struct error *err);
char *value_path(const char *text, struct error *err);
char *value_glob(const char *text, struct error *err);
char *value_variables(const char *text, struct error *err);
char *value_assignment(const char *text, struct error *err);
char *value_credential(const char *text, struct error *err);
char *value_repository(const char *text, struct error *err);
char *value_client_id(const char *text, struct error *err);
char *value_flag_key(const char *text, struct error *err);
char *value_service_url(const char *text, struct error *err);
char *value_service(const char *text, struct error *err);
char *value_pair(const char *text, struct error *err);
char *value_sandbox_rule(const char *text, struct error *err);
char *value_before_tool(const char *text, struct error *err);
char *value_overlay(const char *text, struct error *err);
char *value_fallback(const char *text, struct error *err);
char *value_pin_setting(const char *text, struct error *err);

void split_assignment(struct value_parts *parts, const char *value);
void split_fallback(struct value_parts *parts, const char *value);
void split_credential(struct value_parts *parts, const char *value);
void split_route(struct value_parts *parts, const char *value);
void split_provider(struct value_parts *parts, const char *value);
void split_relocation(struct value_parts *parts, const char *value);
void split_import(struct value_parts *parts, const char *value);
void split_path_words(struct value_parts *parts, const char *value);
void split_sandbox_rule(struct value_parts *parts, const char *value);

/* Returns a copy of text, which the caller frees, without the quotes round the whole of it. */
char *value_unquote(const char *text);
