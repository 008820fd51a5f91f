#include "policy/config/user_rules.h"

#include <string.h>

#include "base/text.h"
#include "policy/config/parse.h"

#define HEADING                                                                                    \
	"# Your rules for one repository. 'projbox allow' and 'projbox deny' edit this file.\n"

static bool is_undone(const struct setting *setting, const struct settings *wanted)
{
	return (setting->key == KEY_ALLOW || setting->key == KEY_DENY) &&
	       settings_find(wanted, setting->key == KEY_ALLOW ? KEY_DENY : KEY_ALLOW,
			     setting->value);
}

static void add_line(struct buf *text, const struct setting *setting)
{
	AUTO_FREE char *line = setting_text(setting);

	buf_addf(text, "%s\n", line);
}

/* Only a line that holds an undone rule is written anew. */
static void copy_without_undone(struct buf *out, const char *text, const struct settings *present,
				const struct settings *wanted)
{
	size_t next = 0;

	for (int number = 1; *text; number++) {
		size_t len = strcspn(text, "\r\n"), first = next;
		bool touched = false;

		for (; next < present->len && present->items[next].line == number; next++)
			touched |= is_undone(&present->items[next], wanted);
		for (size_t i = first; touched && i < next; i++)
			if (!is_undone(&present->items[i], wanted))
				add_line(out, &present->items[i]);
		if (!touched)
			buf_addf(out, "%.*s\n", (int)len, text);
		text += len + (text_after(text + len, "\r\n") ? 2 : text[len] != '\0');
	}
}

int user_rules_edit(const struct project *project, const struct settings *wanted, struct error *err)
{
	const char *path = project->rules_file;
	AUTO_CLOSE int lock = state_lock(&project->state, err);
	AUTO_SETTINGS struct settings present = { 0 };
	AUTO_BUF struct buf before = { 0 };
	AUTO_BUF struct buf after = { 0 };

	if (lock < 0 ||
	    (file_read(&before, path, POLICY_MAX_BYTES, err) < 0 && !file_was_missing(err)) ||
	    parse_policy(&present, buf_str(&before), before.len, path, LAYER_RULES, err) < 0)
		return -1;
	copy_without_undone(&after, before.len ? before.data : HEADING, &present, wanted);
	SETTINGS_EACH(setting, wanted, KEY_ANY) {
		if (settings_find(&present, setting->key, setting->value))
			continue;
		const char *text = buf_str(&after), *heading = strrchr(text, '[');
		if (!heading || !text_after(heading, "[network]") ||
		    (heading > text && heading[-1] != '\n'))
			buf_adds(&after, "[network]\n");
		add_line(&after, settings_copy(&present, setting));
	}
	if (after.len > POLICY_MAX_BYTES) {
		error_set(err, "%s would grow past 1 MiB", path);
		return error_hint(err, "remove some of its lines, or use wildcards");
	}
	return file_replace(path, &after, 0600, err);
}
