#include "policy/push_rules.h"

#include <fnmatch.h>
#include <string.h>

#include "base/text.h"
#include "ipc/protocol.h"

#define HEX "0123456789abcdef"

/* The rules of git-check-ref-format(1). */
bool push_ref_is_valid(const char *ref)
{
	static const char *const banned[] = { "..", "//", "/.", ".lock/", "@{" };

	for (const char *c = ref; *c; c++)
		if ((unsigned char)*c <= ' ' || strchr("\x7f~^:?*[\\", *c))
			return false;
	for (size_t i = 0; i < ARRAY_LEN(banned); i++)
		if (strstr(ref, banned[i]))
			return false;
	return text_after(ref, "refs/") && !text_ends(ref, "/") && !text_ends(ref, ".") &&
	       !text_ends(ref, ".lock");
}

bool push_read_command(struct push_command *command, const char *text)
{
	size_t digits = strspn(text, HEX);

	if ((digits != 40 && digits != 64) || text[digits] != ' ' ||
	    strspn(text + digits + 1, HEX) != digits || text[2 * digits + 1] != ' ')
		return false;
	*command = (struct push_command){ .ref = text + 2 * digits + 2, .action = PUSH_UPDATE };
	memcpy(command->old, text, digits);
	memcpy(command->new, text + digits + 1, digits);
	if (strspn(command->new, "0") == digits)
		command->action = PUSH_DELETE;
	else if (strspn(command->old, "0") == digits)
		command->action = PUSH_CREATE;
	return strlen(command->ref) <= PUSH_REF_MAX && push_ref_is_valid(command->ref);
}

/* A pattern names branches, unless it starts with refs/. */
static char *full_pattern(const char *pattern)
{
	return xasprintf("%s%s", text_after(pattern, "refs/") ? "" : "refs/heads/", pattern);
}

char *push_check_value(const char *text, struct error *err)
{
	if (text_among(text, "none no default " PUSH_OPTIONS))
		return text_among(text, "no") ? xstrdup("none") : text_lower(xstrdup(text));
	AUTO_FREE char *pattern = full_pattern(text + (*text == ':'));
	AUTO_FREE char *sample = text_replace(pattern, "*", "x");
	if (push_ref_is_valid(sample) && *text != '-')
		return xstrdup(text);
	error_set(err, "'%s' is not a pattern of branches", text);
	error_hint(err, "write agent/*, refs/tags/v*, :agent/* (to delete), default or none");
	return NULL;
}

char *push_check_addition(const char *text, struct error *err)
{
	if (!text_among(text, "none no"))
		return push_check_value(text, err);
	error_set(err, "'%s' adds nothing to what may be pushed", text);
	error_hint(err, "to forbid every push, write 'push = none' under [git]");
	return NULL;
}

char *push_check_force(const char *text, struct error *err)
{
	if (*text != ':' && !text_among(text, "none no default " PUSH_OPTIONS))
		return push_check_value(text, err);
	error_set(err, "'%s' is not a pattern of branches", text);
	error_hint(err, "name what may be rewritten or deleted, as in: release/*");
	return NULL;
}

char *push_parse_ref(const char *word, enum push_action *action)
{
	const char *colon = strchr(word, ':');

	*action = *word == ':' ? PUSH_DELETE : PUSH_CREATE;
	if (!strcmp(word, PUSH_OPTIONS)) {
		*action = PUSH_OPTION;
		return xstrdup(word);
	}
	AUTO_FREE char *ref = full_pattern(colon ? colon + 1 : word + (*word == '+'));
	return push_ref_is_valid(ref) && !strchr(word, ' ') ? mem_take(&ref) : NULL;
}

static bool default_allows(enum push_action action, const char *ref, enum branch_kind kind)
{
	const char *branch = action == PUSH_OPTION ? NULL : text_after(ref, "refs/heads/");

	/* A branch called HEAD, tags/v1 or origin/main would shadow what people mean by it. */
	AUTO_FREE char *first = branch ? xstrndup(branch, strcspn(branch, "/")) : NULL;
	if (!branch || kind == BRANCH_DEFAULT || text_among(branch, "main master HEAD") ||
	    (strchr(branch, '/') && text_among(first, "refs heads tags remotes origin upstream")))
		return false;
	return action == PUSH_CREATE || (action == PUSH_UPDATE && kind == BRANCH_AGENTS);
}

