#include "verdict/secret.h"

#include <ctype.h>
#include <stdint.h>
#include <string.h>
#include <sys/param.h>

#include "base/file.h"
#include "base/text.h"
#include "base/url.h"

#define MIN_DISTINCT 6
/* Below this, a value of plain words is more likely "development" than a pass phrase. */
#define WORDS_MIN 24
/* How far after its heading a key's material may start, and how much of it makes a key. */
#define KEY_HEADERS_MAX 256
#define KEY_MATERIAL_MIN 40
#define KEY_DASHES 5
#define LONGEST 256
#define KEY_MIN 16
/* Between the fields of a connection string, a query, a list of options or headers, or JSON. */
#define SEPARATORS ";&?, \t\n\"'"
#define HEADERS "authorization proxy-authorization cookie api-key apikey private-token job-token"
/* Any other word that ends in "key" is taken for a service's, as in OPENAIKEY. */
#define HARMLESS_KEYS                                                                              \
	"monkey donkey turkey hockey jockey whiskey hotkey bindkey lesskey modkey metakey "        \
	"leaderkey prefixkey sortkey cachekey primarykey foreignkey partitionkey rowkey subkey "   \
	"pubkey publickey hostkey gpgkey signingkey sslkey"
/* After a word for a secret, these name a setting about it: PASSWORD_MIN_LENGTH. */
#define PROPERTIES                                                                                 \
	"mode type method scheme strategy format alg algo algorithm enabled disabled required "    \
	"min max len length size bits rounds count limit timeout ttl expiry expires expiration "   \
	"in lifetime age ms seconds minutes hours days name secure samesite helper"

/* clang-format off */
static const struct secret_shape shapes[] = {
	{ "a private key", "-----BEGIN", NULL, 0, 0, "", SERVICE_OTHER },
	{ "a private key", "AGE-SECRET-KEY-1", "", 58, 58, "", SERVICE_OTHER },
	{ "a GitHub token", "ghp_ gho_ ghu_ ghs_ ghr_", "", 36, LONGEST, "github.com githubusercontent.com githubcopilot.com ghcr.io ghe.com", SERVICE_FORGE },
	{ "a GitHub token", "github_pat_", "_", 60, LONGEST, "github.com githubusercontent.com githubcopilot.com ghcr.io ghe.com", SERVICE_FORGE },
	{ "a GitLab token", "glpat- gldt- glrt- glptt-", "_-", 20, LONGEST, "gitlab.com", SERVICE_FORGE },
	{ "an Anthropic key", "sk-ant-", "_-", 40, LONGEST, "anthropic.com claude.ai claude.com", SERVICE_MODEL },
	{ "an OpenAI key", "sk-proj- sk-svcacct- sk-admin-", "_-", 40, LONGEST, "openai.com chatgpt.com", SERVICE_MODEL },
	{ "an OpenAI key", "sk-", "", 48, 48, "openai.com chatgpt.com", SERVICE_MODEL },
	{ "an OpenRouter key", "sk-or-v1-", "", 64, 64, "openrouter.ai", SERVICE_MODEL },
	{ "a Google API key", "AIza", "_-", 35, 35, "googleapis.com", SERVICE_MODEL },
	{ "a Google access token", "ya29.", "_-", 60, LONGEST, "googleapis.com gcr.io pkg.dev", SERVICE_MODEL },
	{ "an AWS access key", "AKIA", "", 16, 16, "amazonaws.com api.aws", SERVICE_OTHER },
	{ "a Hugging Face token", "hf_", "", 34, 34, "huggingface.co hf.co", SERVICE_MODEL },
	{ "a Slack token", "xoxb- xoxp- xoxa- xapp-", "-", 40, LONGEST, "slack.com", SERVICE_OTHER },
	{ "a Slack webhook", "hooks.slack.com/services/ hooks.slack.com/workflows/ hooks.slack.com/triggers/", "/", 30, LONGEST, "slack.com", SERVICE_OTHER },
	{ "a Discord webhook", "discord.com/api/webhooks/ discordapp.com/api/webhooks/", "/_-", 60, LONGEST, "discord.com discordapp.com", SERVICE_OTHER },
	{ "a Teams webhook", "webhook.office.com/webhookb2/", "/@-", 60, LONGEST, "office.com", SERVICE_OTHER },
	{ "a Stripe key", "sk_live_ rk_live_", "", 24, LONGEST, "stripe.com", SERVICE_OTHER },
	{ "an npm token", "npm_", "", 36, 36, "", SERVICE_REGISTRY },
	{ "a PyPI token", "pypi-AgE", "_-", 60, LONGEST, "pypi.org", SERVICE_REGISTRY },
	{ "a Docker token", "dckr_pat_", "_-", 27, LONGEST, "docker.com docker.io", SERVICE_REGISTRY },
	{ "a SendGrid key", "SG.", "_-.", 66, 66, "sendgrid.com", SERVICE_OTHER },
	{ "a DigitalOcean token", "dop_v1_", "", 64, 64, "digitalocean.com", SERVICE_OTHER },
};
/* clang-format on */

