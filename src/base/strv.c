#include "base/strv.h"

#include <stdlib.h>
#include <string.h>

#include "base/buf.h"
#include "base/text.h"

extern char **environ;

const char *const *strv_items(const struct strv *list)
{
	static const char *const none[] = { NULL };

	return list->items ? (const char *const *)list->items : none;
}

void strv_take(struct strv *list, char *text)
{
	list->items = list->items ? mem_grow(list->items, list->len + 1, sizeof(char *))
				  : xcalloc(2, sizeof(char *));
	list->items[list->len++] = text;
}

void strv_add(struct strv *list, const char *text)
{
	strv_take(list, xstrdup(text));
}

void strv_add_all(struct strv *list, const char *const *texts)
{
	while (*texts)
		strv_add(list, *texts++);
}

bool strv_add_new(struct strv *list, const char *text)
{
	if (strv_has(list, text))
		return false;
	strv_add(list, text);
	return true;
}

bool strv_has(const struct strv *list, const char *text)
{
	STRV_EACH(item, list)
		if (!strcmp(item, text))
			return true;
	return false;
}

void strv_remove(struct strv *list, size_t index)
{
	free(list->items[index]);
	memmove(&list->items[index], &list->items[index + 1], (list->len - index) * sizeof(char *));
	list->len--;
}

void strv_sort(struct strv *list)
{
	mem_sort(list->items, list->len, sizeof(char *));
}

void strv_split(struct strv *list, const char *text, const char *separators)
{
	while (*text) {
		size_t len = strcspn(text, separators);
		AUTO_FREE char *piece = xstrndup(text, len);

		if (*text_trim(piece))
			strv_take(list, mem_take(&piece));
		text += len + (text[len] != '\0');
	}
}

void strv_split_nul(struct strv *list, const char *bytes, size_t len)
{
	for (size_t at = 0; at < len; at += strlen(list->items[list->len - 1]) + 1)
		strv_take(list, xstrndup(bytes + at, len - at));
}

char *strv_join(const struct strv *list, const char *separator)
{
	struct buf text = { 0 };

	for (size_t i = 0; i < list->len; i++)
		buf_addf(&text, "%s%s", i ? separator : "", list->items[i]);
	return buf_detach(&text);
}

void strv_release(struct strv *list)
{
	for (size_t i = 0; i < list->len; i++)
		mem_free_variable(&list->items[i]);
	mem_free_variable(&list->items);
	*list = (struct strv){ 0 };
}

static const char *value_if_named(const char *entry, const char *name)
{
	const char *rest = text_after(entry, name);

	return rest && *rest == '=' ? rest + 1 : NULL;
}

const char *env_get(const struct strv *env, const char *name)
{
	STRV_EACH(entry, env)
		if (value_if_named(entry, name))
			return value_if_named(entry, name);
	return NULL;
}

void env_set(struct strv *env, const char *name, const char *value)
{
	char *entry = value ? xasprintf("%s=%s", name, value) : NULL;

	for (size_t i = env->len; i-- > 0;)
		if (value_if_named(env->items[i], name))
			strv_remove(env, i);
	if (entry)
		strv_take(env, entry);
}

void env_copy_own(struct strv *env)
{
	strv_add_all(env, (const char *const *)environ);
}

const char *env_value(const char *name)
{
	const char *value = getenv(name);

	return value && *value ? value : NULL;
}
