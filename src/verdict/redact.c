#include "verdict/redact.h"

#include <ctype.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "verdict/secret.h"

/* A word of a comment that has this many letters and digits may be a token of any shape. */
#define RANDOM_WORD_LEN 16
/* A shell's own variables, such as key=up, hold no secret that is shorter. */
#define LOCAL_SECRET_LEN 6

/* A setting whose name ends in one of these says how to log in, or where. */
#define ABOUT_LOGINS                                                                               \
	"provider providers store storage registry index url host user username email var vars "   \
	"env command cmd program id"
/* Every member of these tables is a login, and Maven and NuGet refuse half of one. */
#define LOGIN_TABLES                                                                               \
	"packageSourceCredentials apikeys clientCertificates pypi-token github-oauth "             \
	"gitlab-oauth gitlab-token bitbucket-oauth http-basic bearer secrets tokens"
#define PROXY_NAMES                                                                                \
	"proxy httpproxy httpsproxy allproxy ftpproxy noproxy proxies proxyservers proxyhost "     \
	"proxyport proxyuser nonproxyhosts socksproxyhost socksproxyport"

/* What becomes of a byte: it stays, goes, or gives way to an empty string, a variable or a word. */
enum mark {
	MARK_KEPT,
	MARK_SPARED,
	MARK_CUT,
	MARK_STRING,
	MARK_VARIABLE,
	MARK_WORD,
	MARK_LAST_COMMA
};

struct redaction {
	const struct document *document;
	const struct redact_options *options;
	struct strv *withheld;
	char *marks; /* an enum mark for each byte of the text */
};

static char *mark_at(const struct redaction *job, const char *at)
{
	return job->marks + (at - job->document->text);
}

static void cut(const struct redaction *job, const char *start, const char *end)
{
	memset(mark_at(job, start), MARK_CUT, (size_t)(end - start));
}

static bool is_shell(const struct document *document)
{
	return document->syntax == SYNTAX_SHELL || document->syntax == SYNTAX_FISH;
}

bool redact_is_secret_name(const char *name)
{
	AUTO_BUF struct buf words = { 0 };

	for (const char *at = name; *at; at++) {
		if (at > name && isupper((unsigned char)*at) && islower((unsigned char)at[-1]))
			buf_addc(&words, '_');
		buf_addc(&words, (char)(strchr("-.:", *at) ? '_' : *at));
	}
	const char *last = strrchr(buf_str(&words), '_');

	/* Bundler names a credential after its host: BUNDLE_GEMS__EXAMPLE__COM. */
	if (text_after(name, "BUNDLE_") && strstr(name, "__"))
		return !text_after(name, "BUNDLE_MIRROR__") &&
		       !text_after(name, "BUNDLE_BUILD__") && !text_after(name, "BUNDLE_LOCAL__") &&
		       !text_after(name, "BUNDLE_GEM__");
	if (text_among(name, "env_key") || (last && text_among(last + 1, ABOUT_LOGINS)))
		return false;
	return secret_name(buf_str(&words)) || text_among(name, "extraheader");
}

static bool is_proxy(const char *name)
{
	const char *dot = strrchr(name, '.');
	AUTO_FREE char *word = text_fill(dot ? dot + 1 : name, "npm_config_", "", "NPM_CONFIG_", "",
					 "_", "", "-", "", ":", "", NULL);

	return text_among(word, PROXY_NAMES) || text_after(name, "http_proxy.");
}

/*
 * Whether text only names a variable that the sandbox has: $NAME, ${NAME}, ${env.NAME} or
 * {env:NAME}, also with npm's "?" or an empty default. One that is not set makes Yarn fail, and
 * pnpm ignore the whole file.
 */
static bool is_reference(const struct redaction *job, const char *text)
{
	AUTO_FREE char *plain =
		text_fill(text, "Bearer ", "", "${env.", "${", "${env:", "${", "{env:", "${", NULL);
	const char *start = plain + strspn(plain, "${");
	AUTO_FREE char *name = xstrndup(start, strspn(start, TEXT_WORD));
	const char *rest = start + strlen(name);

	return *plain == '$' && (!*rest || text_among(rest, "} ?} :-} -}")) &&
	       env_get(&job->options->variables, name);
}

/* The length of the login of the URL whose "://" is at `mark`, with its "@"; or 0. */
static size_t login_length(const struct redaction *job, const char *mark, const char *stops)
{
	const char *start = mark + 3;
	size_t len = strcspn(start, stops);

	while (len && start[len - 1] != '@')
		len--;
	const char *colon = memchr(start, ':', len), *secret = colon ? colon + 1 : start;
	AUTO_FREE char *text = xstrndup(secret, len ? (size_t)(start + len - secret) - 1 : 0);
	/* Over ssh, a name alone says which account. Over http it may be a token. */
	if (!colon && !strchr("ps", tolower((unsigned char)mark[-1])))
		return 0;
	if (*text == '$' && (is_shell(job->document) || is_reference(job, text)))
		return 0;
	return len;
}