static bool is_secret_word(const char *word)
{
	static const char *const endings[] = { "token",	      "secret", "secrets",
					       "password",    "passwd", "pwd",
					       "passphrase",  "pass",	"credential",
					       "credentials", "key" };

	for (size_t i = 0; i < ARRAY_LEN(endings); i++)
		if (text_ends(word, endings[i]))
			return !text_among(word, "askpass bypass compass multipass " HARMLESS_KEYS);
	return text_among(word, "keys pw pat auth authorization dsn cookie jwt bearer creds "
				"webhook mnemonic passcode");
}

bool secret_name(const char *name)
{
	AUTO_FREE char *lower = text_lower(xstrdup(name));
	AUTO_STRV struct strv words = { 0 };

	/* git's own GIT_CONFIG_KEY_n must stay beside GIT_CONFIG_COUNT. */
	if (text_among(lower, "pwd oldpwd") || text_after(lower, "git_config_key_"))
		return false;
	/* Each word of a comment is asked about. */
	if (text_made_of(lower, TEXT_LETTERS))
		return is_secret_word(lower);
	strv_split(&words, lower, "_-.:/0123456789");
	size_t end = words.len;
	while (end && text_among(words.items[end - 1], PROPERTIES))
		end--;
	if (end && end < words.len && is_secret_word(words.items[end - 1]))
		return false;
	/* These frameworks send such a variable to every browser. */
	bool is_public = end > 2 && text_among(words.items[0], "next nuxt expo") &&
			 !strcmp(words.items[1], "public");
	for (size_t i = 0; i < end; i++) {
		const char *word = words.items[i], *before = i ? words.items[i - 1] : "";

		if ((is_public && text_among(word, "key apikey token auth dsn")) ||
		    (text_among(before, "public publishable") && text_among(word, "key keys")) ||
		    (!strcmp(word, "auth") && i + 2 == end &&
		     text_among(words.items[i + 1], "url host domain port provider issuer")))
			continue;
		if (is_secret_word(word))
			return true;
	}
	return false;
}

bool secret_is_switch(const char *value)
{
	return text_among(value, "true false yes no on off none enable disable");
}

/* A bare "key" is as often a map's or a keyboard's; "changeit" opens every JVM's trust store. */
static bool is_assigned_secret(const char *name, const char *value)
{
	if (!*value || strchr("$<`", *value) || text_after(value, "~/") ||
	    text_among(value, "changeit { [ .") || secret_is_switch(value))
		return false;
	if (text_among(name, "key keys auth sig signature sharedaccesssignature"))
		return strlen(value) >= KEY_MIN;
	return secret_name(name) || (text_among(name, "pwd") && *value != '/');
}

/* Steps over the word before a credential. In an Authorization header it can be any. */
static const char *skip_scheme(const char *name, const char *value)
{
	AUTO_FREE char *word = xstrndup(value, strspn(value, TEXT_LETTERS "-2"));
	const char *end = value + strlen(word), *next = end + strspn(end, " ");
	bool is_any = strcasestr(name, "authorization") && strlen(word) < KEY_MIN && *next != '-';

	return next > end && (is_any || text_among(word, "Bearer Basic Token")) ? next : value;
}

