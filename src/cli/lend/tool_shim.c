/* All that needs the checkout is done here, inside: the branch, the commits, a file, a filter. */
#include "cli/lend/shims.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "cli/control_client.h"
#include "lend/call.h"

#define ARGS(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* The branch that a symbolic ref names, below the prefix, or NULL. */
static char *branch_of(const char *ref, const char *prefix)
{
	AUTO_BUF struct buf name = { 0 };

	if (shim_run(ARGS("git", "symbolic-ref", "--quiet", ref), NULL, &name) || !name.len)
		return NULL;
	return xstrdup(text_after(text_trim(name.data), prefix));
}

static char *default_of(enum call_type type)
{
	if (type != CALL_BASE)
		return branch_of("HEAD", "refs/heads/");
	char *upstreams = branch_of("refs/remotes/upstream/HEAD", "refs/remotes/upstream/");
	return upstreams ? upstreams
			 : branch_of("refs/remotes/origin/HEAD", "refs/remotes/origin/");
}

/* Takes the value. An option that was given outright stays. */
static void set_default(struct call *call, const char *name, char *value)
{
	CALL_EACH(item, call)
		if (item->value && !strcmp(item->name, name)) {
			free(value);
			return;
		}
	*ARRAY_PUSH(call->items, call->len) =
		(struct call_item){ xstrdup(name), CALL_TEXT, value, NULL };
}

/* One commit gives its own subject and body. Several give the branch's name and their subjects. */
static int fill(struct call *call, const struct strv *targets, struct error *err)
{
	AUTO_FREE char *branch = default_of(CALL_HEAD);
	AUTO_FREE char *own = xasprintf("--exclude=*/%s", branch ? branch : "HEAD");
	AUTO_BUF struct buf subjects = { 0 }, body = { 0 };

	shim_run(ARGS("git", "log", "--reverse", "--no-show-signature", "--format=- %s", "HEAD",
		      "--not", own, "--remotes"),
		 NULL, &subjects);
	if (!branch || !subjects.len || targets->len != 2)
		return error_set(err, "this branch has no commits of its own to take a title from");
	if (strchr(text_trim(subjects.data), '\n')) {
		set_default(call, targets->items[0], text_replace(branch, "-", " "));
		set_default(call, targets->items[1], xstrdup(subjects.data));
		return 0;
	}
	shim_run(ARGS("git", "log", "-1", "--no-show-signature", "--format=%b"), NULL, &body);
	set_default(call, targets->items[0], xstrdup(subjects.data + strspn(subjects.data, "- ")));
	set_default(call, targets->items[1], text_trim(xstrdup(buf_str(&body))));
	return 0;
}

/* A jq program could read the tool's environment, so it is taken out, to be run inside. */
static int resolve(struct call *call, char **filter, struct error *err)
{
	for (size_t i = 0; i < call->len; i++) {
		struct call_item *item = &call->items[i];
		AUTO_FREE char *value = item->type >= CALL_FILE ? mem_take(&item->value) : NULL;
		AUTO_STRV struct strv targets = { 0 };
		AUTO_BUF struct buf text = { 0 };

		strv_split(&targets, item->targets ? item->targets : "", ":");
		if (item->type == CALL_JQ) {
			mem_replace(filter, mem_take(&value));
		} else if (item->type == CALL_FILE && targets.len) {
			if (shim_read(&text, value, err) < 0)
				return -1;
			set_default(call, targets.items[0], xstrdup(buf_str(&text)));
		} else if (item->type < CALL_FILE && !item->value) {
			item->value = default_of(item->type);
		}
	}
	for (size_t i = 0; i < call->len; i++) {
		AUTO_STRV struct strv targets = { 0 };

		if (call->items[i].type != CALL_FILL)
			continue;
		strv_split(&targets, call->items[i].targets, ":");
		if (fill(call, &targets, err) < 0)
			return -1;
	}
	return 0;
}

/* The tool inside has no login, and can do no harm. */
static bool only_asks_for_help(char *const *args)
{
	for (size_t i = 0; i < 3 && args[i]; i++)
		if (!strcmp(args[i], "--help") || !strcmp(args[i], "-h"))
			return true;
	return !*args || text_among(*args, "help version --version completion");
}

int tool_shim_main(char *const *args)
{
	AUTO_STRV struct strv lines = { 0 }, words = { 0 };
	AUTO_CALL struct call call = { 0 };
	AUTO_BUF struct buf output = { 0 };
	AUTO_FREE char *filter = NULL;
	struct error err;

	if (!args[0] || !args[1] || !args[2]) {
		notice("--tool is what runs in place of gh or glab inside a sandbox");
		return EXIT_PROJBOX;
	}
	const char *real = args[1];
	char *const *given = args + 3;
	if (only_asks_for_help(given))
		return shim_exec(real, given);

	/* Standard input can be read only once, and the real tool may yet need it. */
	strv_split(&lines, args[2], ";");
	strv_add(&words, args[0]);
	bool is_lent = control_is_lent("pulls");
	if (call_parse(&call, &lines, (const char *const *)given, &err) < 0) {
		strv_add_all(&words, (const char *const *)given);
	} else if (is_lent && resolve(&call, &filter, &err) < 0) {
		return error_print(&err);
	} else {
		CALL_EACH(item, &call)
			if (!is_lent && item->type >= CALL_FILE)
				mem_replace(&item->value, NULL);
			else if (!is_lent && !item->value)
				item->value = default_of(item->type);
		strv_release(&call.fixed);
		call_format(&words, &call);
	}
	int status = control_errand(ERRAND_TOOL, &words, &output, &err);
	if (status < 0)
		return error_print(&err);
	if (status == ERRAND_NOT_LENT)
		return shim_exec(real, given);
	if (!filter || !output.len)
		return fd_write_all(STDOUT_FILENO, output.data, output.len) < 0 ? 1 : status;
	int filtered = shim_run(ARGS("jq", "-rc", filter), &output, NULL);
	return filtered ? filtered : status;
}