/* Returns whether there was one. With `cuts`, the span is part of the document's text. */
static bool find_logins(const struct redaction *job, const char *start, const char *end, bool cuts)
{
	AUTO_FREE char *text = xstrndup(start, (size_t)(end - start));
	const char *quote = cuts ? strchr(text, '\'') : NULL;
	bool found = false;

	for (const char *mark = text; *mark && (mark = strstr(mark + 1, "://"));) {
		size_t len = login_length(
			job, mark, quote && quote < mark ? "/?# \t\r\n\"<>'" : "/?# \t\r\n\"<>");
		const char *login = start + (mark - text) + 3;

		if (cuts)
			cut(job, login, login + len);
		found |= len > 0;
	}
	return found;
}

/* Cuts what a value assigns within it, as in "-Xmx2g -Ddb.password=x". False if it cannot. */
static bool cut_assigned(const struct redaction *job, const struct node *node)
{
	const char *text = node->value, *from = node->spelt;

	for (const char *rest = text;;) {
		AUTO_FREE char *secret = secret_field(rest);

		if (!secret)
			return true;
		size_t len = strlen(secret);
		const char *at = strstr(rest, secret);
		from = memmem(from, (size_t)(node->end - from), secret, len);
		/* It may go on to a closing quote, or stand in the text more than once. */
		if (!from || (at > text && strchr("\"'", at[-1]) && at[len] != at[-1]) ||
		    strstr(at + 1, secret) || strpbrk(secret, "\\`()"))
			return false;
		cut(job, from, from + len);
		rest = at + len;
	}
}

static bool has_secret_shape(const struct redaction *job, const char *start, const char *end)
{
	AUTO_BUF struct buf kept = { 0 };

	for (const char *at = start; at < end; at++)
		if (*mark_at(job, at) == MARK_KEPT)
			buf_addc(&kept, *at);
	return secret_value(buf_str(&kept));
}

/* In an editor or a terminal, "key" and "pat" mostly stand for these. */
static bool is_keystroke_or_pattern(const char *name, const char *value)
{
	if (strcasestr(name, "api") || strstr(name, "KEY") ||
	    (!strcasestr(name, "key") && !text_ends(name, "pat")))
		return false;
	return strlen(value) < SECRET_MIN_LEN || strpbrk(value, " <\\") ||
	       text_ends(name, "keys") || text_ends(name, "bind-key");
}

static bool is_secret_by_name(const struct redaction *job, const struct node *node)
{
	const struct node *named = node_named(node);
	const char *value = node->value;

	if (!*value || secret_is_switch(value) || is_reference(job, value))
		return false;
	/* A bare "key" is as often a keyboard's or a map's. */
	if (text_among(named->name, "key keys") &&
	    (strlen(value) < RANDOM_WORD_LEN || strpbrk(value, " +")))
		return false;
	if (document_is_script(job->document) && is_keystroke_or_pattern(named->name, value))
		return false;
	/* A command is no setting's name, and git's signing key is a public one. */
	if (is_shell(job->document) || document_selects("user/signingkey", node) ||
	    document_selects("alias/*", node))
		return false;
	/* The file that a path names is hidden instead. A server's address is still needed. */
	if (text_after(value, "~/") || (*value == '/' && file_exists(value)) ||
	    (text_after(value, "http") && strstr(value, "://") && !strcasestr(named->name, "hook")))
		return false;
	return redact_is_secret_name(named->name);
}

/* By the usual rule for names in capitals. The others are mostly a script's own, as in key=$1. */
static bool is_secret_variable(const struct node *node)
{
	bool is_exported = !strpbrk(node->name, &TEXT_LETTERS[strlen(TEXT_CAPITALS)]) ||
			   text_among(node->parent->name, "export env");

	if (!secret_name(node->name) || secret_is_switch(node->value))
		return false;
	return is_exported || (strlen(node->value) >= LOCAL_SECRET_LEN &&
			       !strpbrk(node->value, "$(`") && !text_among(node->name, "key keys"));
}

/* Cuts the secrets within a value, and returns whether the whole of it must go. */
static bool cut_within(const struct redaction *job, const struct node *node)
{
	const char *value = node->value;
	bool has_login = find_logins(job, node->spelt, node->end, true);

	/* Escapes may keep a login from being seen in the text. */
	if (!has_login && find_logins(job, value, value + strlen(value), false))
		return true;
	return !cut_assigned(job, node) || has_secret_shape(job, node->start, node->end);
}

