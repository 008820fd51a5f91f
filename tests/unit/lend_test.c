#include "support.h"

#include "monitor/lend/signing.h"
#include "policy/seed/logins.h"
#include "verdict/call.h"
#include "verdict/request_rules.h"

#define ID "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
#define ME "Me <me@a.test> 1700000000 -0130\n"
#define COMMIT "tree " ID "\nauthor Other <o@a.test> 1 +0000\ncommitter " ME

static void only_a_commit_or_a_tag_is_a_payload(void **state)
{
	static const struct {
		const char *text, *summary;
	} cases[] = {
		{ COMMIT "\nSubject\n\nBody\n", "Subject" },
		{ COMMIT "encoding latin1\nmergetag object " ID "\n tagger x\n \n\nMerge\n",
		  "Merge" },
		{ "object " ID "\ntype commit\ntag v1\ntagger " ME "\nText\n", "v1" },
		{ COMMIT "committer " ME "\nTwo committers\n", NULL },
		{ COMMIT "change-id xyz\n\nAmended\n", "Amended" },
		{ COMMIT "change-id xyz\ncommitter " ME "\nTwo committers\n", NULL },
		{ COMMIT " goes on\n\nThe committer\n", NULL },
		{ COMMIT "gpgsig x\n\nSigned already\n", NULL },
		{ COMMIT, NULL },
		{ "object " ID "\ntype commit\ntag v1\n\nNo tagger\n", NULL },
		{ "tree 4b82\nauthor " ME "committer " ME "\n", NULL },
		{ "certificate version 0.1\npusher " ME "\n", NULL },
		{ "", NULL },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		AUTO_PAYLOAD struct payload payload = { 0 };
		struct error err;

		assert_int_equal(payload_parse(&payload, cases[i].text, &err),
				 cases[i].summary ? 0 : -1);
		if (!cases[i].summary)
			continue;
		assert_string_equal(payload.summary, cases[i].summary);
		assert_string_equal(payload.signer, "Me <me@a.test>");
	}
}

