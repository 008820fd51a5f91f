#include "tables.h"

#include <stdio.h>
#include <unistd.h>

#include "base/os.h"
#include "repo/gitedit.h"

static struct error err;

static int parse(struct gitconfig *config, const char *text)
{
	AUTO_BUF struct buf bytes = { 0 };

	buf_adds(&bytes, text);
	return gitconfig_parse(config, &bytes, &err);
}

/* The edited text, or NULL. The entries to remove and to add are given as config text. */
static char *edited(const char *text, const char *remove, const char *add)
{
	AUTO_GITCONFIG struct gitconfig removed = { 0 };
	AUTO_GITCONFIG struct gitconfig added = { 0 };
	AUTO_BUF struct buf in = { 0 };
	AUTO_BUF struct buf out = { 0 };

	buf_adds(&in, text);
	assert_int_equal(parse(&removed, remove) + parse(&added, add), 0);
	return gitedit_apply(&out, &in, &removed, &added, &err) < 0 ? NULL : buf_detach(&out);
}

static void an_edit_leaves_the_other_lines_as_they_are(void **state)
{
	static const char *const cases[][4] = {
		{ "", "", "[a]k=1", "[a]\n\tk = 1\n" },
		{ "# c\n[A]\n  K=1 ;d", "", "", "# c\n[A]\n  K=1 ;d" },
		{ "[a]\nk=1\nj=2\n\n[b]\n", "[a]k=1", "[a]k=3", "[a]\n\tk = 3\nj=2\n\n[b]\n" },
		{ "[a]\nk=1\n\n# b\n[b]\n", "", "[a]j=x y",
		  "[a]\nk=1\n\tj = \"x y\"\n\n# b\n[b]\n" },
		{ "[a]\nk=1\nk=2\nk=1\n", "[a]k=1", "", "[a]\nk=2\n" },
		{ "[a]\n\tk=1 # why\n", "[a]k=1", "", "[a]\n\t# why\n" },
		{ "[a \"x\"]\n\tk=1\n[b]\n[c]\nk\n", "[a \"x\"]k=1", "", "[b]\n[c]\nk\n" },
		{ "[a]k=1\\\n2\nj\n", "[a]k=12", "", "[a]\nj\n" },
		{ "[a][b]k=1", "", "[a]j=1", "[a]\n\tj = 1\n[b]k=1" },
		{ "[a.X]\r\nk\r\nj\r\n", "[a \"x\"]k=true", "", "[a.X]\r\nj\r\n" },
		{ "[a]\nk=1\n", "[a]k=2", "", NULL },
		{ "[a]\nk=\"1\n", "", "", NULL },
		{ "[a]\nk=1\\", "", "[b]k=1", NULL },
	};

	(void)state;
	EACH(row, cases)
		check_made((*row)[0], edited((*row)[0], (*row)[1], (*row)[2]), (*row)[3]);
}

/* Versions of git differ in whether a tab or a CR between words becomes a space. */
static char *with_plain_blanks(struct buf *list)
{
	for (size_t i = 0; i < list->len; i++)
		if (!list->data[i])
			list->data[i] = '|';
		else if (list->data[i] == '\t' || list->data[i] == '\r')
			list->data[i] = ' ';
	return buf_detach(list);
}

/* The entries as git lists them, or NULL if it refuses the text. */
static char *listed_by_git(const struct buf *text)
{
	AUTO_CLOSE int fd = os_anonymous_file();
	AUTO_BUF struct buf list = { 0 };
	AUTO_FREE char *entry = NULL;
	size_t size = 0;

	assert_int_equal(fd_write_all(fd, text->data, text->len), 0);
	assert_int_equal(lseek(fd, 0, SEEK_SET) + dup2(fd, STDIN_FILENO), 0);
	// NOLINTNEXTLINE(cert-env33-c): the command is a constant.
	FILE *git = popen("exec git -C / config --file - --null --list 2>/dev/null", "r");
	assert_non_null(git);
	while (getdelim(&entry, &size, '\0', git) > 0)
		buf_addf(&list, "%s%s|", entry, strchr(entry, '\n') ? "" : "\ntrue");
	return pclose(git) ? NULL : with_plain_blanks(&list);
}

static char *listed(const struct gitconfig *config)
{
	struct buf list = { 0 };

	GITCONFIG_EACH(entry, config)
		buf_addf(&list, "%s\n%s|", entry->key, entry->value);
	return with_plain_blanks(&list);
}

