# Written for GNU Make 3.81, which macOS ships.

VERSION = 0.3.0
PREFIX ?= /usr/local
BUILD ?= build
OS ?= $(shell uname -s)
PKG_CONFIG ?= pkg-config

CFLAGS ?= -O2 -g
WARNINGS = -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla
HARDENING = -fstack-protector-strong -fPIE -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2
# OpenSSL comes first, since nearly every symbol that the loader searches for is its own.
PACKAGES = libcrypto libssl inih libuv jansson

ifeq ($(OS),Darwin)
PLATFORM = macos
OTHER_PLATFORM = linux
FEATURES = -D_DARWIN_C_SOURCE
PKG_CONFIG := PKG_CONFIG_PATH="$$PKG_CONFIG_PATH:$(shell brew --prefix openssl@3 2>/dev/null)/lib/pkgconfig" $(PKG_CONFIG)
# Homebrew's path without a version, which outlasts an upgrade.
LIBGIT2_DIR = $(shell $(PKG_CONFIG) --variable=libdir libgit2 2>/dev/null | sed 's|/Cellar/libgit2/[^/]*|/opt/libgit2|')
$(BUILD)/src/repo/libgit2.o: FEATURES += -DLIBGIT2_LIBRARY='"$(LIBGIT2_DIR)/libgit2.dylib"'
else
PLATFORM = linux
OTHER_PLATFORM = macos
FEATURES = -D_GNU_SOURCE
PACKAGES += libseccomp
MACHINE = $(shell $(CC) -dumpmachine)
HARDENING += -fstack-clash-protection
HARDENING += $(if $(filter x86_64-%,$(MACHINE)),-fcf-protection)
HARDENING += $(if $(filter aarch64-%,$(MACHINE)),-mbranch-protection=standard)
PLATFORM_LDFLAGS = -pie -Wl,-z,relro,-z,now,-z,noexecstack -Wl,--as-needed
# src/repo/libgit2.c says why.
PLATFORM_LDFLAGS += -Wl,--export-dynamic-symbol=mbedtls_x509_crt_parse_file,--export-dynamic-symbol=libssh2_init
PLATFORM_LIBS = -ldl
endif

# libcurl and libgit2 are needed for their headers only: they are loaded on demand.
ifndef DEP_CFLAGS
DEP_CFLAGS = $(shell $(PKG_CONFIG) --cflags $(PACKAGES) libgit2 2>/dev/null) $(shell $(PKG_CONFIG) --cflags libcurl 2>/dev/null)
# Asked once, unless this very run installs the libraries, as `make deps demo` does.
ifeq ($(filter deps,$(MAKECMDGOALS)),)
DEP_CFLAGS := $(DEP_CFLAGS)
endif
endif
DEP_LIBS = $(shell $(PKG_CONFIG) --libs $(PACKAGES)) -lz $(PLATFORM_LIBS)

SOURCE_FLAGS = -std=c11 -Iinclude $(FEATURES) -DPROJBOX_VERSION='"$(VERSION)"' $(DEP_CFLAGS) $(WARNINGS)
COMPILE = $(CC) $(SOURCE_FLAGS) $(HARDENING) $(CPPFLAGS) $(CFLAGS) -MMD -MP
LINK = $(CC) $(CFLAGS) $(PLATFORM_LDFLAGS) $(LDFLAGS)

ALL_SOURCES := $(sort $(shell find src -name "*.c"))
in_folder = $(foreach file,$(ALL_SOURCES),$(if $(findstring /$(1)/,$(file)),$(file)))
# A file in portable/ gives way to one of the same name in the platform's own folder.
REPLACED := $(subst /$(PLATFORM)/,/portable/,$(call in_folder,$(PLATFORM)))
SOURCES := $(filter-out $(REPLACED) $(call in_folder,$(OTHER_PLATFORM)),$(ALL_SOURCES))
EMBEDDED = $(sort $(wildcard templates/*.sb templates/*.ini templates/presets/*.ini templates/shell/* hooks/*))
# A preset's lines for macOS come after its others.
EMBEDDED += $(sort $(wildcard templates/presets/macos/*.ini templates/shims/*))
EMBEDDED += $(sort $(wildcard templates/*.txt templates/doctor/*))
OBJECTS = $(SOURCES:%.c=$(BUILD)/%.o) $(BUILD)/embedded.o
LIBRARY_OBJECTS = $(filter-out $(BUILD)/src/cli/main.o,$(OBJECTS))

.DEFAULT_GOAL = all
.PHONY: all clean demo deps
.DELETE_ON_ERROR:

all: $(BUILD)/projbox

$(BUILD)/projbox: $(OBJECTS)
	$(LINK) -o $@ $^ $(DEP_LIBS)

# Otherwise a missing library would show as a missing header.
$(BUILD)/have-libraries:
	@$(if $(filter command line,$(origin DEP_CFLAGS)),:,$(PKG_CONFIG) --exists --print-errors $(PACKAGES) libgit2 libcurl) || \
		{ echo "To install what is missing, run: make deps" >&2; exit 1; }
	@mkdir -p $(@D)
	@touch $@

$(BUILD)/%.o: %.c Makefile | $(BUILD)/have-libraries
	@mkdir -p $(@D)
	$(COMPILE) -c -o $@ $<

# A file is named for the version, since make cannot see a variable change.
$(patsubst %.c,$(BUILD)/%.o,$(shell grep -l PROJBOX_VERSION $(SOURCES))): $(BUILD)/version-$(VERSION)

$(BUILD)/version-$(VERSION):
	@mkdir -p $(@D)
	@rm -f $(BUILD)/version-*
	@touch $@

# The directories are prerequisites so that removing a preset rebuilds the table.
$(BUILD)/embedded.c: scripts/embed.sh templates/presets templates/presets/macos $(EMBEDDED)
	@mkdir -p $(@D)
	@sh scripts/embed.sh $(EMBEDDED) >$@

$(BUILD)/embedded.o: $(BUILD)/embedded.c Makefile
	$(COMPILE) -c -o $@ $<

# Beside goals that only build, it leaves out what the tests need.
OTHER_GOALS = $(filter-out deps,$(MAKECMDGOALS))
deps:
	sh scripts/deps.sh $(if $(OTHER_GOALS),$(if $(filter-out all demo install deb,$(OTHER_GOALS)),,build))

demo: $(BUILD)/projbox
	@sh scripts/demo.sh $<

clean:
	rm -rf $(BUILD)

# Further targets live beside what they build: tests, benchmarks and packaging.
-include $(wildcard tests/*.mk tests/*/*.mk templates/packaging/*.mk)
-include $(OBJECTS:.o=.d)
