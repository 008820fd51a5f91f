#pragma once

/* Included first by every fuzz target. */

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "policy/judge.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len);

/* Aborts, which libFuzzer reports with the input, unless the property holds. */
#define REQUIRE(property) fuzz_require(property, #property, __LINE__)
void fuzz_require(bool holds, const char *property, int line);

/* The input up to its first NUL, which the caller frees. */
char *fuzz_text(const uint8_t *data, size_t len);

/* The length of the piece at `at`, when an input of len bytes is fed in small pieces. */
size_t fuzz_piece(size_t at, size_t len);

bool fuzz_same(const struct buf *a, const struct buf *b);

/* A part of the input. */
struct span {
	const char *bytes;
	size_t len;
};

/* Takes what comes before the next separator, and that too, from the start of `rest`. */
struct span fuzz_cut(struct span *rest, char separator);

/* How many descriptors are open. A leaked one is low, so only the first 200 are counted. */
size_t fuzz_open_descriptors(void);

/* Appends what a socket holds now. Returns whether more may come. */
bool fuzz_receive(int socket, struct buf *bytes);

#define FUZZ_SECRET "s3cr3t-value"

/* A scanner without rules, to which FUZZ_SECRET is one of the user's secrets. It is never freed. */
struct scanner *fuzz_scanner(void);