static void add_random_config(struct buf *text, uint64_t *seed)
{
	static const char *const pieces[] = {
		"[a]\n",	 "[A] ",	  "[a \"X\"]\n", "[a.X]",
		"[b \"\\\"]\"]", "\tk = 1\n",	  "K=2\r\n",	 "j\n",
		"k = 1 ;c\n",	 "j = a\\\n b\n", "# [b] \\\n",	 "\n",
		"k = \"#\" \n",	 "j =\t\\t x\n",  "k=\n",	 NULL
	};
	AUTO_FREE char *body = random_text(seed, pieces, 12);

	buf_addf(text, "%s[a]%s", random_below(seed, 8) ? "" : "\xef\xbb\xbf", body);
}

static void the_reader_agrees_with_git(void **state)
{
	uint64_t seed = 5;

	(void)state;
	for (int i = 0; i < 200; i++) {
		AUTO_GITCONFIG struct gitconfig config = { 0 };
		AUTO_BUF struct buf text = { 0 };

		add_random_config(&text, &seed);
		if (i % 2)
			random_mutate(&seed, &text);
		if (strlen(buf_str(&text)) != text.len)
			continue;
		AUTO_FREE char *expected = listed_by_git(&text);
		check_made(buf_str(&text),
			   gitconfig_parse(&config, &text, &err) < 0 ? NULL : listed(&config),
			   expected);
	}
}

static char *values_of(const char *key, const struct gitconfig *config)
{
	struct buf values = { 0 };

	GITCONFIG_EACH(entry, config)
		if (!strcmp(entry->key, key))
			buf_addf(&values, "%s|", entry->value);
	return buf_detach(&values);
}

static void random_edits_change_what_was_asked_and_no_more(void **state)
{
	static const char *const names[] = { "a.k", "a.j", "a.X.k", "a.x.j", "b.\"].k", "c.n" };
	static const char *const pieces[] = { "a", " ", "\"", "\\", "#", "[a]", "\r", "\n", NULL };
	uint64_t seed = 7;

	(void)state;
	for (int i = 0; i < 3000; i++) {
		AUTO_GITCONFIG struct gitconfig before = { 0 }, after = { 0 }, model = { 0 };
		AUTO_GITCONFIG struct gitconfig removed = { 0 }, added = { 0 };
		AUTO_BUF struct buf text = { 0 }, out = { 0 };

		add_random_config(&text, &seed);
		assert_int_equal(gitconfig_parse(&before, &text, &err), 0);
		GITCONFIG_EACH(entry, &before)
			if (!random_below(&seed, 3))
				gitconfig_add(&removed, entry->key, entry->value);
		GITCONFIG_EACH(entry, &before)
			if (!gitconfig_has(&removed, entry))
				gitconfig_add(&model, entry->key, entry->value);
		for (unsigned left = random_below(&seed, 4); left--;) {
			const char *key = names[random_below(&seed, ARRAY_LEN(names))];
			AUTO_FREE char *value = random_text(&seed, pieces, 4);

			gitconfig_add(&added, key, value);
			gitconfig_add(&model, key, value);
		}
		check_number(text.data, gitedit_apply(&out, &text, &removed, &added, &err), 0);
		check_number(text.data, gitconfig_parse(&after, &out, &err), 0);
		check_number(text.data, (long long)after.len, (long long)model.len);
		GITCONFIG_EACH(entry, &model) {
			AUTO_FREE char *expected = values_of(entry->key, &model);

			check_made(text.data, values_of(entry->key, &after), expected);
		}
		if (strstr(text.data, ";c"))
			assert_contains(buf_str(&out), ";c");
		if (i % 50 == 0) {
			AUTO_FREE char *expected = listed(&after);

			check_made(buf_str(&out), listed_by_git(&out), expected);
		}
	}
}

static void a_long_heading_cannot_multiply_into_gigabytes(void **state)
{
	AUTO_GITCONFIG struct gitconfig config = { 0 };
	AUTO_BUF struct buf text = { 0 };

	(void)state;
	buf_addf(&text, "[a \"%100000s\"]\nk\n", "");
	assert_int_equal(gitconfig_parse(&config, &text, &err), 0);
	for (int i = 0; i < 100000; i++)
		buf_adds(&text, "k\n");
	assert_int_equal(gitconfig_parse(&config, &text, &err), -1);
	assert_contains(err.text, "too many keys");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_edit_leaves_the_other_lines_as_they_are),
		cmocka_unit_test(the_reader_agrees_with_git),
		cmocka_unit_test(random_edits_change_what_was_asked_and_no_more),
		cmocka_unit_test(a_long_heading_cannot_multiply_into_gigabytes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
