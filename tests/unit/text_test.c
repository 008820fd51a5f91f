#include "tables.h"

#include "base/text.h"
#include "base/url.h"
#include "verdict/secret.h"

static void numbers_are_plain_digits_within_a_limit(void **state)
{
	static const struct {
		const char *text;
		long long value;
	} cases[] = {
		{ "0", 0 },
		{ "080", 80 },
		{ "65535", 65535 },
		{ "65536", -1 },
		{ "", -1 },
		{ "-1", -1 },
		{ "+1", -1 },
		{ " 1", -1 },
		{ "1 ", -1 },
		{ "0x10", -1 },
		{ "18446744073709551696", -1 },
	};

	(void)state;
	EACH(row, cases)
		check_number(row->text, text_number(row->text, 65535), row->value);
}

static void escaping_leaves_only_what_prints(void **state)
{
	static const char *const cases[][2] = {
		{ "caf\xc3\xa9 \xf0\x9f\x93\xa6", "caf\xc3\xa9 \xf0\x9f\x93\xa6" },
		{ "a\033[2J\r\n\x7f", "a\\x1b[2J\\x0d\\x0a\\x7f" },
		{ "\xc2\x9b", "\\xc2\\x9b" },	       /* CSI */
		{ "\xe2\x80\xa8", "\\xe2\\x80\\xa8" }, /* line separator */
		{ "\xc0\xaf", "\\xc0\\xaf" },	       /* overlong */
		{ "\xed\xa0\x80", "\\xed\\xa0\\x80" }, /* surrogate */
		{ "\xf4\x90\x80\x80", "\\xf4\\x90\\x80\\x80" },
		{ "\xe2\x82", "\\xe2\\x82" },
	};

	(void)state;
	EACH(row, cases)
		check_made((*row)[1], text_escape((*row)[0]), (*row)[1]);
}

static void any_bytes_survive_encoding_and_escape_to_stable_utf8(void **state)
{
	uint64_t seed = 1;

	(void)state;
	for (int i = 0; i < 3000; i++) {
		AUTO_BUF struct buf text = { 0 };

		buf_adds(&text, "na\xc3\xafve %41 \xe2\x82\xac");
		random_mutate(&seed, &text);
		AUTO_FREE char *escaped = text_escape(text.data);
		AUTO_FREE char *encoded = text_percent_encode(text.data);
		assert_true(text_is_utf8(escaped));
		assert_null(strpbrk(escaped, "\033\r\n\a"));
		check_made(escaped, text_escape(escaped), escaped);
		check_made(encoded, text_percent_decode(encoded), text.data);
	}
}

static void filling_takes_no_value_for_a_name(void **state)
{
	AUTO_FREE char *filled = text_fill("@A@@B@ @C@ @A@", "@A@", "@B@", "@B@", "", NULL);

	(void)state;
	assert_string_equal(filled, "@B@ @C@ @B@");
}

static void small_conversions_give_known_answers(void **state)
{
	static const struct {
		char *(*convert)(const char *);
		const char *text, *expected;
	} cases[] = {
		{ text_shell_word, "a/b-c:1", "a/b-c:1" },
		{ text_shell_word, "", "''" },
		{ text_shell_word, "*.test", "'*.test'" },
		{ text_shell_word, "~", "'~'" },
		{ text_shell_word, "-a\n%'\xff", "\"$(printf '\\055a\\012\\045\\047\\377')\"" },
		{ text_shell_word, "a\n", "\"$(printf 'a')\"$'\\n'" },
		{ text_shell_word, "it's $(x)", "'it'\\''s $(x)'" },
		{ text_percent_decode, "%2e%2E%zz%00%4", "..%zz%00%4" },
		{ text_digest, "abc", "ba7816bf8f01cfea414140de5dae2223" },
	};

	(void)state;
	EACH(row, cases)
		check_made(row->text, row->convert(row->text), row->expected);
	check_made("base64", text_base64("a\0b\xff", 4), "YQBi/w==");
	check_made("basic", url_basic_auth("u", NULL), "Basic dTo=");
	check_made("replace", text_replace("aaa", "aa", "a"), "aa");
}

static void slips_resemble_and_other_words_do_not(void **state)
{
	(void)state;
	assert_true(text_resembles("alow", "allow"));
	assert_true(text_resembles("dney", "deny"));
	assert_true(text_resembles("Netwrok", "network"));
	assert_false(text_resembles("home", "hide"));
	assert_false(text_resembles("", "allow"));
	assert_true(text_among("YES", "yes no"));
	assert_false(text_among("ye", "yes no"));
	assert_false(text_among("yes no", "yes no"));
}

static void lists_split_and_environments_keep_one_value(void **state)
{
	AUTO_STRV struct strv list = { 0 };

	(void)state;
	strv_split(&list, " A=1 ,, AB=2,A=3 ,", ",");
	check_made("split", strv_join(&list, "|"), "A=1|AB=2|A=3");
	env_set(&list, "A", "4");
	check_made("set", strv_join(&list, "|"), "AB=2|A=4");
	env_set(&list, "AB", NULL);
	assert_null(env_get(&list, "AB"));
	assert_string_equal(env_get(&list, "A"), "4");
}

