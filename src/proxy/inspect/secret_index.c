#include "proxy/inspect/secret_index.h"

#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "verdict/secret.h"

#define VALUE_MIN 8
/* Below this, a value of plain words is more likely "development" than a pass phrase. */
#define WORDS_MIN 24
#define MAX_SECRETS 4096
#define MAX_FILES 32 /* in one directory */
#define BUCKET_BITS 16

struct needle {
	char *text;
	size_t len;
	const char *kind;
	uint16_t next; /* in its bucket; like a bucket, an index plus 1, or 0 */
};

static unsigned bucket_of(const char *text)
{
	uint32_t start;

	memcpy(&start, text, sizeof(start));
	return (start * 2654435761U) >> (32 - BUCKET_BITS);
}

static void add_needle(struct secret_index *needles, const char *text, size_t len, const char *kind)
{
	if (len < VALUE_MIN || memchr(text, '\0', len))
		return;
	uint16_t *bucket = &needles->buckets[bucket_of(text)];
	for (size_t i = *bucket; i; i = needles->items[i - 1].next)
		if (needles->items[i - 1].len == len &&
		    !memcmp(needles->items[i - 1].text, text, len))
			return;
	*ARRAY_PUSH(needles->items, needles->len) =
		(struct needle){ xstrndup(text, len), len, kind, *bucket };
	*bucket = (uint16_t)needles->len;
}

/* A request is searched both as it is and unescaped, so a value is needed in both forms. */
static void add_text(struct secret_index *needles, const char *value, const char *kind)
{
	AUTO_BUF struct buf plain = { 0 };

	add_needle(needles, value, strlen(value), kind);
	secret_index_unescape(&plain, value, strlen(value));
	add_needle(needles, plain.data, plain.len, kind);
}

/* At each alignment, the digits that depend on the value alone, in both alphabets. */
static void add_base64(struct secret_index *needles, const char *value, const char *kind)
{
	for (int shift = 0; shift < 3; shift++) {
		AUTO_FREE char *shifted = xasprintf("%*s%s", shift, "", value);
		AUTO_FREE char *digits = text_base64(shifted, strlen(shifted));
		size_t first = ((size_t)shift * 4 + 2) / 3, end = strlen(shifted) * 4 / 3;

		add_needle(needles, digits + first, end - first, kind);
		for (char *c = digits; (c = strpbrk(c, "+/"));)
			*c = *c == '+' ? '-' : '_';
		add_needle(needles, digits + first, end - first, kind);
	}
}

static void add_secret(struct secret_index *needles, const char *name, const char *value,
		       const char *file)
{
	AUTO_FREE char *pair = xasprintf("%s=%s", name, value);

	if (strlen(value) < VALUE_MIN || json_object_get(needles->known, pair))
		return;
	if (needles->secret_count == MAX_SECRETS) {
		strv_add_new(&needles->omissions,
			     "requests are searched for the first 4096 secrets "
			     "only; remove some from the .env files");
		return;
	}
	json_object_set_new_nocheck(needles->known, pair, json_true());
	struct known_secret *secret = ARRAY_PUSH(needles->secrets, needles->secret_count);
	AUTO_FREE char *start = xstrndup(value, NEEDLE_VALUE_MAX);
	AUTO_FREE char *in_form = text_replace(start, " ", "+");
	AUTO_FREE char *kind = file ? xasprintf("the value of %.64s in %.64s", name, file)
				    : xasprintf("the value of $%.64s", name);

	*secret = (struct known_secret){ xstrdup(name), xstrdup(value), text_escape(kind) };
	add_text(needles, start, secret->kind);
	add_text(needles, in_form, secret->kind);
	add_base64(needles, start, secret->kind);
}

