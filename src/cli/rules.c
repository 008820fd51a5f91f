/* `projbox allow` and `projbox deny`. */
#include <string.h>

#include "cli/args.h"
#include "cli/ask.h"
#include "cli/commands.h"
#include "cli/picker.h"
#include "policy/config/user_rules.h"
#include "policy/policy.h"
#include "run/rundir.h"

#define STILL_DENIED 1

static int parse_hosts(struct settings *wanted, enum key_id key, char **args, struct error *err)
{
	const char *command = keys[key].name;
	AUTO_STRV struct strv hosts = { 0 };

	if (!(args = args_switches(args, NULL, command, err)) ||
	    args_require_outside(command, err) < 0)
		return -1;
	for (; *args; args++)
		strv_split(&hosts, *args, ", ");
	STRV_EACH(host, &hosts)
		if (settings_add(wanted, key, host, command, LAYER_RULES, err) < 0)
			return -1;
	if (wanted->len)
		return 0;
	error_set(err, "'%s' needs a host", command);
	return error_hint(err, "for example: projbox %s example.com", command);
}

/* One host that a pattern covers, to ask whether something else denies it. */
static char *sample_question(const char *text)
{
	AUTO_PATTERN struct pattern pattern = { 0 };
	char address[INET6_ADDRSTRLEN];
	struct error ignored;

	pattern_parse(&pattern, text, &ignored);
	address_format(&pattern.start, address);
	const char *name = pattern.name ? pattern.name : "invalid";
	AUTO_FREE char *subdomain = xasprintf("any.%s", name);
	const char *host = pattern.kind == PATTERN_NAME ? name : subdomain;
	if (pattern.kind == PATTERN_ADDRESSES)
		host = address;
	AUTO_FREE char *authority = url_authority(host, pattern.port > 0 ? pattern.port : 443);
	return xasprintf("host %s", authority);
}

static int check_allowed(const struct options *options, const char *pattern, struct error *err)
{
	AUTO_FREE char *question = sample_question(pattern);
	AUTO_JSON json_t *answer = ask_policy(options, question, err);

	if (!answer)
		return error_print(err);
	if (!strcmp(json_text(answer, "verdict"), "allow")) {
		notice("allowed %s for this repository", pattern);
		return 0;
	}
	notice("the rule is saved, but %s is still denied by '%s' (%s); %s", pattern,
	       json_text(answer, "rule"), json_text(answer, "source"), json_text(answer, "remedy"));
	return STILL_DENIED;
}

static int edit(const struct options *options, enum key_id key, char **args)
{
	AUTO_SETTINGS struct settings wanted = { 0 };
	AUTO_PROJECT struct project project = { 0 };
	struct error err;
	int status = 0;

	if (parse_hosts(&wanted, key, args, &err) < 0 ||
	    project_open(&project, options, &err) < 0 ||
	    user_rules_edit(&project, &wanted, &err) < 0 ||
	    rundir_notify_all(&project.state, &err) < 0)
		return error_print(&err);
	/* A run gets past a file that it cannot parse, but not past a policy that cannot be built.
	 */
	if (key == KEY_DENY) {
		AUTO_POLICY struct policy *policy =
			policy_reload(&project, &(struct policy){ 0 }, &err);

		if (!policy) {
			error_at(&err, "the rule is saved, but no sandbox can load it");
			return error_print(&err);
		}
	}
	SETTINGS_EACH(setting, &wanted, KEY_DENY)
		notice("denied %s for this repository", setting->value);
	SETTINGS_EACH(setting, &wanted, KEY_ALLOW) {
		int result = check_allowed(options, setting->value, &err);

		if (result == EXIT_PROJBOX)
			return result;
		status |= result;
	}
	return status;
}

int command_allow(const struct options *options, char **args)
{
	if (!*args && picker_is_possible())
		return picker_run(options);
	return edit(options, KEY_ALLOW, args);
}

int command_deny(const struct options *options, char **args)
{
	return edit(options, KEY_DENY, args);
}
