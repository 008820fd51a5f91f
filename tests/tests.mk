# Included by the top Makefile.

UNIT_SOURCES = $(wildcard tests/unit/*_test.c)
UNIT_SUPPORT = $(patsubst %.c,$(BUILD)/%.o,$(filter-out $(UNIT_SOURCES),$(wildcard tests/unit/*.c)))
UNIT_TESTS = $(UNIT_SOURCES:%.c=$(BUILD)/%)
TEST_TOOLS = $(patsubst %.c,$(BUILD)/%,$(wildcard tests/tools/*.c tests/tools/$(PLATFORM)/*.c))
SANITIZE = -Og -g1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

.PHONY: lint test test-programs unit-programs test-unit test-sanitized test-e2e test-tools

test: test-unit test-sanitized test-e2e

# Builds all that `test` runs, which unlike the tests themselves suits -j.
test-programs: all test-tools unit-programs
	$(MAKE) BUILD=$(BUILD)/sanitized CFLAGS='$(SANITIZE)' unit-programs

unit-programs: $(UNIT_TESTS)

test-unit: $(UNIT_TESTS)
	@for program in $^; do $$program || exit 1; done

test-sanitized:
	$(MAKE) BUILD=$(BUILD)/sanitized CFLAGS='$(SANITIZE)' test-unit

test-tools: $(TEST_TOOLS)

# Go compiles its own library first. Here, unlike in a test, it has the cache that `make lint` uses.
PROJBOX_DEPS ?= .deps
GO = $(wildcard $(PROJBOX_DEPS)/conda/bin/go)
test-tools: $(if $(GO),$(BUILD)/tests/tools/dial)

$(BUILD)/tests/tools/dial: tests/tools/dial.go
	CGO_ENABLED=0 $(GO) build -o $@ $<

test-e2e: all test-tools
	BUILD=$(BUILD) sh tests/run

lint: $(BUILD)/cross-macos/libdeps.tbd
	DEP_CFLAGS='$(DEP_CFLAGS)' MACOS_INCLUDE=$(BUILD)/cross-macos/include \
		sh scripts/lint.sh $(filter-out $(DEP_CFLAGS),$(SOURCE_FLAGS))

$(BUILD)/libprojbox.a: $(LIBRARY_OBJECTS)
	rm -f $@
	$(AR) qcs $@ $^

$(BUILD)/tests/unit/%.o: CPPFLAGS += $(shell $(PKG_CONFIG) --cflags cmocka)

$(UNIT_TESTS): %: %.o $(UNIT_SUPPORT) $(BUILD)/libprojbox.a
	$(LINK) -o $@ $^ $(DEP_LIBS) $(shell $(PKG_CONFIG) --libs cmocka libgit2)

$(TEST_TOOLS): %: %.o $(BUILD)/libprojbox.a
	$(LINK) -o $@ $^ $(DEP_LIBS)

-include $(wildcard $(BUILD)/tests/*/*.d $(BUILD)/tests/*/*/*.d)
