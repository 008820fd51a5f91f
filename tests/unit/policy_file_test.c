#include "tables.h"

#include "base/embedded.h"
#include "base/text.h"
#include "policy/config/parse.h"
#include "policy/config/presets.h"

static struct error err;

static char *listed(const struct settings *list)
{
	AUTO_STRV struct strv lines = { 0 };

	SETTINGS_EACH(setting, list, KEY_ANY)
		strv_add(&lines, setting->text);
	return strv_join(&lines, "|");
}

static int parse(struct settings *list, const char *text, enum layer layer)
{
	return parse_policy(list, text, strlen(text), "f", layer, &err);
}

static char *read_back(const char *text)
{
	AUTO_SETTINGS struct settings list = { 0 };

	return parse(&list, text, LAYER_REPO) < 0 ? xstrdup(err.text) : listed(&list);
}

static void files_read_as_people_save_them(void **state)
{
	static const char *const two_hosts[] = {
		"[network]\nallow = a.test, b.test",
		"\xef\xbb\xbf[network]\r\nallow=a.test\r\n\r\nallow=b.test\r\n",
		"[network]\rallow = a.test b.test\r",
		"  [ Network ]  # c\n\tALLOW\t=\tA.test. ; c\n    allow = b.test,  # c",
		"[network]\nallow = \"a.test, b.test\"\nallow =\n",
		"[network]\nallow = 'a.test', \"b.test\" # it's\n",
		"# allow = c.test\n; [x]\n[files]\n[network]\nallow = "
		"a.test\n\xef\xbb\xbf[network]\nallow = b.test",
		"[network]\nallow\xc2\xa0=\xc2\xa0"
		"a.test,\xc2\xa0"
		"b.test\xc2\xa0# c",
		"[network] # caf\xe9\nallow = a.test,b.test",
	};
	static const char *const cases[][2] = {
		{ "", "" },
		{ "[files]\nhide = my file, \"a, b\", 'c #d', e#f, it's, dir/",
		  "hide = my file|hide = a, b|hide = c #d|hide = e#f|hide = it's|hide = dir" },
		{ "[files]\nhide = a,\xc2\xa0"
		  "b, [ab].key",
		  "hide = a|hide = b|hide = [ab].key" },
		{ "[env]\nset = A = \"x ;y, z\" # c\nset = B=a;b=c",
		  "set = A=x ;y, z|set = B=a;b=c" },
		{ "[network]\nremotes = False\npublish = no\nlocal = 080",
		  "remotes = no|publish = none|local = 80" },
	};

	(void)state;
	EACH(text, two_hosts)
		check_made(*text, read_back(*text), "allow = a.test|allow = b.test");
	EACH(row, cases)
		check_made((*row)[0], read_back((*row)[0]), (*row)[1]);
}