static bool may_hold_secret(const struct redaction *job, const struct node *comment)
{
	AUTO_FREE char *text = xstrndup(comment->start, (size_t)(comment->end - comment->start));

	for (const char *at = text; *at; at += *at != '\0') {
		AUTO_FREE char *word = xstrndup(at, strspn(at, TEXT_WORD));

		at += strlen(word);
		if ((strlen(word) >= RANDOM_WORD_LEN && strpbrk(word, "0123456789")) ||
		    (*word && !text_among(word, "key keys") && redact_is_secret_name(word)))
			return true;
	}
	return secret_value(text) || find_logins(job, text, text + strlen(text), false);
}

/* In brackets, a member takes a comma with it. */
static void cut_setting(const struct redaction *job, const struct node *node)
{
	const char *after = node->end + strspn(node->end, " \t\r\n");
	enum syntax syntax = job->document->syntax;

	cut(job, node->start, node->end);
	if (syntax != SYNTAX_JSON && syntax != SYNTAX_TOML && syntax != SYNTAX_YAML)
		return;
	if (*after == ',')
		cut(job, after, after + 1);
	else if (*after == '}')
		*mark_at(job, node->start) = MARK_LAST_COMMA;
}

/* A build script fails on a property that is missing, and a word's place gives it its meaning. */
static void remove_secret(const struct redaction *job, const struct node *node)
{
	enum syntax syntax = job->document->syntax;
	bool is_word = is_shell(job->document) || document_is_script(job->document) ||
		       syntax == SYNTAX_CODE || node->parent->kind == NODE_LIST;

	if (!is_word && syntax != SYNTAX_PROPERTIES) {
		cut_setting(job, node);
		return;
	}
	cut(job, node->spelt, node->end);
	if (is_word)
		*mark_at(job, node->spelt) =
			node->kind == NODE_VARIABLE ? MARK_VARIABLE : MARK_STRING;
}

static bool is_spared(const struct redaction *job, const struct node *node)
{
	STRV_EACH(selector, &job->options->spared)
		if (document_selects(selector, node))
			return true;
	return false;
}

/* Whether a node, or a table that it is in, goes whatever its value. */
static bool is_unwanted(const struct redaction *job, const struct node *node)
{
	bool is_xml = job->document->syntax == SYNTAX_XML;

	if (is_shell(job->document))
		return node->kind == NODE_VARIABLE && strchr(node->name, '_') &&
		       is_proxy(node->name);
	if (node->kind == NODE_HEADING)
		return false;
	for (const struct node *at = node; at->parent; at = at->parent)
		if ((is_proxy(at->name) && (at->value || text_ends(at->name, "s"))) ||
		    ((text_among(at->name, LOGIN_TABLES) ||
		      (is_xml && !strcmp(at->name, "servers"))) &&
		     !is_spared(job, node)))
			return true;
	return false;
}

static void redact_node(const struct redaction *job, const struct node *node,
			const struct node *previous)
{
	if (node->kind == NODE_COMMENT) {
		if (may_hold_secret(job, node))
			cut(job, node->start, node->end);
		return;
	}
	if (is_unwanted(job, node)) {
		(is_shell(job->document) || document_is_script(job->document)
			 ? remove_secret
			 : cut_setting)(job, node);
		return;
	}
	if (is_spared(job, node)) {
		if (node->value && node->kind != NODE_HEADING)
			memset(mark_at(job, node->spelt), MARK_SPARED,
			       (size_t)(node->end - node->spelt));
		return;
	}
	find_logins(job, node->start, node->spelt, true);
	if (!node->value)
		return;
	bool follows_option = node_is_item(node) && previous->value &&
			      secret_option(previous->value) && !strchr("$-]", *node->value);
	bool must_go = cut_within(job, node) || follows_option || is_secret_by_name(job, node);
	/* Even without its secret, the assignment would overwrite what the run passes in. */
	if (node->kind == NODE_VARIABLE)
		must_go |= is_secret_variable(node) || memchr(mark_at(job, node->start), MARK_CUT,
							      (size_t)(node->end - node->start));
	if (must_go && job->withheld)
		strv_add_new(job->withheld, node_named(node)->name);
	if (must_go)
		remove_secret(job, node);
}

/* A command may stand in any value, or span several. Its option must not take the next word. */
static void cut_arguments(const struct redaction *job)
{
	struct secret_search search = { .at = job->document->text };
	size_t len;

	for (const char *secret; (secret = secret_argument(&search, &len));)
		if (*mark_at(job, secret) == MARK_KEPT) {
			cut(job, secret, secret + len);
			*mark_at(job, secret) = MARK_WORD;
		}
}