static char *url_parts(const char *text)
{
	AUTO_URL struct url url = { 0 };

	if (!url_parse(&url, text))
		return NULL;
	return xasprintf("%s|%s|%s|%s|%d|%s", url.scheme, url.user ? url.user : "-",
			 url.password ? url.password : "-", url.host, url.port, url.path);
}

static void urls_come_apart(void **state)
{
	static const char *const cases[][2] = {
		{ "HTTPS://a.test", "https|-|-|a.test|443|" },
		{ "http://a.test:/x", "http|-|-|a.test|80|/x" },
		{ "http://u%40x:p:w@d@a.test:81/x@y?z", "http|u@x|p:w@d|a.test|81|/x@y?z" },
		{ "https://a.test#@b.test", "https|-|-|a.test|443|#@b.test" },
		{ "ssh://git@[2001:db8::1]:2222/r", "ssh|git|-|2001:db8::1|2222|/r" },
		{ "odd://a.test", "odd|-|-|a.test|0|" },
		{ "a.test", NULL },
		{ "://a.test", NULL },
		{ "https:///x", NULL },
		{ "https://a.test:0", NULL },
		{ "https://a.test:65536", NULL },
		{ "https://[a.test]", NULL },
		{ "https://[::1", NULL },
		{ "https://[::1]x", NULL },
	};

	(void)state;
	EACH(row, cases)
		check_made((*row)[0], url_parts((*row)[0]), (*row)[1]);
}

static void redaction_removes_passwords_and_tokens(void **state)
{
	static const char *const cases[][2] = {
		{ "https://u:p@a.test/x and ssh://git@b.test/y",
		  "https://a.test/x and ssh://git@b.test/y" },
		{ "https://name@a.test/a:b@c", "https://name@a.test/a:b@c" },
		{ "https://u:it's@a.test", "https://a.test" },
		{ "'https://a.test:1' b@c", "'https://a.test:1' b@c" },
		{ "https://0123456789012345678901234567890123456789@a.test", "https://a.test" },
		{ "https://glpat-01234567890123456789@a.test", "https://a.test" },
		{ "https://0123456789abcdef@a.test", "https://a.test" },
		{ "https://0123456789abcde@a.test", "https://0123456789abcde@a.test" },
		{ "https://first_name%40company.test@a.test",
		  "https://first_name%40company.test@a.test" },
		{ "https://a-host-with-a-long-name/", "https://a-host-with-a-long-name/" },
		{ "ssh://0123456789abcdef@a.test", "ssh://0123456789abcdef@a.test" },
		{ "HTTPS://0123456789012345678901234567890123456789@a.test", "HTTPS://a.test" },
	};

	(void)state;
	EACH(row, cases)
		check_made((*row)[0], url_redact((*row)[0]), (*row)[1]);
}

static void a_repository_path_loses_its_slashes_and_one_suffix(void **state)
{
	static const char *const cases[][2] = {
		{ "/a/b.git//", "/a/b" },
		{ "a.git.git", "a.git" },
		{ "a.git/b", "a.git/b" },
		{ "/", "" },
	};

	(void)state;
	EACH(row, cases)
		check_made((*row)[0], url_trim_repo_path(xstrdup((*row)[0])), (*row)[1]);
}

static void redaction_leaves_no_password_and_the_same_host(void **state)
{
	static const char *const pieces[] = { "a", ":", "@", "%41", "'", "!", "1", "/", "=", NULL };
	uint64_t seed = 2;

	(void)state;
	for (int i = 0; i < 5000; i++) {
		AUTO_FREE char *rest = random_text(&seed, pieces, 9);
		AUTO_FREE char *text = xasprintf("https://%s", rest);
		AUTO_FREE char *redacted = url_redact(text);
		AUTO_URL struct url before = { 0 };
		AUTO_URL struct url after = { 0 };

		if (!url_parse(&before, text))
			continue;
		assert_true(url_parse(&after, redacted));
		check_made(text, xstrdup(after.password), NULL);
		check_made(text, xstrdup(after.host), before.host);
	}
}

static void secret_names_are_told_from_settings(void **state)
{
	AUTO_STRV struct strv secret = { 0 };
	AUTO_STRV struct strv plain = { 0 };

	(void)state;
	strv_split(&secret,
		   "GITHUB_TOKEN AWS_SECRET_ACCESS_KEY PGPASSWORD MYSQL_PWD SENTRY_DSN "
		   "npm_config__auth npm_config_//a.test/:_authToken GH_PAT SSHPASS DB_PW "
		   "STRIPE_KEY_LIVE_MODE PUBLIC_DB_PASSWORD NEXT_PUBLIC_CLIENT_SECRET WEBHOOK_URL "
		   "VAULT_SECRET_ID PUBLIC_API_KEY AUTH_SECRET OPENAIKEY SSHKEY",
		   " ");
	strv_split(&plain,
		   "MAX_TOKENS PATH PWD OLDPWD KEYBOARD GIT_AUTHOR_NAME GIT_CONFIG_KEY_0 "
		   "AUTH_MODE PASSWORD_MIN_LENGTH NEXT_PUBLIC_API_KEY JWT_EXPIRES_IN AUTH_URL "
		   "STRIPE_PUBLISHABLE_KEY VAPID_PUBLIC_KEY PROXY_BYPASS SESSION_COOKIE_NAME "
		   "MONKEY HOTKEY LESSKEY KEYTIMEOUT",
		   " ");
	STRV_EACH(name, &secret)
		check_number(name, secret_name(name), true);
	STRV_EACH(name, &plain)
		check_number(name, secret_name(name), false);
}

