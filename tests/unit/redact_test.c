#include "support.h"

#include "agent/redact.h"

static const struct strv variables = { (char *[]){ "SET=", NULL }, 1 };

static const struct {
	const char *text, *redacted;
} cases[] = {
	{ "registry=https://r.test/\n//r.test/:_authToken=SECRET\n@a:registry=https://a.test/\n",
	  "registry=https://r.test/\n@a:registry=https://a.test/\n" },
	{ "_auth = SECRET\r\n//r.test/:_password=SECRET\r\nfund=false\r\n", "fund=false\r\n" },
	{ "# //r.test/:_authToken=SECRET\n; token SECRET\nsave=true", "save=true" },
	{ "https-proxy=http://p.test\nnoproxy=a\n@proxy-team:registry=https://proxy.test/\n",
	  "@proxy-team:registry=https://proxy.test/\n" },
	{ "[global]\nindex-url = https://u:SECRET@r.test/\nextra =\n  https://u:SECRET@s.test/\n",
	  "[global]\nindex-url = https://r.test/\nextra =\n  https://s.test/\n" },
	{ "GOPROXY=https://r.test,direct\nGONOPROXY=a\n",
	  "GOPROXY=https://r.test,direct\nGONOPROXY=a\n" },
	{ "a = { index = \"x\", token = \"SECRET\" }\nb = 1\n", "b = 1\n" },
	{ "credential-providers = [\n\"SECRET\",\n]\nb = 1\n", "b = 1\n" },
	{ "key = \"\"\"\nSECRET\n\"\"\"\nb = 1\n", "b = 1\n" },
	{ "signingKey=SECRET\\\nSECRET\nsystemProp.https.proxyHost=p\nb=1\n", "b=1\n" },
	{ "BUNDLE_GEMS__R__TEST: \"u:SECRET\"\nBUNDLE_MIRROR__ALL: \"https://r.test\"\n",
	  "BUNDLE_MIRROR__ALL: \"https://r.test\"\n" },
	{ "r:\n  npmAlwaysAuth: true\n  npmAuthToken: SECRET\nb: 1\n", "b: 1\n" },
	{ "scope:\n  npmAuthIdent:\n    SECRET\n  b: 1\n", "scope:\n  b: 1\n" },
	{ "<s><servers><server><id>SECRET</id></server></servers><a/></s>", "<s><a/></s>" },
	{ "\xef\xbb\xbf<s><servers/><!-- SECRET --><proxies>p</proxies ></s>",
	  "\xef\xbb\xbf<s></s>" },
	{ "<p><gpg.passphrase>SECRET</gpg.passphrase><url>https://u:SECRET@r.test</url></p>",
	  "<p><url>https://r.test</url></p>" },
	{ "<c><packageSourceCredentials><add value=\"SECRET\"/></packageSourceCredentials></c>",
	  "<c></c>" },
	{ "<s><password>SECRET", "<s>" },
	{ "//r.test/:_authToken=${SET}\r\n_auth = \"${SET?}\"\ntoken = \"$SET\"\n",
	  "//r.test/:_authToken=${SET}\r\n_auth = \"${SET?}\"\ntoken = \"$SET\"\n" },
	{ "npmAuthToken: '${SET:-}'\nnpmAuthIdent: ${SET:-SECRET}\n",
	  "npmAuthToken: '${SET:-}'\n" },
	{ "_authToken=${UNSET}\n_auth=$SECRET\n_password=$\n_auth=${SET\n_auth=${}\n", "" },
	{ "_auth=${SET}SECRET\n_auth=SECRET${SET}\n_auth=${SET} # SECRET\nproxy=${SET}\n", "" },
	{ "a = { password = \"SECRET\", token = \"${SET}\" }\n", "" },
	{ "a:\n  b:\n\n    token: SECRET\n    key: SECRET\n  # c\nd:\n  e:\n    token: SECRET\n\n  "
	  "f: 1\n",
	  "d:\n\n  f: 1\n" },
	{ "a:\ntoken: SECRET\nb:\n  token: SECRET", "a:\n" },
	{ "", "" },
};

static void credentials_and_proxies_go_and_the_rest_stays(void **state)
{
	(void)state;
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		AUTO_BUF struct buf out = { 0 };

		redact_config(&out, cases[i].text, false, &variables);
		assert_string_equal(buf_str(&out), cases[i].redacted);
	}
}

static void a_readable_source_loses_only_its_proxies(void **state)
{
	AUTO_BUF struct buf out = { 0 };

	(void)state;
	redact_config(&out, "proxy=p\n_auth=a\nurl=http://u:p@r.test\n", true, &variables);
	redact_config(&out, "<s><proxies>p</proxies><servers>s</servers></s>", true, &variables);
	assert_string_equal(buf_str(&out),
			    "_auth=a\nurl=http://u:p@r.test\n<s><servers>s</servers></s>");
}

static void damaged_input_only_ever_shrinks(void **state)
{
	uint64_t seed = 1;

	(void)state;
	for (int round = 0; round < 20000; round++) {
		AUTO_BUF struct buf text = { 0 };
		AUTO_BUF struct buf out = { 0 };

		buf_adds(&text, cases[random_below(&seed, ARRAY_LEN(cases))].text);
		random_mutate(&seed, &text);
		redact_config(&out, buf_str(&text), round % 2, &variables);
		assert_true(out.len <= text.len);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(credentials_and_proxies_go_and_the_rest_stays),
		cmocka_unit_test(a_readable_source_loses_only_its_proxies),
		cmocka_unit_test(damaged_input_only_ever_shrinks),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