static void arguments_are_rebuilt_or_refused(void **state)
{
	const struct strv lines = { (char *[]){ "pr create|new -t|--title=text -d|--draft +--yes",
						"pr view =pull -S|--search=name",
						"pr view -L|--limit=number", NULL },
				    3 };
	static const struct {
		const char *given, *rebuilt, *problem;
	} cases[] = {
		{ "pr|new|-t|--web|-d", "pr create --yes --title=--web --draft", NULL },
		{ "pr|create|-tA|--title=a=b", "pr create --yes --title=A --title=a=b", NULL },
		{ "pr|create|-t|see /usr/bin\n/etc/x",
		  "pr create --yes --title=see /usr/bin\n/etc/x", NULL },
		{ "pr|view|7|-L=3|-Ra/b", "pr view --limit=3 --repo=a/b -- 7", NULL },
		{ "pr|merge", NULL, "not lent" },
		{ "pr", NULL, "not lent" },
		{ "pr|create|-dt|a", NULL, "not lent" },
		{ "pr|create|--tit|a", NULL, "not lent" },
		{ "pr|create|7", NULL, "not lent" },
		{ "pr|view|7|8", NULL, "not lent" },
		{ "pr|view|--|--web", NULL, "cannot be" },
		{ "pr|view|-L|many", NULL, "cannot be" },
		{ "pr|view|-S|a OR b", NULL, "other repositories" },
		{ "pr|create|-t", NULL, "needs a value" },
		{ "pr|create|-t|a\r\n  /merge\r\n", NULL, "reads as a command" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		AUTO_STRV struct strv given = { 0 }, args = { 0 };
		AUTO_CALL struct call call = { 0 };
		struct error err = { 0 };

		strv_split(&given, cases[i].given, "|");
		assert_int_equal(call_parse(&call, &lines, strv_items(&given), &err),
				 cases[i].problem ? -1 : 0);
		if (cases[i].problem) {
			assert_contains(err.text, cases[i].problem);
			continue;
		}
		call_format(&args, &call);
		AUTO_FREE char *rebuilt = strv_join(&args, " ");
		assert_string_equal(rebuilt, cases[i].rebuilt);
	}
}

static void each_tools_login_is_read(void **state)
{
	static const struct {
		const char *format, *text, *more, *url, *authorization;
	} cases[] = {
		{ "npmrc", "//r.test/a/:_authToken = \"t\"\r\n", "", "https://r.test:443/a/",
		  "Bearer t" },
		{ "npmrc", "//r.test/:username=u\n//r.test/:_password=cA==", "",
		  "https://r.test:443/", "Basic dTpw" },
		{ "npmrc", "registry=http://r.test\n_auth=dTpw", "", "http://r.test:80/",
		  "Basic dTpw" },
		{ "npmrc", "# registry=http://r.test/\nproxy=http://r.test\n//r.test/:_authToken=t",
		  "", "https://r.test:443/", "Bearer t" },
		{ "npmrc", "registry=http://r.test/a/\r\n//r.test/a/:_authToken=t", "",
		  "http://r.test:80/a/", "Bearer t" },
		{ "npmrc", ";//r.test/:_authToken=t\n//s.test/:_authToken=${NOT_SET}", "", NULL,
		  NULL },
		{ "yarnrc",
		  "npmScopes:\n  a:\n    npmRegistryServer: \"https://r.test\"\n    npmAuthToken: "
		  "t # c\n",
		  "", "https://r.test:443/", "Bearer t" },
		{ "yarnrc", "npmRegistries:\n  \"//r.test\":\n    npmAuthIdent: u:p\n", "",
		  "https://r.test:443/", "Basic dTpw" },
		{ "python", "index-url = https://u:p@r.test/a/simple/", "", "https://r.test:443/a/",
		  "Basic dTpw" },
		{ "python", "index-url = https://r.test", "machine r.test\nlogin u\npassword p",
		  "https://r.test:443/", "Basic dTpw" },
		{ "python", "index-url = https://r.test",
		  "machine s.test password p default password q", NULL, NULL },
		{ "python",
		  "index-url = https://u:p@r.test/pypi-proxy/simple\nproxy = http://u:p@s.test", "",
		  "https://r.test:443/pypi-proxy/", "Basic dTpw" },
		{ "python", "index-url = https://u@r.test", "machine r.test login u password p",
		  "https://r.test:443/", "Basic dTpw" },
		{ "cargo", "[registries.a]\nindex = \"sparse+https://r.test/\"",
		  "[registries.a]\ntoken = \"t\"", "https://r.test:443/", "t" },
		{ "maven",
		  "<mirror><id>a</id><url>https://r.test</url></mirror><server><id>a</"
		  "id><username>u</username><password>p</password></server>",
		  "", "https://r.test:443/", "Basic dTpw" },
		{ "maven",
		  "<mirror><id>a</id><url>https://r.test</url></mirror><!--<server><id>a</"
		  "id><password>p</password></server>-->",
		  "", NULL, NULL },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		AUTO_REGISTRY_LOGINS struct registry_logins logins = { 0 };
		AUTO_DOCUMENT struct document first = { 0 }, second = { 0 };
		const char *format = cases[i].format;
		const char *name = *format == 'y' ? ".yml" : format;

		document_parse(&first, name, BUF_OF(cases[i].text), IGNORE_ERROR);
		document_parse(&second, name, BUF_OF(cases[i].more), IGNORE_ERROR);
		registry_logins_read(&logins, format, "f", &first, &second);
		assert_int_equal(logins.len > 0, cases[i].url != NULL);
		for (size_t j = 0; j < logins.len; j++) {
			assert_string_equal(logins.items[j].url, cases[i].url);
			assert_string_equal(logins.items[j].authorization, cases[i].authorization);
		}
	}
}

static void only_downloads_get_a_login(void **state)
{
	static const struct {
		const char *method, *path;
		bool is_lent;
	} cases[] = {
		{ "GET", "/npm/left-pad", true },
		{ "HEAD", "/npm/@a/auth/-/auth-1.tgz", true },
		{ "GET", "/files/a-1.whl", true },
		{ "POST", "/npm/-/npm/v1/security/advisories/bulk", true },
		{ "POST", "/npm/-/npm/v1/security/audits", true },
		{ "GET", "/team/app/-/archive/main/app-main.tgz", false },
		{ "PUT", "/npm/left-pad", false },
		{ "POST", "/npm/left-pad", false },
		{ "GET", "/other/left-pad", false },
		{ "GET", "/npm/-/npm/v1/tokens", false },
		{ "GET", "/npm/-/WhoAmI", false },
		{ "GET", "/npm/api/v4/user", false },
		{ "GET", "/api/v4/user;.tgz", false },
	};
	struct request_line line = { .kind = RULE_LOGIN, .path = "https://r.test:443/npm/" };
	const struct request_rules rules = { .lines = &line, .line_count = 1 };
	struct target registry = target_from_text("r.test"),
		      other = target_from_text("r.test:8443");

	(void)state;
	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		const char *method = cases[i].method, *path = cases[i].path;

		assert_ptr_equal(downloads_find_login(&rules, &registry, true, method, path),
				 cases[i].is_lent ? &line : NULL);
		assert_null(downloads_find_login(&rules, &registry, false, method, path));
		assert_null(downloads_find_login(&rules, &other, true, method, path));
	}
}

static void a_login_for_a_whole_forge_opens_its_packages_alone(void **state)
{
	static const struct {
		const char *path;
		bool is_lent;
	} cases[] = {
		{ "/api/v4/projects/1/packages/npm/@a/b/-/@a/b-1.tgz", true },
		{ "/api/v4/projects/1/packages/maven/a/repository/1/repository-1.jar", true },
		{ "/download/@a/api/1.0.0/0123abcd", true },
		{ "/a/b/com/a/api/1/api-1.module", true },
		{ "/team/app/-/archive/main/app-main.tgz", false },
		{ "/team/app/-/raw/main/lib/a.jar", false },
		{ "/team/app/-/jobs/1/artifacts/raw/a.tgz", false },
		{ "/api/v4/projects/1/repository/files/packages/a/index.js/raw", false },
		{ "/api/v1/repos/team/app/raw/packages/a/index.js", false },
	};
	struct request_line line = { .kind = RULE_LOGIN, .path = "https://r.test:443/" };
	const struct request_rules rules = { .lines = &line, .line_count = 1 };
	struct target forge = target_from_text("r.test");

	(void)state;
	for (size_t i = 0; i < ARRAY_LEN(cases); i++)
		assert_ptr_equal(downloads_find_login(&rules, &forge, true, "GET", cases[i].path),
				 cases[i].is_lent ? &line : NULL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_a_commit_or_a_tag_is_a_payload),
		cmocka_unit_test(arguments_are_rebuilt_or_refused),
		cmocka_unit_test(each_tools_login_is_read),
		cmocka_unit_test(only_downloads_get_a_login),
		cmocka_unit_test(a_login_for_a_whole_forge_opens_its_packages_alone),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