/* What "{NAME:-x}" and its like give to a secret's variable that is not set. */
static char *default_value(const char *brace)
{
	AUTO_FREE char *name = xstrndup(brace + 1, strspn(brace + 1, TEXT_WORD));
	const char *sign = brace + 1 + strlen(name);

	sign += *sign == ':';
	if (*sign != '-' && *sign != '=')
		return NULL;
	const char *start = sign + 1 + strspn(sign + 1, "\"'");
	AUTO_FREE char *value = xstrndup(start, strcspn(start, "}\"'"));
	return is_assigned_secret(name, value) ? mem_take(&value) : NULL;
}

static char *field_value(const char *at)
{
	size_t len = strspn(at, TEXT_WORD "-.");
	const char *sign = at + len + strspn(at + len, "\"'");

	/* Blanks round the sign count only before a string, as in code. */
	if (text_after(sign, " = '") || text_after(sign, " = \""))
		sign++;
	if (!len || (*sign != '=' && *sign != ':'))
		return NULL;
	AUTO_FREE char *dotted = xstrndup(at, len);
	const char *name = strrchr(dotted, '.') ? strrchr(dotted, '.') + 1 : dotted;
	/* A colon also stands in prose, so it counts only in JSON and after a header. */
	if (*sign == ':' && sign == at + len && !text_among(name, HEADERS) &&
	    strncasecmp(name, "x-", 2) != 0)
		return NULL;
	const char *start = sign + 1;
	start += strspn(start, *sign == ':' || sign[-1] == ' ' ? " \"'" : "\"'");
	start = skip_scheme(name, start);
	/* A field of its own follows, as in: Token token="x" */
	if (text_after(start, "token="))
		return NULL;
	AUTO_FREE char *value =
		xstrndup(start, strcspn(start, text_among(name, "cookie") ? "\"'\n" : SEPARATORS));
	return is_assigned_secret(name + strspn(name, "-"), value) ? mem_take(&value) : NULL;
}

char *secret_field(const char *text)
{
	for (const char *at = text; *at; at += strcspn(at, SEPARATORS "=$"), at += *at != '\0') {
		bool is_braced = *at == '{' && at > text && at[-1] == '$';
		char *value = is_braced ? default_value(at) : field_value(at);

		if (value)
			return value;
	}
	return NULL;
}

char *secret_assigned(const char *text)
{
	size_t len;
	const char *argument = secret_argument(&(struct secret_search){ .at = text }, &len);

	return argument ? xstrndup(argument, len) : secret_field(text);
}

/* How many letters, digits and symbols text starts with, counting no further than len. */
static size_t run_length(const char *text, size_t len, const char *symbols)
{
	size_t n = 0;

	while (n < len &&
	       (isalnum((unsigned char)text[n]) || (text[n] && strchr(symbols, text[n]))))
		n++;
	return n;
}

/* Whether text is too monotonous to be random, or calls itself an example. */
static bool is_dummy(const char *text, size_t len)
{
	bool seen[256] = { false };
	size_t distinct = 0;

	for (size_t i = 0; i < len; i++) {
		distinct += !seen[(uint8_t)text[i]];
		seen[(uint8_t)text[i]] = true;
	}
	return distinct < MIN_DISTINCT || memmem(text, len, "EXAMPLE", strlen("EXAMPLE"));
}

/* Source code often spells out a key's heading, so only one with material after it counts. */
static bool key_follows(const char *text, size_t len)
{
	size_t label = run_length(text, MIN(len, 32), " +");

	if (!memmem(text, label, "PRIVATE", strlen("PRIVATE")))
		return false;
	for (size_t i = label; i < len && i < KEY_HEADERS_MAX; i++) {
		size_t run = run_length(text + i, MIN(len - i, LONGEST), "+/");

		if (run >= KEY_MATERIAL_MIN && !is_dummy(text + i, run))
			return true;
		i += run;
	}
	return false;
}

static bool token_follows(const struct secret_shape *shape, const char *text, size_t len,
			  bool ended)
{
	size_t run = run_length(text, MIN(len, shape->max + 1), shape->symbols);

	if (run < shape->min || is_dummy(text, run))
		return false;
	return shape->max == LONGEST || (run <= shape->max && (run < len || ended));
}

