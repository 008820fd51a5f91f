#include "support.h"

#include "base/text.h"
#include "verdict/redact.h"

static const struct redact_options options = { .variables = { (char *[]){ "SET=", NULL }, 1 } };

static const struct {
	const char *name, *text, *redacted;
} cases[] = {
	{ ".npmrc",
	  "registry=https://r.test/\n//r.test/:_authToken=SECRET\n@a:registry=https://a.test/\n",
	  "registry=https://r.test/\n\n@a:registry=https://a.test/\n" },
	{ ".npmrc", "_auth = SECRET\r\n//r.test/:_password=SECRET\r\nfund=false\r\n",
	  "\r\n\r\nfund=false\r\n" },
	{ ".npmrc", "# //r.test/:_authToken=SECRET\n; why\nsave=true", "\n; why\nsave=true" },
	{ ".npmrc", "https-proxy=http://p.test\n@proxy-team:registry=https://proxy.test/\n",
	  "\n@proxy-team:registry=https://proxy.test/\n" },
	{ ".npmrc", "_auth=${SET}\n_authToken=${UNSET}\n_password=${SET}SECRET\n",
	  "_auth=${SET}\n\n\n" },
	{ "pip.conf",
	  "[global]\nindex-url = https://u:SECRET@r.test/\nextra =\n  https://SECRET@s.test/\n",
	  "[global]\nindex-url = https://r.test/\nextra =\n  https://s.test/\n" },
	{ "bunfig.toml", "acme = { token = \"SECRET\", url = \"https://r.test\" }\n",
	  "acme = {  url = \"https://r.test\" }\n" },
	{ "a.toml",
	  "a = { index = \"x\", token = \"SECRET\" }\npassword = \"\"\"\nSECRET\n\"\"\"\n",
	  "a = { index = \"x\" }\n\n" },
	{ "gradle.properties", "signingKey=SECRET\\\nSECRET\nsystemProp.https.proxyHost=p\nb=1\n",
	  "signingKey=\n\nb=1\n" },
	{ "bundle/config",
	  "BUNDLE_GEMS__R__TEST: \"u:SECRET\"\nBUNDLE_MIRROR__ALL: \"https://r.test\"\n",
	  "\nBUNDLE_MIRROR__ALL: \"https://r.test\"\n" },
	{ ".yarnrc.yml", "r:\n  npmAlwaysAuth: true\n  npmAuthToken: SECRET\nb: 1\n", "\nb: 1\n" },
	{ "settings.xml",
	  "\xef\xbb\xbf<s><servers><server><id>a</id></server></servers><proxies>p</proxies "
	  "><a/></s>",
	  "\xef\xbb\xbf<s><a/></s>" },
	{ "settings.xml",
	  "<p><gpg.passphrase>SECRET</gpg.passphrase><url>https://u:SECRET@r.test</url></p>",
	  "<p><url>https://r.test</url></p>" },
	{ "settings.json", "{\"env\": {\"A\": \"b\", \"DB_PASSWORD\": \"SECRET\"}}",
	  "{\"env\": {\"A\": \"b\"}}" },
	{ ".bashrc", "export A=b NPM_TOKEN='SECRET x' C=d\n", "export A=b _withheld_11= C=d\n" },
	{ ".bashrc",
	  "alias a='curl -H \"Authorization: token SECRET\" x'; : \"${A_TOKEN:=SECRET}\"",
	  "alias a='curl -H \"Authorization: token \" x'; : \"${A_TOKEN:=}\"" },
	{ ".bashrc", "alias a='sshpass -p SECRET ssh -p 22 a' b='mysql -p' c='mysql -proot root'",
	  "alias a='sshpass -p withheld ssh -p 22 a' b='mysql -p' c='mysql -pwithheld root'" },
	{ ".vimrc", "let $A_TOKEN = 'SE''CRET' | set nu\n\" let $B_TOKEN = \"SECRET\"\n",
	  "let $A_TOKEN = \"\" | set nu\n\n" },
	{ "a.xml", "<a>b --token SECRET</a>", "<a>b --token withheld</a>" },
	{ "a.lua", "run('b --token '..t..' c')", "run('b --token '..t..' c')" },
	{ ".vimrc", "\" Key mappings\n\" key 0123456789abcdef\n", "\" Key mappings\n\n" },
	{ ".npmrc", "", "" },
};

