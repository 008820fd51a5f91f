#include "monitor/lend/lend.h"

#include <stdlib.h>

#include "base/path.h"

void lent_command_release(struct lent_command *lent)
{
	if (lent->dir)
		file_remove_exact(lent->dir, IGNORE_ERROR);
	strv_release(&lent->argv);
	strv_release(&lent->env);
	buf_release(&lent->input);
	free(lent->dir);
	free(lent->result_file);
	free(lent->subject);
	free(lent->cure);
	free(lent->repository);
	free(lent->opens);
	*lent = (struct lent_command){ 0 };
}

char *lent_command_write(const struct lent_command *lent, const char *name, const char *text,
			 struct error *err)
{
	AUTO_FREE char *path = path_join(lent->dir, name);

	return file_replace_exact(path, BUF_OF(text), 0600, err) < 0 ? NULL : mem_take(&path);
}

int lend_find_key(const char *name, struct error *err)
{
	int key = keys_find(keys[KEY_LEND_SIGNING].section, name, err);

	if (key >= 0)
		return key;
	error_set(err, "'%.200s' cannot be lent", name);
	return error_hint(err, "the choices are: signing, pulls, registries");
}

bool lend_is_key(enum key_id key)
{
	return key >= KEY_LEND_SIGNING && key <= KEY_LEND_REGISTRIES;
}

bool lend_is_on(const struct policy *policy, enum key_id key)
{
	return settings_is(&policy->settings, key, "yes");
}

char *lend_rule(const struct policy *policy, enum key_id key)
{
	return xasprintf("[lend] %s = %s", keys[key].name, lend_is_on(policy, key) ? "yes" : "no");
}

char *lend_remedy(enum key_id key)
{
	return verdict_grant("--lend", keys[key].name, key == KEY_LEND_PULLS);
}
