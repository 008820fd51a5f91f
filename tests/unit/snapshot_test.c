#include "support.h"

#include <stdlib.h>

#include "base/path.h"
#include "checkout/undo/snapshot.h"

static int open_store(void **state)
{
	static struct store *store;
	AUTO_FREE char *name = path_join(env_value("TMPDIR") ? env_value("TMPDIR") : "/tmp",
					 "projbox-test.XXXXXX");
	AUTO_FREE char *dir = mkdtemp(name) ? path_real(name) : NULL;

	*state = store = dir ? store_open(dir, SHA1_LEN, IGNORE_ERROR) : NULL;
	return store ? 0 : -1;
}

static int remove_store(void **state)
{
	struct store *store = *state;

	store_close(store);
	return file_remove_exact(store->dir, IGNORE_ERROR);
}

static void a_forged_entry_is_damage(void **state)
{
	static struct {
		struct entry entry;
		int result;
	} cases[] = {
		{ { "a", .kind = ENTRY_LINK, .role = ROLE_CLEAN }, 0 },
		{ { "a", .kind = ENTRY_DIR, .role = ROLE_GIT_OBJECT, .git_len = 1 }, 0 },
		{ { "a", .kind = 200, .role = ROLE_CLEAN }, -1 },
		{ { "a", .kind = ENTRY_FILE, .role = 0 }, -1 },
		{ { "a", .kind = ENTRY_FILE, .role = ROLE_CLEAN, .omission = 200 }, -1 },
		{ { "a", .kind = ENTRY_FILE, .role = ROLE_GIT, .git_len = 2 }, -1 },
		{ { "", .kind = ENTRY_FILE, .role = ROLE_CLEAN }, -1 },
	};

	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		struct snapshot written = { &cases[i].entry, 1 };
		AUTO_SNAPSHOT struct snapshot loaded = { 0 };
		struct error err;
		struct id id;

		assert_int_equal(snapshot_store(&written, *state, &id, &err), 0);
		if (snapshot_load(&loaded, *state, &id, &err) != cases[i].result)
			fail_msg("case %zu", i);
		if (cases[i].result)
			assert_contains(err.text, "is damaged");
		else
			assert_true(entry_same(loaded.entries, written.entries));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(a_forged_entry_is_damage) };

	return cmocka_run_group_tests(tests, open_store, remove_store);
}