static int redact(struct buf *out, const char *name, const char *text,
		  const struct redact_options *with)
{
	AUTO_BUF struct buf in = { 0 };

	buf_adds(&in, text);
	return redact_text(out, name, &in, with, NULL, IGNORE_ERROR);
}

static void credentials_and_proxies_go_and_the_rest_stays(void **state)
{
	(void)state;
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		AUTO_BUF struct buf out = { 0 };

		assert_int_equal(redact(&out, cases[i].name, cases[i].text, &options), 0);
		assert_string_equal(buf_str(&out), cases[i].redacted);
	}
}

static void a_readable_source_loses_only_its_proxies(void **state)
{
	const struct redact_options all = { .spared = { (char *[]){ "*", NULL }, 1 } };
	AUTO_BUF struct buf out = { 0 };

	(void)state;
	redact(&out, ".npmrc", "proxy=p\n_auth=a\nurl=http://u:p@r.test\n", &all);
	redact(&out, "settings.xml", "<s><proxies>p</proxies><servers>s</servers></s>", &all);
	assert_string_equal(buf_str(&out),
			    "\n_auth=a\nurl=http://u:p@r.test\n<s><servers>s</servers></s>");
}

static void a_text_that_cannot_be_parsed_is_not_copied(void **state)
{
	AUTO_BUF struct buf out = { 0 };

	(void)state;
	assert_int_equal(redact(&out, "a.json", "{\"password\" \"SECRET", &options), -1);
	assert_int_equal(redact(&out, "a.toml", "password = \"SECRET", &options), -1);
	assert_int_equal(out.len, 0);
}

#define MAX_SPELLINGS 16

