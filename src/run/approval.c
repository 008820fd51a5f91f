#include "run/approval.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"

const char approval_over_bound[] =
	"the restrictions that " POLICY_FILE " added without your approval passed the bound of "
	"1000 lines or 64 KiB, so the later ones hold only while the file has them; see that "
	"it has yours, then run: projbox trust";

static const char *effect_of(const struct setting *setting)
{
	switch (setting->key) {
	case KEY_FETCH:
		return ": read with your identity";
	case KEY_REMOTE:
		return strstr(setting->source, " of ") ? ": read and pushed to with your identity"
						       : ": read and pushed to with your identity; "
							 "a sandbox could have made this "
							 "repository";
	case KEY_LINKED:
		return ": its tracked files are shown";
	case KEY_PASS:
		return ": its value enters the sandbox";
	case KEY_LD_CLIENT_ID:
	case KEY_LD_URL:
		return ": whoever runs it can allow any host";
	default:
		return "";
	}
}

static void show(const struct settings *list, char sign)
{
	SETTINGS_EACH(setting, list, KEY_ANY)
		notice("  %c [%s] %s  (%s%s)", sign, keys[setting->key].section, setting->text,
		       setting->source, sign == '+' ? effect_of(setting) : "");
}

void approval_show(const struct policy *policy)
{
	if (policy->waiting.added.len)
		notice("this repository asks for:");
	show(&policy->waiting.added, '+');
	if (policy->waiting.removed.len)
		notice("%s no longer has these lines, which hold until you approve:", POLICY_FILE);
	show(&policy->waiting.removed, '-');
}

int approval_confirm(const char *question)
{
	AUTO_BUF struct buf line = { 0 };
	char c = 0;

	fprintf(stderr, "projbox: %s [y/N] ", question);
	/* A byte at a time, so that what is typed after the answer is left for the agent. */
	while (line.len < KIB && read(STDIN_FILENO, &c, 1) == 1 && c != '\n')
		buf_addc(&line, c);
	if (c != '\n' || !isatty(STDIN_FILENO))
		fputc('\n', stderr);
	if (!line.len)
		return c == '\n' ? 0 : -1;
	return text_among(text_trim(line.data), "y yes");
}

int approval_require(const char *question, const char *participle, struct error *err)
{
	int answer = approval_confirm(question);

	if (!answer)
		notice("nothing was %s", participle);
	if (answer >= 0)
		return !answer;
	error_set(err, "there is nobody to ask, so nothing was %s", participle);
	return error_hint(err, "run it on a terminal, or add --yes");
}

char *approval_summary(const struct policy *policy)
{
	const struct waiting *waiting = &policy->waiting;

	if (!policy_is_waiting(policy))
		return xstrdup("");
	const struct setting *first =
		waiting->added.len ? waiting->added.items : waiting->removed.items;
	size_t others = waiting->added.len + waiting->removed.len - 1;
	AUTO_FREE char *more = others ? xasprintf(", and %zu more", others) : xstrdup("");

	if (waiting->added.len)
		return xasprintf("'%.200s' at %s%s", first->text, first->source, more);
	return xasprintf("the removal of '%.200s' from " POLICY_FILE "%s", first->text, more);
}
