#include "lend/lend.h"

#include <stdlib.h>

#include "base/path.h"

void errand_release(struct errand *errand)
{
	struct error ignored;

	if (errand->dir)
		file_remove_exact(errand->dir, &ignored);
	strv_release(&errand->argv);
	strv_release(&errand->env);
	buf_release(&errand->input);
	free(errand->dir);
	free(errand->result_file);
	free(errand->subject);
	free(errand->cure);
	free(errand->repository);
	free(errand->opens);
	*errand = (struct errand){ 0 };
}

char *errand_write(const struct errand *errand, const char *name, const char *text,
		   struct error *err)
{
	AUTO_FREE char *path = path_join(errand->dir, name);
	AUTO_BUF struct buf content = { 0 };

	buf_adds(&content, text);
	return file_replace_exact(path, &content, 0600, err) < 0 ? NULL : mem_take(&path);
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