/* Whether ordinary requests could be full of it: a path, a reference, a number, a word or two. */
static bool is_commonplace(const char *value)
{
	size_t len = strlen(value);

	if (len < VALUE_MIN || secret_is_dummy(value, len) || text_after(value, "${") ||
	    text_after(value, "~/") || text_after(value, "./") || *value == '<' ||
	    (*value == '/' && (file_exists(value) || strchr(value, '.'))))
		return true;
	return len < WORDS_MIN && (!value[strspn(value, "0123456789.")] ||
				   !value[strspn(value, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_")] ||
				   !value[1 + strspn(value + 1, "abcdefghijklmnopqrstuvwxyz_-. ")]);
}

static void consider(struct secret_index *needles, const char *name, const char *value,
		     const char *file)
{
	AUTO_FREE char *lower = text_lower(xstrdup(name));
	AUTO_URL struct url url = { 0 };
	bool secret = secret_value(value) || (secret_name(name) && !strstr(lower, "public") &&
					      !strstr(lower, "publishable"));

	if (url_parse(&url, value)) {
		if (url.password && !is_commonplace(url.password))
			add_secret(needles, name, url.password, file);
		secret = strstr(lower, "webhook") && strlen(url.path) >= WORDS_MIN;
	}
	if (secret && !is_commonplace(value))
		add_secret(needles, name, value, file);
}

/* Reads the value at *cursor as dotenv libraries do, and moves past it. The caller frees it. */
static char *read_value(const char **cursor)
{
	const char *start = *cursor + strspn(*cursor, " \t"), *end = start + 1;

	if (*start && strchr("\"'`", *start)) {
		while (*end && *end != *start)
			end += 1 + (*start == '"' && *end == '\\' && end[1]);
		if (*end) {
			*cursor = end;
			return xstrndup(start + 1, (size_t)(end - start - 1));
		}
	}
	char *value = xstrndup(start, strcspn(start, "\n")), *comment = strstr(value, " #");
	if (comment)
		*comment = '\0';
	return text_trim(value);
}

static void omit(struct secret_index *needles, const char *path, const char *problem,
		 const char *cure)
{
	AUTO_FREE char *sentence = xasprintf(
		"requests are not searched for the values in %s: %s; %s", path, problem, cure);

	strv_add_new(&needles->omissions, sentence);
}

/* A link that leaves the worktree is not followed: the agent could have made it. */
static void collect_file(struct secret_index *needles, const char *path, const char *root)
{
	AUTO_FREE char *real = path_real(path);
	AUTO_BUF struct buf text = { 0 };
	struct error err;

	if (file_is_dir(real))
		return;
	if (!path_below(real, root))
		omit(needles, path, "it is a link that leaves the worktree",
		     "copy the file in, or export its variables");
	else if (file_read_exact(&text, real, MIB, &err) < 0)
		omit(needles, path, err.text, "make it a readable file of at most 1 MiB");
	else if (strlen(buf_str(&text)) != text.len)
		omit(needles, path, "it is UTF-16 or binary", "save it as UTF-8");
	for (const char *at = buf_str(&text); *at; at += strspn(at, "\n")) {
		size_t len = strcspn(at, "=#\n");

		if (at[len] == '=') {
			AUTO_FREE char *left = text_trim(xstrndup(at, len));
			const char *space = strrchr(left, ' ');

			at += len + 1;
			AUTO_FREE char *value = read_value(&at);
			consider(needles, space ? space + 1 : left, value, path_base(path));
		}
		at += strcspn(at, "\n");
	}
}

static void collect_dir(struct secret_index *needles, const char *dir, const char *root)
{
	AUTO_STRV struct strv paths = { 0 };
	AUTO_DIR DIR *listing = opendir(dir);

	if (!listing)
		omit(needles, dir, "the directory cannot be listed", "make it readable");
	for (struct dirent *entry; (entry = dir_next(listing));)
		if ((!strcmp(entry->d_name, ".env") || text_after(entry->d_name, ".env.")) &&
		    !text_among(strrchr(entry->d_name, '.'),
				".example .sample .template .dist .defaults"))
			strv_take(&paths, path_join(dir, entry->d_name));
	strv_sort(&paths);
	for (size_t i = 0; i < paths.len && i < MAX_FILES; i++)
		collect_file(needles, paths.items[i], root);
	if (paths.len > MAX_FILES)
		omit(needles, paths.items[MAX_FILES],
		     "only the first 32 .env files of a directory are read", "remove some");
}

void secret_index_collect(struct secret_index *needles, const struct project *project,
			  const struct settings *settings)
{
	AUTO_STRV struct strv env = { 0 };

	if (!needles->buckets) {
		needles->buckets = xcalloc(1 << BUCKET_BITS, sizeof(*needles->buckets));
		needles->known = json_object();
	}
	add_base64(needles, "PRIVATE KEY-----\n", "a private key");
	SETTINGS_EACH(credential, settings, KEY_CREDENTIAL) {
		AUTO_FREE char *name = xstrndup(credential->value, strcspn(credential->value, "="));

		if (env_value(name))
			add_secret(needles, name, env_value(name), NULL);
	}
	env_copy_own(&env);
	STRV_EACH(variable, &env) {
		AUTO_FREE char *name = xstrndup(variable, strcspn(variable, "="));

		if (strchr(variable, '='))
			consider(needles, name, variable + strlen(name) + 1, NULL);
	}
	collect_dir(needles, project->repo.root, project->repo.root);
	if (!path_same(project->repo.cwd, project->repo.root))
		collect_dir(needles, project->repo.cwd, project->repo.root);
}

void secret_index_release(struct secret_index *needles)
{
	for (size_t i = 0; i < needles->secret_count; i++) {
		free(needles->secrets[i].name);
		free(needles->secrets[i].value);
		free(needles->secrets[i].kind);
	}
	for (size_t i = 0; i < needles->len; i++)
		free(needles->items[i].text);
	free(needles->secrets);
	free(needles->items);
	free(needles->buckets);
	json_decref(needles->known);
	strv_release(&needles->omissions);
	*needles = (struct secret_index){ 0 };
}

/* Takes as long however many bytes agree, so that timing does not spell out a secret. */
static bool same_bytes(const char *a, const char *b, size_t len)
{
	int difference = 0;

	for (size_t i = 0; i < len; i++)
		difference |= a[i] ^ b[i];
	return !difference;
}

const char *secret_index_find(const struct secret_index *needles, const char *text, size_t len)
{
	for (size_t at = 0; at + VALUE_MIN <= len; at++)
		for (size_t i = needles->buckets[bucket_of(text + at)]; i;) {
			const struct needle *needle = &needles->items[i - 1];

			if (needle->len <= len - at &&
			    same_bytes(needle->text, text + at, needle->len))
				return needle->kind;
			i = needle->next;
		}
	return NULL;
}

static int hex_byte(const char *digits)
{
	int high = text_hex_digit(digits[0]), low = text_hex_digit(digits[1]);

	return high < 0 || low < 0 ? -1 : high << 4 | low;
}

/* Stores the byte that text starts with, escaped or not, and returns the length of its spelling. */
static size_t read_byte(const char *text, size_t len, int *byte)
{
	if (*text == '%' && len >= 3 && (*byte = hex_byte(text + 1)) >= 0)
		return 3;
	if (len >= 6 && !memcmp(text, "\\u00", 4) && (*byte = hex_byte(text + 4)) >= 0)
		return 6;
	if (*text == '\\' && len >= 2 && text[1] && strchr("\\/\"nr", text[1])) {
		*byte = text[1] == 'n' || text[1] == 'r' ? '\n' : text[1];
		return 2;
	}
	*byte = (unsigned char)*text;
	return 1;
}

void secret_index_unescape(struct buf *plain, const char *text, size_t len)
{
	buf_resize(plain, 0);
	char *out = buf_reserve(plain, len);

	for (size_t at = 0; at < len;) {
		int byte = (unsigned char)text[at];

		at += byte == '%' || byte == '\\' ? read_byte(text + at, len - at, &byte) : 1;
		*out = (char)byte;
		out += byte != '\n' && byte != '\r';
	}
	buf_resize(plain, (size_t)(out - plain->data));
}
