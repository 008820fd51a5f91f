/*
 * Prints what projbox reads in a git directory, for comparison with git's own answers.
 *
 *   gitdir DIR             HEAD in the reftable: "ref: NAME" or an id
 *   gitdir DIR ID-BYTES    "ID NAME" and a NUL for each entry of the index
 */

#include <stdio.h>
#include <string.h>

#include "checkout/git/index.h"
#include "checkout/git/reftable.h"

int main(int argc, char **argv)
{
	AUTO_INDEX struct index index = { 0 };
	struct error err;

	if (argc == 2) {
		AUTO_FREE char *ref = reftable_read_head(argv[1]);

		return puts(ref ? ref : "") < 0;
	}
	if (argc != 3)
		return 2;
	index.id_len = strcmp(argv[2], "32") ? SHA1_LEN : SHA256_LEN;
	if (index_read(&index, argv[1], &err) < 0)
		return error_print(&err);
	for (size_t i = 0; i < index.len; i++) {
		for (size_t at = 0; at < index.id_len; at++)
			printf("%02x", (unsigned char)index.entries[i].id[at]);
		printf(" %s%c", index.entries[i].name, '\0');
	}
	return 0;
}
