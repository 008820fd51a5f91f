#pragma once

/* One check for each type of value in keys[]. Each returns the value's one spelling, or NULL. */

#include "policy/config/keys.h"

char *value_host(const char *text, struct error *err);
char *value_download(const char *text, struct error *err);
char *value_port(const char *text, struct error *err);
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
char *value_pair(const char *text, struct error *err);

/* "MEMBER KEY", and the key of such a value, which is KEY_COUNT if it has none. */
char *value_sandbox_rule(const char *text, struct error *err);
enum key_id value_sandbox_key(const char *text);