static void faults_name_their_line_cause_and_cure(void **state)
{
	static const char *const cases[][3] = {
		{ "allow = a.test", "f:1: 'allow' comes before any section", "[network]" },
		{ "\n[netwrok]", "f:2: unknown section", "'network'" },
		{ "[network] allow = a.test", "f:1:", "stands alone" },
		{ "[network]\r\n\r\nalow = a.test", "f:3: unknown key", "'allow'" },
		{ "[network]\nhide = x", "f:2: unknown key", "[files]" },
		{ "[network]\nallow = a.test,\n  b.test:22", "f:3:", "repeats its key" },
		{ "[network]\nallow: a.test", "key = value", "allow = " },
		{ "[network]\nallow = https://a.test/x", "is a URL", "a.test" },
		{ "[network]\nallow = a.test#c", "not a valid host", "example.com" },
		{ "[network]\n<<<<<<< HEAD", "conflict", "resolve" },
		{ "[network]\nremotes = mabye", "cannot be", "yes, no" },
		{ "[network]\nremotes =", "no value", "remove the line" },
		{ "[network]\nlocal = 70000", "not a port", "65535" },
		{ "[files]\nhide = \"a", "stray quote", "one, two" },
		{ "[files]\nhide = [\"a\", \"b\"]", "bracket", "one, two" },
		{ "[files]\nhide = ['a']", "bracket", "one, two" },
		{ "[files]\nhide = [a, b]", "bracket", "one, two" },
		{ "[files]\nhide = \xe2\x80\x9c"
		  "a\xe2\x80\x9d",
		  "typographic", "plain" },
		{ "[files]\nhide = a,\xe2\x80\x9c"
		  "b\xe2\x80\x9d",
		  "typographic", "plain" },
		{ "[files]\nhide = .env // secrets", "//", "#" },
		{ "[files]\nhide = a\\b", "backslash", "/" },
		{ "[files]\nhide = $HOME/a", "variable", "~" },
		{ "[files]\nhide = caf\xe9", "not UTF-8", "UTF-8" },
		{ "[files]\nhide = a\033", "control character", "UTF-8" },
		{ "[files]\nwrite = a/*", "is a pattern", "directory" },
		{ "[files]\nread = ~/.ssh", "for the user to set", "config.ini" },
		{ "[credentials]\nT = a.test", "for the user to set", "config.ini" },
		{ "[git]\nremote = https://a.test/r", "cannot be set", "git remote add" },
		{ "[git]\npush = a..b", "not a pattern", "agent/*" },
		{ "[preset]\nkind = agent", "cannot be set", "presets/" },
		{ "[inspect]\nroute = a.test/x", "not a route", "POST" },
		{ "[launchdarkly]\nclient_id = sdk-123", "secret", "rotate" },
		{ "[launchdarkly]\nurl = http://a.test", "not encrypted", "https" },
	};

	(void)state;
	EACH(row, cases) {
		AUTO_SETTINGS struct settings list = { 0 };

		check_number((*row)[0], parse(&list, (*row)[0], LAYER_REPO), -1);
		assert_contains(err.text, (*row)[1]);
		assert_contains(err.hint, (*row)[2]);
	}
	AUTO_SETTINGS struct settings list = { 0 };
	assert_int_equal(parse_policy(&list, "\xff\xfe[\0n\0", 6, "f", LAYER_REPO, &err), -1);
	assert_contains(err.text, "UTF-16");
}

static void long_lines_are_neither_cut_nor_split(void **state)
{
	static const char *const pieces[] = { "a", " b",       "|",  "x;",  "=", ":",
					      "[", "\xc3\xa9", "x#", "  c", NULL };
	uint64_t seed = 8;

	(void)state;
	for (int i = 0; i < 400; i++) {
		AUTO_FREE char *value = random_text(&seed, pieces, 400);
		AUTO_FREE char *line = xasprintf("set = A=x%s", value);
		AUTO_FREE char *text = xasprintf("[env]\n#%*sset = B=1\n%s\n", i, "", line);

		check_made(text, read_back(text), line);
	}
}

static char *as_file(const struct settings *list)
{
	struct buf text = { 0 };

	SETTINGS_EACH(setting, list, KEY_ANY)
		buf_addf(&text, "[%s]\n%s\n", keys[setting->key].section, setting->text);
	return buf_detach(&text);
}

static const char sample[] =
	"[network]\nallow = *.a.test:22, [::1]:80\ndeny = 192.0.2.0/24\nlocal = 1\nregistries = "
	"npm\n"
	"[files]\nhide = **/*.key, ~/x\nhome = hidden\n[env]\nset = A=b c\npass = A_*\n"
	"[git]\npush = :agent/*\nfetch = git@a.test:r.git\n[inspect]\nroute = GET a.test/x*\n"
	"[credentials]\nT = a.test\n[launchdarkly]\nurl = https://a.test/\nrequired = on\n";

static void a_printed_policy_reads_back_the_same(void **state)
{
	AUTO_SETTINGS struct settings first = { 0 };
	AUTO_SETTINGS struct settings second = { 0 };

	(void)state;
	assert_int_equal(parse(&first, sample, LAYER_USER), 0);
	AUTO_FREE char *printed = as_file(&first);
	assert_int_equal(parse(&second, printed, LAYER_USER), 0);
	check_made(printed, as_file(&second), printed);
}

/* An approval stores values, and checks them again when it is read. */
static void damaged_files_fail_with_a_line_or_give_stable_values(void **state)
{
	uint64_t seed = 9;

	(void)state;
	for (int i = 0; i < 10000; i++) {
		AUTO_BUF struct buf text = { 0 };
		AUTO_POLICY struct policy *policy = xcalloc(1, sizeof(*policy));

		buf_adds(&text, sample);
		random_mutate(&seed, &text);
		if (parse_policy(&policy->settings, text.data, text.len, "f", LAYER_USER, &err) <
		    0) {
			check_number(err.text, text_after(err.text, "f:") != NULL, true);
			continue;
		}
		SETTINGS_EACH(setting, &policy->settings, KEY_ANY)
			check_made(setting->value,
				   keys_check_value(setting->key, setting->value, &err),
				   setting->value);
		check_number(text.data, policy_index(policy, &err), 0);
	}
}