/* A token does not start inside a word, but it may follow an escape such as \n or %20. */
static bool starts_word(const char *text, size_t at)
{
	return at == 0 || !isalnum((unsigned char)text[at - 1]) ||
	       (at >= 2 && text[at - 2] == '\\') || (at >= 3 && text[at - 3] == '%');
}

static const char *next_word(const char *word)
{
	word += strcspn(word, " ");
	return word + (*word == ' ');
}

static const struct secret_shape *shape_at(const char *text, size_t len, size_t *at, bool ended)
{
	for (const struct secret_shape *shape = shapes; shape < shapes + ARRAY_LEN(shapes); shape++)
		for (const char *prefix = shape->prefixes; *prefix; prefix = next_word(prefix)) {
			size_t end = *at + strcspn(prefix, " ");

			if (end > len || memcmp(text + *at, prefix, end - *at) != 0)
				continue;
			if (shape->symbols
				    ? starts_word(text, *at) &&
					      token_follows(shape, text + end, len - end, ended)
				    : key_follows(text + end, len - end)) {
				*at = end;
				return shape;
			}
		}
	return NULL;
}

static unsigned pair(const char *text)
{
	return (unsigned)(uint8_t)text[0] << 8 | (uint8_t)text[1];
}

/* For each pair of bytes, a bit for the third byte of every prefix that starts with the pair. */
static const uint8_t *prefix_filter(void)
{
	static uint8_t filter[1 << 16];
	static bool filled;

	for (size_t i = 0; !filled && i < ARRAY_LEN(shapes); i++)
		for (const char *prefix = shapes[i].prefixes; *prefix; prefix = next_word(prefix))
			filter[pair(prefix)] |= (uint8_t)(1 << (prefix[2] & 7));
	filled = true;
	return filter;
}

const struct secret_shape *secret_find(const char *text, size_t len, size_t *at, bool ended)
{
	const uint8_t *filter = prefix_filter();

	for (size_t i = *at; i + KEY_DASHES < len; i++) {
		/* Lines of dashes are common, and only their last five can start a key. */
		if (!(filter[pair(text + i)] >> (text[i + 2] & 7) & 1) ||
		    (text[i] == '-' && text[i + KEY_DASHES] != 'B'))
			continue;
		*at = i;
		const struct secret_shape *shape = shape_at(text, len, at, ended);
		if (shape)
			return shape;
	}
	return NULL;
}

bool secret_value(const char *text)
{
	size_t at = 0;

	return secret_find(text, strlen(text), &at, true);
}

bool secret_is_for(const struct secret_shape *shape, const char *host)
{
	for (const char *dot; !text_among(host, shape->domains); host = dot + 1)
		if (!(dot = strchr(host, '.')))
			return false;
	return true;
}

/* Whether a value is too common to search for: a path, a reference, a number, a word or two. */
static bool is_commonplace(const char *value)
{
	size_t len = strlen(value);

	if (len < SECRET_MIN_LEN || is_dummy(value, len) || text_after(value, "${") ||
	    text_after(value, "~/") || text_after(value, "./") || *value == '<' ||
	    (*value == '/' && (file_exists(value) || strchr(value, '.'))))
		return true;
	return len < WORDS_MIN && (!value[strspn(value, "0123456789.")] ||
				   !value[strspn(value, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_")] ||
				   !value[1 + strspn(value + 1, "abcdefghijklmnopqrstuvwxyz_-. ")]);
}

char *secret_in_variable(const char *name, const char *value)
{
	AUTO_FREE char *lower = text_lower(xstrdup(name));
	AUTO_URL struct url url = { 0 };
	bool secret = secret_value(value) || (secret_name(name) && !strstr(lower, "public") &&
					      !strstr(lower, "publishable"));

	if (url_parse(&url, value)) {
		if (url.password && !is_commonplace(url.password))
			return xstrdup(url.password);
		secret = strstr(lower, "webhook") && strlen(url.path) >= WORDS_MIN;
	}
	AUTO_FREE char *found = secret ? xstrdup(value) : secret_assigned(value);
	return found && !is_commonplace(found) ? mem_take(&found) : NULL;
}

char *secret_fingerprint(const char *value)
{
	AUTO_FREE char *digest = text_digest(value);

	return xasprintf("%u %zu %s", secret_bucket(value), strlen(value), digest);
}
