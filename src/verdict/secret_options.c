/* The passwords and tokens that a command line gives to options. */

#include "base/text.h"
#include "verdict/secret.h"

#define BLANKS " \t"
#define QUOTES "\"'"
#define WORD_ENDS BLANKS QUOTES "\r\n;&|)<>`"

enum spelling {
	ANY_PASSWORD,
	JOINED_PASSWORD, /* the next word is something else */
	LOGIN,		 /* USER:PASSWORD */
};

/* The options that take a secret only in some programs. A subcommand follows a dash. */
static const struct program {
	const char *names, *options;
	char letter;
	enum spelling spelling;
} programs[] = {
	/* This row stands for any other too. What sshpass runs has a -p of its own. */
	{ "ssh scp sftp rsync", "", 0, ANY_PASSWORD },
	{ "curl", "-U --user --proxy-user", 'u', LOGIN },
	{ "http https xh", "--auth", 'a', LOGIN },
	{ "mysql mysqladmin mysqldump mariadb mariadb-dump", "", 'p', JOINED_PASSWORD },
	{ "sshpass mongo mongosh mongodump mongorestore", "", 'p', ANY_PASSWORD },
	{ "docker-login podman-login registry-login az-login oc-login", "", 'p', ANY_PASSWORD },
	{ "redis-cli valkey-cli", "--pass", 'a', ANY_PASSWORD },
	{ "ldapsearch ldapmodify", "", 'w', ANY_PASSWORD },
	{ "sqlcmd", "", 'P', ANY_PASSWORD },
};

bool secret_option(const char *word)
{
	return text_after(word, "--") && !text_after(word, "--no-") &&
	       !text_among(word, "--key --ask-password") &&
	       text_among(strrchr(word, '-') + 1, "token password passphrase secret apikey key");
}

static void note_program(struct secret_search *search, const char *before, const char *word)
{
	AUTO_FREE char *name = !strcmp(word, "login") ? xasprintf("%s-login", before) : NULL;

	for (size_t i = 0; i < ARRAY_LEN(programs); i++)
		if (text_among(name ? name : word, programs[i].names))
			*search = (struct secret_search){ search->at, i, 0 };
}

/* Where the value starts, if the option at `at` takes a secret in this program; or NULL. */
static const char *find_value(const struct program *program, const char *at, const char *option)
{
	const char *end = at + strlen(option), *next = end + strspn(end, BLANKS);
	bool has_letter = program->letter && at[1] == program->letter;
	/* Flags may come first, as in: curl -su LOGIN */
	bool ends_flags = program->spelling == LOGIN && end[-1] == program->letter &&
			  text_made_of(option + 1, TEXT_LETTERS);

	if (text_after(next, "\\\n"))
		next += 2 + strspn(next + 2, BLANKS);
	if (has_letter && (option[2] || next == end))
		return at + 2;
	if (text_among(option, program->options) && *end == '=')
		return end + 1;
	if (!secret_option(option) && !text_among(option, program->options) && !ends_flags &&
	    (!has_letter || program->spelling == JOINED_PASSWORD))
		return NULL;
	return next > end && !strchr("-<>]=#", *next) ? next : NULL;
}

/* Steps over a value's opening quotes, which may be escaped, and returns its length within them. */
static size_t unquote(const char **value)
{
	const char *start = *value + strspn(*value, QUOTES "\\"), *end = start;
	bool is_quoted = start > *value && strchr(QUOTES, start[-1]);
	const char closers[] = { (char)(is_quoted ? start[-1] : 0), '\n', 0 };

	if (!is_quoted)
		start = end = *value;
	/* The quote may rather end the text round the command, as in: alias db='mysql -p' */
	if (strchr(WORD_ENDS ",]}.+", *start))
		return 0;
	while (!strchr(is_quoted ? closers : WORD_ENDS, *end) &&
	       (*end != '\\' || !strchr(QUOTES "\r\n", end[1])))
		end += *end == '\\' ? 2 : 1;
	while (!is_quoted && end > start && strchr(",]", end[-1]))
		end--;
	*value = start;
	return is_quoted && strchr("\n", *end) ? 0 : (size_t)(end - start);
}

/* The secret that the option at `at` is given, unless a variable or a command supplies it. */
static const char *option_secret(const struct program *program, const char *at, size_t *len)
{
	AUTO_FREE char *option = xstrndup(at, strcspn(at, WORD_ENDS "="));
	const char *value = find_value(program, at, option);

	if (!value || !(*len = unquote(&value)))
		return NULL;
	AUTO_FREE char *text = xstrndup(value, *len);
	bool is_login = program->spelling == LOGIN && !secret_option(option);
	const char *colon = is_login ? strrchr(text, ':') : NULL;
	const char *secret = colon && colon[1] ? colon + 1 : text;

	if ((is_login && !colon) || strstr(text, "$(") || strchr(text, '`'))
		return NULL;
	return !strchr("$(", *secret) || (secret == text && value[-1] == '\'') ? value : NULL;
}

const char *secret_argument(struct secret_search *search, size_t *len)
{
	AUTO_FREE char *before = xstrdup("");
	const char *secret = NULL;

	for (const char *at; !secret && *(at = search->at);) {
		size_t length = strcspn(at, WORD_ENDS "(!=/\\");

		search->at += length ? length : text_after(at, "\\\n") ? 2 : 1;
		if (strchr(QUOTES, *at) && (!search->quote || search->quote == *at))
			search->quote = (char)(search->quote ? 0 : *at);
		if (*at == '\n' || (!search->quote && strchr(";&|", *at)))
			search->program = 0;
		/* Few lines have an option. */
		if (*at == '\n' && at[1 + strcspn(at + 1, "-\\\n")] == '\n')
			search->at = strchr(at + 1, '\n');
		if (*at == '-') {
			secret = option_secret(&programs[search->program], at, len);
		} else if (length && at[length] == ' ') {
			char *word = xstrndup(at, length);

			note_program(search, before, word);
			mem_replace(&before, word);
		}
	}
	if (secret)
		search->at = secret + *len;
	return secret;
}
