#include "tables.h"

#include "repo/gitedit.h"
#include "repo/gitscan.h"

static struct error err;

static int parse(struct gitconfig *config, const char *text)
{
	AUTO_BUF struct buf bytes = { 0 };

	buf_adds(&bytes, text);
	return gitscan_parse(config, &bytes, &err);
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

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_edit_leaves_the_other_lines_as_they_are),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