static void values_are_split_into_parts_that_outlive_the_original(void **state)
{
	/* The expected parts are variable, text, method, host, path, destination and words. */
	static const struct {
		enum key_id key;
		const char *value, *parts;
	} cases[] = {
		{ KEY_SET, "A = 'b=c d'", "A|b=c d|||||" },
		{ KEY_CREDENTIAL, "TOKEN=API.a.test:8443", "TOKEN|||api.a.test:8443|||" },
		{ KEY_ROUTE, "post  a.test/v1/%41*", "||POST|a.test|/v1/%41*||" },
		{ KEY_PROVIDER, "KEY a.test, b.test", "KEY||||||a.test b.test" },
		{ KEY_MOVED, "~/.a\tDIR/a", "DIR|/a|||~/.a||" },
		{ KEY_MOVED, "~/.a LIST:", "LIST||||~/.a||" },
		{ KEY_CARRY_JSON, "~/.a ${STATE}/a b c/d", "||||~/.a|${STATE}/a|b c/d" },
		{ KEY_URL_COMMAND, "npm config get", "||||npm||config get" },
		{ KEY_SANDBOX_RULE, "a/b deny", "||||a/b||deny" },
	};

	(void)state;
	EACH(row, cases) {
		AUTO_SETTINGS struct settings list = { 0 };
		struct buf shown = { 0 };

		assert_int_equal(settings_add(&list, row->key, row->value, "f", LAYER_PRESET, &err),
				 0);
		const struct value_parts *parts = settings_copy(&list, list.items)->parts;
		settings_remove(&list, 0);
		const char *texts[] = { parts->variable, parts->text, parts->method,
					parts->host,	 parts->path, parts->destination };
		AUTO_FREE char *words = strv_join(&parts->words, " ");
		EACH(text, texts)
			buf_addf(&shown, "%s|", *text ? *text : "");
		buf_adds(&shown, words);
		check_made(row->value, buf_detach(&shown), row->parts);
		check_number(row->value, parts->is_list, text_ends(row->value, ":"));
	}
}

static bool may_be_proposed(int id)
{
	return keys[id].scope == SCOPE_REPO || keys[id].scope == SCOPE_INTERNAL;
}

static void every_key_is_found_and_restricts_as_it_says(void **state)
{
	(void)state;
	for (int id = 0; id < KEY_COUNT; id++) {
		assert_non_null(keys[id].name);
		assert_int_equal(keys_find(keys[id].section, keys[id].name, &err), id);
		/* An approval's lines are told apart without their sections. */
		for (int other = 0; other < id; other++)
			if (may_be_proposed(id) && may_be_proposed(other))
				assert_string_not_equal(keys[id].name, keys[other].name);
		if (!keys[id].restricting)
			continue;
		check_made(keys[id].name, keys_check_value(id, keys[id].restricting, &err),
			   keys[id].restricting);
		assert_int_equal(keys_trust(id, keys[id].restricting), TRUST_RESTRICTION);
	}
}

static void the_presets_and_every_example_of_the_starter_load(void **state)
{
	static struct presets presets;
	AUTO_STRV struct strv lines = { 0 };
	AUTO_BUF struct buf text = { 0 };
	AUTO_SETTINGS struct settings list = { 0 };

	(void)state;
	assert_int_equal(presets_load(&presets, "/nonexistent", true, &err), 0);
	assert_non_null(presets_for_command(&presets, "/usr/bin/claude"));
	check_made("starter", read_back(embedded_text("templates/starter.ini")), "");
	strv_split(&lines, embedded_text("templates/starter.ini"), "\n");
	STRV_EACH(line, &lines)
		buf_addf(&text, "%s\n", line + (strstr(line, " = ") ? strlen("# ") : 0));
	assert_int_equal(parse(&list, buf_str(&text), LAYER_REPO), 0);
	assert_non_null(settings_last(&list, KEY_LD_CLIENT_ID));
}

static struct policy *after_edit(const char *file, const char *approved)
{
	struct policy *policy = xcalloc(1, sizeof(*policy));
	AUTO_SETTINGS struct settings approval = { 0 };

	assert_int_equal(parse(&policy->proposal, file, LAYER_REPO), 0);
	assert_int_equal(parse(&approval, approved, LAYER_APPROVAL), 0);
	trust_weigh(&policy->settings, &policy->waiting, &policy->proposal, &approval);
	return policy;
}