/* In a spelling, SECRET must go. KEPT stands in a value that must stay, and % for a number. */
static const struct format {
	const char *name, *open, *between, *close, *spellings[MAX_SPELLINGS];
} formats[] = {
	{ ".npmrc",
	  "",
	  "\n",
	  "\n",
	  { "a%=KEPT", "@s%:registry = \"https://KEPT.test/\" ; why",
	    "//r%.test/:_authToken=SECRET", "; _auth=SECRET", "//r%.test/:_password = \"SECRET\"",
	    "registry=https://u:SECRET@KEPT.test/", "list[]=KEPT" } },
	{ "pip.conf",
	  "[global]\n",
	  "\n",
	  "\n",
	  { "[s%]", "a% = KEPT", "u% =\n  https://u:SECRET@KEPT.test\n  https://KEPT.test",
	    "password: SECRET", "# token = SECRET" } },
	{ "git/config",
	  "[core]\n",
	  "\n",
	  "\n",
	  { "\ta% = KEPT", "[url \"https://u:SECRET@r%.test/\"]\n\tinsteadOf = KEPT",
	    "\textraHeader = \"Authorization: Bearer SECRET\"", "[github]\n\ttoken = SECRET # why",
	    "\tsmtpPass = SEC\\\nSECRET" } },
	{ "a.toml",
	  "",
	  "\n",
	  "\n",
	  { "[t%]", "[[index]]", "a% = 'KEPT'", "t%.token = \"SECRET\"",
	    "password% = '''\nSECRET\n'''", "i% = { token = \"SECRET\", url = \"KEPT\" }",
	    "i% = { url = \"KEPT\", password = \"SECRET\" }",
	    "l% = [\n  \"https://u:SECRET@KEPT.test\", # why\n  \"KEPT\",\n]" } },
	{ "a.json",
	  "{",
	  ",\n",
	  "}\n",
	  { "\"a%\": \"KEPT\"", "\"A%_API_KEY\": \"SECRET\"",
	    "\"o%\": {\"password\": \"SE\\\"SECRET\"}",
	    "\"e%\": {\"GH_TOKEN\": \"SECRET\", \"b\": \"KEPT\", \"secret\": \"SECRET\"}",
	    "\"args%\": [\"KEPT\", \"--token\", \"SECRET\", \"--password=SECRET\"]",
	    "\"h%\": {\"Authorization\": \"Bearer SECRET\"}" } },
	{ "a.yml",
	  "",
	  "\n",
	  "\n",
	  { "a%: KEPT", "s%:\n  npmAuthToken: SECRET\n  url: 'KEPT'",
	    "s%:\n  b:\n    password: \"SECRET\"", "a%_token: >\n  SECRET\n  SECRET",
	    "l%:\n  - https://u:SECRET@KEPT.test\n  - KEPT", "f%: { url: KEPT, token: SECRET }" } },
	{ "a.properties",
	  "",
	  "\n",
	  "\n",
	  { "a%=KEPT", "a% : KEPT", "r%Password=SECRET\\\n  SECRET", "! token SECRET",
	    "a%.apiKey SECRET", "jvmargs%=-DKEPT -Ddb.password=SECRET" } },
	{ "settings.xml",
	  "<settings>",
	  "\n",
	  "</settings>\n",
	  { "<a%>KEPT</a%>", "<servers><server><password>SECRET</password></server></servers>",
	    "<!-- <password>SECRET</password> -->",
	    "<p><gpg.passphrase><![CDATA[SECRET]]></gpg.passphrase></p>",
	    "<add key=\"r%\" value=\"https://u:SECRET@KEPT.test\" />",
	    "<add key=\"ClearTextPassword\" value=\"SECRET\"/>" } },
	{ ".bashrc",
	  "",
	  "\n",
	  "\n",
	  { "A%=KEPT", "export A%_TOKEN=SECRET B=KEPT",
	    "export A%_PASSWORD=\"a\nSECRET\"; C='KEPT'", "if true; then PASSWORD=$'SECRET'; fi",
	    "f%() { local a=KEPT; }", "# export GH_TOKEN=SECRET",
	    "declare -x DB_URL=postgres://u:SECRET@db", "case $a in b) A_KEY=SECRET ;; esac",
	    "alias a%='GH_TOKEN=SECRET gh'", "f%() { docker login -u KEPT -p 'a SECRET' KEPT; }",
	    "curl -u me:SECRET KEPT", "# mysql -pSECRET", "ssh -p KEPT; mkdir -p KEPT; HOTKEY=KEPT",
	    "OPENAIKEY=SECRET MONKEY=KEPT", "[[ $1 == --token ]] && A=KEPT" } },
	{ ".vimrc",
	  "",
	  "\n",
	  "\n",
	  { "let g:a%_api_key = 'SECRET' \" KEPT", "let $A%_TOKEN=\"SECRET\"",
	    "\"let g:token = 'SECRET'", "call setenv('A_TOKEN', 'SECRET')",
	    "let g:a = {'b': 'KEPT',\n \\ 'password': 'SECRET'}",
	    "let g:db = 'postgres://u:SECRET@KEPT'", "nnoremap y \"+yKEPT",
	    "let g:leader_key = '<KEPT>'", "command A !A_TOKEN=SECRET curl -u me:SECRET KEPT",
	    "let s:token = KEPT()", "let pat = '\\<KEPT\\>'", "set nu \" the token was SECRET" } },
	{ "init.lua",
	  "",
	  "\n",
	  "\n",
	  { "vim.env.A%_KEY = \"SECRET\"", "vim.env['A_TOKEN'] = [[SECRET]]", "-- token: SECRET",
	    "set_var('a_token', 'SECRET')", "f(a_token, 'KEPT', 'token', 'KEPT')",
	    "setup { api_key =\n 'SE\\'SECRET', model = 'KEPT' }",
	    "local k = os.getenv(\"A_API_KEY\") or \"SECRET\"",
	    "vim.cmd(\"let $A_TOKEN = 'SECRET'\")",
	    "x = {\n\"folke/which-key.nvim\",\n\"KEPT/a-plugin.nvim\" }",
	    "for i = 1, #keys do KEPT() end", "if token == 'KEPT' then token=KEPT end",
	    "hop { keys = 'asdfghjklqwertyuiopKEPT' }", "--[[ KEPT token\n]]" } },
	{ ".tmux.conf",
	  "",
	  "\n",
	  "\n",
	  { "set-environment -g A%_TOKEN SECRET", "set -g @a-api-key 'SECRET'",
	    "A_TOKEN=\"SECRET\"", "A_TOKEN=SECRET", "setenv A_TOKEN -SECRET",
	    "# setenv A_TOKEN SECRET", "setenv -gu A_TOKEN\nKEPT", "setenv A_TOKEN \\\n SECRET",
	    "bind '\"' KEPT", "set -g mode-keys KEPT", "bind-key -n WheelUpPaneKEPT send-keys KEPT",
	    "set -g status-right '#(curl -u me:SECRET KEPT)'" } },
	{ ".psqlrc",
	  "",
	  "\n",
	  "\n",
	  { "\\set a% \"postgres://me:SECRET@KEPT/app\"", "\\set a% postgres://me:SECRET@KEPT/app",
	    "\\setenv PGPASSWORD SECRET", "\\set a% 'host=KEPT password=SECRET'",
	    "-- don't\n\\x KEPT", "\\set PROMPT1 '%[%033[1m%]KEPT%# '" } },
	{ "config.fish",
	  "",
	  "\n",
	  "\n",
	  { "set -gx A% KEPT", "set -gx A%_TOKEN SECRET", "if true; set -x PASSWORD 'SECRET'; end",
	    "export A%_API_KEY=SECRET" } },
	{ "init.gradle",
	  "",
	  "\n",
	  "\n",
	  { "maven { url 'https://KEPT.test' }",
	    "credentials { username = 'KEPT'\n password = \"SECRET\" }",
	    "maven { url = uri(\"https://u:SECRET@KEPT.test\") }", "// password 'SECRET'" } },
};

