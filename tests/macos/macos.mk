# Checks of the macOS build that run on Linux. Included by the top Makefile.

PROJBOX_DEPS ?= .deps
CROSS = $(BUILD)/cross-macos
CROSS_CC = ZIG_GLOBAL_CACHE_DIR=$(abspath $(CROSS))/cache ZIG_LOCAL_CACHE_DIR=$(abspath $(CROSS))/cache \
	$(PROJBOX_DEPS)/conda/bin/zig cc -target aarch64-macos.13.0

.PHONY: cross-macos check-make test-standin

# Compiles and links the whole program for arm64. The result names a library that exists nowhere,
# so it is a check and cannot be shipped.
cross-macos: $(CROSS)/libdeps.tbd
	$(MAKE) OS=Darwin BUILD=$(CROSS) CC='$(CROSS_CC)' CFLAGS='-O0 -Werror' \
		DEP_CFLAGS='-isystem $(CROSS)/include' DEP_LIBS='-L$(CROSS) -ldeps' all

$(CROSS)/libdeps.tbd: tests/macos/libraries.sh
	sh tests/macos/libraries.sh $(CROSS)

check-make:
	sh tests/macos/make-3.81.sh Makefile $(wildcard tests/*.mk tests/*/*.mk templates/packaging/*.mk)

# projbox with the macOS back end, less the calls that only a Mac has. See standin.c.
ifeq ($(PLATFORM),linux)
APPLE_SOURCES = src/base/macos/os.c src/sandbox/macos/darwin.c
STANDIN_SOURCES = tests/macos/standin.c src/base/linux/os.c \
	$(filter-out $(APPLE_SOURCES) $(call in_folder,linux),$(ALL_SOURCES))
STANDIN_OBJECTS = $(STANDIN_SOURCES:%.c=$(BUILD)/%.o) $(BUILD)/embedded.o

test-tools: $(BUILD)/tests/macos/projbox $(BUILD)/tests/macos/preload.so

test-standin: all test-tools
	BUILD=$(BUILD) sh tests/run --as standin $(patsubst %,tests/e2e/%.bats,proxy proxy_faults git undo clone)

$(BUILD)/tests/macos/preload.so: tests/macos/preload.c
	@mkdir -p $(@D)
	$(CC) $(SOURCE_FLAGS) $(CFLAGS) -shared -fPIC -o $@ $<

$(BUILD)/tests/macos/projbox: $(STANDIN_OBJECTS)
	$(LINK) -Wl,--wrap=uv_loop_init -o $@ $^ $(DEP_LIBS)

-include $(STANDIN_OBJECTS:.o=.d)
endif
