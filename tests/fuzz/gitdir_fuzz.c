#include "fuzz.h"

#include "base/cursor.h"
#include "base/path.h"
#include "checkout/git/index.h"
#include "checkout/git/reftable.h"

/* The id that the seeds of split indexes have. */
#define SHARED_INDEX "sharedindex.1111111111111111111111111111111111111111"
#define SEPARATOR "--shared--"

static char *git_dir;

static void put(const char *name, const void *bytes, size_t len)
{
	AUTO_FREE char *path = path_join(git_dir, name);
	struct error err;

	REQUIRE(file_replace_exact(path, &(struct buf){ (char *)bytes, len, 0 }, 0600, &err) == 0);
}

static void remove_git_dir(void)
{
	struct error ignored;

	file_remove_exact(git_dir, &ignored);
}

static void make_git_dir(void)
{
	char name[] = "/tmp/projbox-fuzz.XXXXXX";

	REQUIRE(mkdtemp(name));
	git_dir = path_real(name);
	atexit(remove_git_dir);
	put("reftable/tables.list", "table\n", strlen("table\n"));
}

static void read_index(size_t id_len)
{
	AUTO_INDEX struct index index = { .id_len = id_len };
	struct error err;

	if (index_read(&index, git_dir, &err) < 0)
		return;
	for (size_t i = 0; i < index.len; i++) {
		const struct index_entry *found = index_find(&index, index.entries[i].name);

		REQUIRE(strlen(index.entries[i].name) <= CURSOR_NAME_MAX);
		REQUIRE(!found || (found >= index.entries && found < index.entries + index.len));
	}
}

/* The input is a reftable, or an index that its shared index may follow. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	if (!git_dir)
		make_git_dir();
	if (len && *data == 'R') {
		put("reftable/table", data, len);
		AUTO_FREE char *ref = reftable_read_head(git_dir);
		REQUIRE(!ref || (*ref && strlen(ref) <= CURSOR_NAME_MAX));
		return 0;
	}
	const uint8_t *separator = memmem(data, len, SEPARATOR, strlen(SEPARATOR));
	size_t own = separator ? (size_t)(separator - data) : len;
	size_t shared = separator ? own + strlen(SEPARATOR) : len;
	put("index", data, own);
	put(SHARED_INDEX, data + shared, len - shared);
	read_index(SHA1_LEN);
	read_index(SHA256_LEN);
	return 0;
}