static void generate(struct buf *text, const struct format *format, uint64_t *seed)
{
	size_t spellings = 0, count = 1 + random_below(seed, 8);
	bool has_crlf = !random_below(seed, 4);
	AUTO_BUF struct buf plain = { 0 };

	while (format->spellings[spellings])
		spellings++;
	buf_adds(&plain, format->open);
	for (size_t i = 0; i < count; i++) {
		AUTO_FREE char *number = xasprintf("%zu", i);
		AUTO_FREE char *setting =
			text_replace(format->spellings[random_below(seed, spellings)], "%", number);

		buf_addf(&plain, "%s%s", i ? format->between : "", setting);
	}
	buf_adds(&plain, format->close);
	AUTO_FREE char *saved = text_replace(buf_str(&plain), "\n", has_crlf ? "\r\n" : "\n");
	buf_adds(text, saved);
}

static size_t count_kept(const char *text)
{
	size_t count = 0;

	for (; (text = strstr(text, "KEPT")); text++)
		count++;
	return count;
}

static void in_every_format_no_secret_is_left_and_no_other_value_lost(void **state)
{
	uint64_t seed = 1;

	(void)state;
	for (size_t round = 0; round < 500 * ARRAY_LEN(formats); round++) {
		const struct format *format = &formats[round % ARRAY_LEN(formats)];
		AUTO_BUF struct buf text = { 0 }, out = { 0 }, again = { 0 };

		generate(&text, format, &seed);
		if (redact(&out, format->name, buf_str(&text), &options) < 0 ||
		    redact(&again, format->name, buf_str(&out), &options) < 0 ||
		    strstr(buf_str(&out), "SECRET") ||
		    count_kept(buf_str(&out)) != count_kept(buf_str(&text)))
			fail_msg("%s:\n%s\nbecame:\n%s", format->name, buf_str(&text),
				 buf_str(&out));
	}
}

static void damaged_input_is_copied_or_refused(void **state)
{
	uint64_t seed = 1;

	(void)state;
	for (int round = 0; round < 20000; round++) {
		const struct format *format = &formats[random_below(&seed, ARRAY_LEN(formats))];
		AUTO_BUF struct buf text = { 0 }, out = { 0 };

		generate(&text, format, &seed);
		random_mutate(&seed, &text);
		int result = redact_text(&out, format->name, &text, &options, NULL, IGNORE_ERROR);
		assert_true(result == 0 || out.len == 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(credentials_and_proxies_go_and_the_rest_stays),
		cmocka_unit_test(a_readable_source_loses_only_its_proxies),
		cmocka_unit_test(a_text_that_cannot_be_parsed_is_not_copied),
		cmocka_unit_test(in_every_format_no_secret_is_left_and_no_other_value_lost),
		cmocka_unit_test(damaged_input_is_copied_or_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