/* What holds, then what waits to be added, then what waits to be removed. */
static char *weighed(const char *section, const char *file, const char *approved)
{
	AUTO_FREE char *file_text = xasprintf("[%s]\n%s", section, file);
	AUTO_FREE char *approved_text = xasprintf("[%s]\n%s", section, approved);
	AUTO_POLICY struct policy *policy = after_edit(file_text, approved_text);
	AUTO_FREE char *holds = listed(&policy->settings);
	AUTO_FREE char *added = listed(&policy->waiting.added);
	AUTO_FREE char *removed = listed(&policy->waiting.removed);
	return xasprintf("%s +%s -%s", holds, added, removed);
}

static void trust_weighs_each_kind_of_line(void **state)
{
	static const char *const cases[][4] = {
		{ "network", "allow = a b", "allow = b c", "allow = b +allow = a -" },
		{ "network", "deny = a", "deny = b", "deny = a|deny = b + -deny = b" },
		{ "network", "remotes = yes\nregistries = auto", "", " + -" },
		{ "network", "remotes = yes", "remotes = no",
		  "remotes = no +remotes = yes -remotes = no" },
		{ "network", "publish = none", "", "publish = none + -" },
		{ "files", "home = hidden\nhome = readable", "home = readable",
		  "home = readable|home = hidden + -" },
		{ "git", "push = *", "push = a/*", "push = a/* +push = * -push = a/*" },
		{ "inspect", "", "download = a", "download = a + -download = a" },
		{ "launchdarkly", "flag = b", "flag = a", "flag = a +flag = b -flag = a" },
		{ "launchdarkly", "flag = b\nflag = a", "flag = a\nflag = b",
		  "flag = b +flag = a -flag = b" },
		{ "launchdarkly", "flag = b", "flag = a\nflag = b", "flag = b + -" },
	};

	(void)state;
	EACH(row, cases)
		check_made((*row)[1], weighed((*row)[0], (*row)[1], (*row)[2]), (*row)[3]);
}

static void no_edit_of_the_file_loosens_what_was_approved(void **state)
{
	static const char *const lines[] = {
		"[network]\nallow = a\n",
		"[network]\nallow = b\n",
		"[network]\ndeny = a\n",
		"[network]\nremotes = no\n",
		"[network]\nremotes = yes\n",
		"[git]\npush = a\n",
		"[git]\npush = none\n",
		"[launchdarkly]\nrequired = yes\n",
		"[launchdarkly]\nrequired = no\n",
		NULL,
	};
	uint64_t seed = 10;

	(void)state;
	for (int i = 0; i < 3000; i++) {
		AUTO_FREE char *approved = random_text(&seed, lines, 5);
		AUTO_FREE char *edited = random_text(&seed, lines, 5);
		AUTO_POLICY struct policy *before = after_edit(approved, approved);
		AUTO_POLICY struct policy *after = after_edit(edited, approved);

		check_number(approved, policy_is_waiting(before), false);
		SETTINGS_EACH(line, &after->settings, KEY_ANY)
			if (keys_trust(line->key, line->value) != TRUST_RESTRICTION)
				assert_non_null(
					settings_find(&before->proposal, line->key, line->value));
		SETTINGS_EACH(line, &before->settings, KEY_ANY)
			if (keys_trust(line->key, line->value) != TRUST_GRANT)
				assert_non_null(
					settings_find(&after->settings, line->key, line->value));
		check_made(edited, xstrdup(settings_value(&after->settings, KEY_LD_REQUIRED)),
			   settings_value(&before->settings, KEY_LD_REQUIRED));
		if (settings_is(&before->settings, KEY_REMOTES, "no"))
			assert_true(settings_is(&after->settings, KEY_REMOTES, "no"));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(files_read_as_people_save_them),
		cmocka_unit_test(faults_name_their_line_cause_and_cure),
		cmocka_unit_test(long_lines_are_neither_cut_nor_split),
		cmocka_unit_test(a_printed_policy_reads_back_the_same),
		cmocka_unit_test(damaged_files_fail_with_a_line_or_give_stable_values),
		cmocka_unit_test(values_are_split_into_parts_that_outlive_the_original),
		cmocka_unit_test(every_key_is_found_and_restricts_as_it_says),
		cmocka_unit_test(the_presets_and_every_example_of_the_starter_load),
		cmocka_unit_test(trust_weighs_each_kind_of_line),
		cmocka_unit_test(no_edit_of_the_file_loosens_what_was_approved),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