static bool is_kept(const struct redaction *job, const struct node *node)
{
	return *mark_at(job, node->start) <= MARK_SPARED;
}

/* Yarn refuses a map that has become null, and if told always to log in, to go on without one. */
static void mend_yaml(const struct redaction *job)
{
	AUTO_FREE bool *holds_kept = xcalloc(job->document->last->index + 1, sizeof(bool));
	bool has_login = false;

	NODES_EACH(node, job->document)
		has_login |= text_after(node->name, "npmAuth") && is_kept(job, node);
	NODES_EACH(node, job->document) {
		bool is_leaf = node->value || !node->next || node->next->parent == node->parent ||
			       node->end == node->spelt;

		if (!has_login && !strcmp(node->name, "npmAlwaysAuth"))
			cut_setting(job, node);
		for (const struct node *at = node; at && is_leaf && is_kept(job, node);
		     at = at->parent)
			holds_kept[at->index] = true;
	}
	NODES_EACH(node, job->document)
		if (node->parent && !holds_kept[node->index] && is_kept(job, node))
			cut_setting(job, node);
}

static void drop_last_comma(struct buf *out)
{
	size_t len = out->len;

	while (len && isspace((unsigned char)out->data[len - 1]))
		len--;
	if (len && out->data[len - 1] == ',')
		buf_resize(out, len - 1);
}

/* Another variable takes the place of one that is withheld, so the line stays a valid command. */
static void add_stand_in(struct buf *out, const char *assignment)
{
	const char *name = assignment + strspn(assignment, "\"'");
	char sign = name[strspn(name, TEXT_WORD "+")];

	buf_addf(out, "_withheld_%zu%.*s", out->len, sign == '=' || sign == ':', &sign);
}

int redact_document(struct buf *out, const struct document *document,
		    const struct redact_options *options, struct strv *withheld, struct error *err)
{
	AUTO_FREE char *marks = xcalloc(strlen(document->text) + 1, 1);
	const struct redaction job = { document, options, withheld, marks };
	AUTO_BUF struct buf copy = { 0 };

	for (const struct node *node = document->root; node->next; node = node->next)
		if (*mark_at(&job, node->next->start) == MARK_KEPT)
			redact_node(&job, node->next, node);
	cut_arguments(&job);
	if (document->syntax == SYNTAX_YAML)
		mend_yaml(&job);
	for (const char *at = document->text; *at; at++) {
		if (*mark_at(&job, at) <= MARK_SPARED)
			buf_addc(&copy, *at);
		else if (*mark_at(&job, at) == MARK_STRING)
			buf_adds(&copy, "\"\"");
		else if (*mark_at(&job, at) == MARK_VARIABLE)
			add_stand_in(&copy, at);
		else if (*mark_at(&job, at) == MARK_WORD)
			buf_adds(&copy, "withheld");
		else if (*mark_at(&job, at) == MARK_LAST_COMMA)
			drop_last_comma(&copy);
	}
	if (!strv_has(&options->spared, "*") &&
	    has_secret_shape(&job, document->text, strchr(document->text, '\0')))
		return error_set(err, "it holds a token outside any value");
	buf_add(out, buf_str(&copy), copy.len);
	return 0;
}

int redact_text(struct buf *out, const char *name, const struct buf *text,
		const struct redact_options *options, struct strv *withheld, struct error *err)
{
	AUTO_DOCUMENT struct document document = { 0 };

	if (document_parse(&document, name, text, err) < 0)
		return -1;
	return redact_document(out, &document, options, withheld, err);
}

void redact_options_release(struct redact_options *options)
{
	strv_release(&options->variables);
	strv_release(&options->spared);
}

void redact_mask_tokens(struct buf *text)
{
	const struct secret_shape *shape;

	for (size_t at = 0; (shape = secret_find(buf_str(text), text->len, &at, true));) {
		char *c = text->data + at;
		/* A private key runs over lines, whose escapes must stay, to its closing line. */
		const char *token = c[-1] == '/' ? TEXT_WORD "-/@" : TEXT_WORD "-.";
		const char *end = c + (shape->symbols ? strspn(c, token) : strcspn(c, "\"\n"));

		for (; c < end && !text_after(c, "-----END"); c++)
			if (*c == '\\')
				c += c[1] == 'u' ? strnlen(c, 6) - 1 : 1;
			else if (isalnum((unsigned char)*c))
				*c = 'x';
		at = (size_t)(c - text->data);
	}
}
