# Included by the top Makefile. `make test-libgit2` builds projbox against the oldest libgit2 that
# INSTALL.md promises and against the newest, which `make deps` installs, and runs each.

PROJBOX_DEPS ?= .deps
LIBGIT2_TESTS = test-libgit2-oldest test-libgit2-newest
LIBGIT2_SOURCES = $(shell grep -l 'repo/libgit2.h' $(SOURCES))
LIBGIT2_OTHERS = $(filter-out $(LIBGIT2_SOURCES:%.c=$(BUILD)/%.o),$(OBJECTS))
LIBGIT2_PREFIX = $(abspath $(PROJBOX_DEPS))/libgit2-$*

.PHONY: test-libgit2 $(LIBGIT2_TESTS)

test-libgit2: $(LIBGIT2_TESTS)

# Only the files that include libgit2 are compiled again. The prefix has an OpenSSL and a zlib of
# its own, so the compiler is shown libgit2's headers alone. The suite runs as root, since another
# user may be unable to reach the prefix.
$(LIBGIT2_TESTS): test-libgit2-%: $(OBJECTS)
	@test -d $(LIBGIT2_PREFIX) || \
		{ echo "$(LIBGIT2_PREFIX) is missing; install micromamba and run 'make deps'" >&2; exit 1; }
	@rm -rf $(BUILD)/libgit2-$*
	@mkdir -p $(BUILD)/libgit2-$*/include
	@ln -s $(LIBGIT2_PREFIX)/include/git2* $(BUILD)/libgit2-$*/include
	$(LINK) -I$(BUILD)/libgit2-$*/include $(SOURCE_FLAGS) $(HARDENING) -Werror \
		-o $(BUILD)/libgit2-$*/projbox $(LIBGIT2_SOURCES) $(LIBGIT2_OTHERS) \
		-DLIBGIT2_LIBRARY='"$(LIBGIT2_PREFIX)/lib/libgit2.so"' $(DEP_LIBS)
	@grep 'define LIBGIT2_VERSION  *"' $(LIBGIT2_PREFIX)/include/git2/version.h
	sh scripts/demo.sh $(BUILD)/libgit2-$*/projbox
	BUILD=$(BUILD)/libgit2-$* sh tests/run --as root -f patch tests/e2e/undo.bats tests/e2e/formats.bats
	BUILD=$(BUILD)/libgit2-$* sh tests/run --as root tests/e2e/layouts.bats