static void a_secret_is_found_among_a_values_fields(void **state)
{
	static const char *const cases[][2] = {
		{ "AccountName=a;AccountKey=/k3y==;EndpointSuffix=x", "/k3y==" },
		{ "Server=db;User Id=me;Password='pw';", "pw" },
		{ "Server=db; Pwd={p1}", "{p1}" },
		{ "jdbc:postgresql://db/x?user=me&password=pw", "pw" },
		{ "https://a.test/b?sv=1&sig=0123456789abcdef", "0123456789abcdef" },
		{ "a=b,Authorization=Bearer t0k", "t0k" },
		{ "-H 'X-Api-Key: k3y'", "k3y" },
		{ "{\"db\": {\"password\": \"pw\"}}", "pw" },
		{ "-Xmx1g -Ddb.password=pw", "pw" },
		{ "-Djava.security.auth.login.config=/etc/jaas -Dx.password= -Dy=1", NULL },
		{ "-Djavax.net.ssl.trustStorePassword=changeit", NULL },
		{ "di=01;34:*.key=00;35:*passwd=01", NULL },
		{ "() { local token=$1 key=enter PWD=/tmp; }", NULL },
		{ "fix token: refresh it", NULL },
		{ "'credential.helper=store' 'a.password'", NULL },
		{ "{\"credentials\": {\"user\": \"me\"}, \"auth_mode\": \"sso\"}", NULL },
		{ "token=", NULL },
		{ "Authorization=Token t0k", "t0k" },
		{ "-H 'Authorization: DeepL-Auth-Key t0k' a.test", "t0k" },
		{ "-H 'Authorization: Token token=\"t0k\"'", "t0k" },
		{ "-H 'Authorization: raw' a.test", "raw" },
		{ "-H \"Authorization: token $(gh auth token)\"", NULL },
		{ "-H 'X-Vault-Token: t0k'", "t0k" },
		{ "-H 'X-Request-Id: 1'", NULL },
		{ "-H 'Cookie: a=b; id=t0k'", "a=b; id=t0k" },
		{ "x${A_TOKEN:=t0k}", "t0k" },
		{ "${A_TOKEN-'t 0k'}", "t 0k" },
		{ "${A_TOKEN:-$B} ${A_TOKEN:?unset} ${A_TOKEN:+set} ${EDITOR:-vi}", NULL },
		{ "${PASSWORD_STORE_DIR:-~/.pw} ${PWD:-.}", NULL },
		{ "let $A_TOKEN = 't0k'", "t0k" },
		{ "test token = other", NULL },
		{ "curl -H 'A: b; c' -su me:pw a.test", "me:pw" },
		{ "/usr/bin/curl \\\n --user='t0k:' a.test", "t0k:" },
		{ "curl -u me a.test; curl -u \"me:$PW\" a.test | docker run -u 1:1 x", NULL },
		{ "mysql -u root -p'p w' db", "p w" },
		{ "mysql -P3306 -p db; mkdir -pv x", NULL },
		{ "sshpass -p pw ssh -p 22 box", "pw" },
		{ "sshpass -f file ssh -p 22 box", NULL },
		{ "docker login -u me -p \\\"pw\\\" a.test", "pw" },
		{ "docker run -p 80:80 x", NULL },
		{ "tool --password pw", "pw" },
		{ "tool --password-stdin x --no-password db --token \"$(cat f)\" --password -v",
		  NULL },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_LEN(cases); i++)
		check_made(cases[i][0], secret_assigned(cases[i][0]), cases[i][1]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(numbers_are_plain_digits_within_a_limit),
		cmocka_unit_test(escaping_leaves_only_what_prints),
		cmocka_unit_test(any_bytes_survive_encoding_and_escape_to_stable_utf8),
		cmocka_unit_test(filling_takes_no_value_for_a_name),
		cmocka_unit_test(small_conversions_give_known_answers),
		cmocka_unit_test(slips_resemble_and_other_words_do_not),
		cmocka_unit_test(lists_split_and_environments_keep_one_value),
		cmocka_unit_test(urls_come_apart),
		cmocka_unit_test(redaction_removes_passwords_and_tokens),
		cmocka_unit_test(a_repository_path_loses_its_slashes_and_one_suffix),
		cmocka_unit_test(redaction_leaves_no_password_and_the_same_host),
		cmocka_unit_test(secret_names_are_told_from_settings),
		cmocka_unit_test(a_secret_is_found_among_a_values_fields),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