static bool value_allows(const char *value, enum push_action action, const char *ref,
			 enum branch_kind kind)
{
	if (!strcmp(value, "default"))
		return default_allows(action, ref, kind);
	if (action == PUSH_OPTION || !strcmp(value, PUSH_OPTIONS))
		return action == PUSH_OPTION && !strcmp(value, PUSH_OPTIONS);
	AUTO_FREE char *pattern = full_pattern(value + (*value == ':'));
	return (*value == ':') == (action == PUSH_DELETE) && fnmatch(pattern, ref, 0) == 0;
}

static char *allowing_command(const char *option, enum push_action action, const char *ref)
{
	if (action == PUSH_OPTION)
		return verdict_grant(option, PUSH_OPTIONS, true);
	const char *name = text_after(ref, "refs/heads/");
	if (!name || *name == '-' || text_among(name, "none no default") ||
	    text_after(name, "refs/"))
		name = ref;
	/* Gerrit's refs for review have the target, a topic and options in their names. */
	if (text_after(ref, "refs/for/"))
		name = "refs/for/*";
	/* The agent chose the name, which must not read as several patterns in a `push` line. */
	if (strpbrk(name, ",\"'#;"))
		return xstrdup("use a branch name without commas, quotes, # or ;");
	AUTO_FREE char *pattern = xasprintf("%s%s", action == PUSH_DELETE ? ":" : "", name);
	return verdict_grant(option, pattern, true);
}

struct push_verdict push_refusal(const char *rule, const char *source, char *remedy)
{
	return (struct push_verdict){ false, xstrdup(rule), xstrdup(source), remedy };
}

static struct push_verdict allowed_by(const struct setting *setting)
{
	return (struct push_verdict){ true, xstrdup(setting->text), xstrdup(setting->source),
				      NULL };
}

struct push_verdict push_decide(const struct policy *policy, enum push_action action,
				const char *ref, enum branch_kind kind)
{
	static const struct setting built_in = { .text = "push = default", .source = "built-in" };
	const struct setting *none = settings_find(&policy->settings, KEY_PUSH, "none");
	const struct setting *last = settings_last(&policy->settings, KEY_PUSH);

	if (none)
		return push_refusal(none->text, none->source,
				    xstrdup("to allow it, remove that line"));
	if (!last && default_allows(action, ref, kind))
		return allowed_by(&built_in);
	SETTINGS_EACH(setting, &policy->settings, KEY_ANY)
		if ((setting->key == KEY_PUSH || setting->key == KEY_PUSH_ALSO) &&
		    value_allows(setting->value, action, ref, kind))
			return allowed_by(setting);
	AUTO_FREE char *cure = allowing_command("--push", action, ref);
	const char *why = kind == BRANCH_DEFAULT ? "it is the remote's default branch; " : "";
	last = last ? last : &built_in;
	return push_refusal(last->text, last->source, xasprintf("%s%s", why, cure));
}

struct push_verdict push_decide_force(const struct policy *policy, const char *ref)
{
	SETTINGS_EACH(setting, &policy->settings, KEY_FORCE)
		if (value_allows(setting->value, PUSH_UPDATE, ref, BRANCH_OTHERS))
			return allowed_by(setting);
	return push_refusal(PUSH_FORCE_RULE, "built-in",
			    allowing_command("--force", PUSH_UPDATE, ref));
}

struct push_verdict push_may_write(const struct policy *policy, const struct lent *lent)
{
	AUTO_FREE char *rule = xasprintf("fetch = %s", lent->name);

	if (!lent->may_push)
		return push_refusal(rule, lent->source,
				    xstrdup("it is lent for fetching only; to push, add it "
					    "as a remote outside the sandbox and start again"));
	if (settings_find(&policy->settings, KEY_PUSH, "none"))
		return push_decide(policy, PUSH_OPTION, NULL, BRANCH_OTHERS);
	return (struct push_verdict){ .allowed = true };
}
