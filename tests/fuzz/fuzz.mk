# Included by the top Makefile. Each tests/fuzz/NAME_fuzz.c is a libFuzzer target, and each line of
# seeds/NAME is an input for it, in the escapes of printf %b.
#
#   make fuzz [FUZZ_SECONDS=300] [FUZZ_TARGETS='http push']   keeps its corpus in build/fuzz/corpus
#   make fuzz-quick                                           the same inputs every time
#
# An input that fails is saved in build/fuzz; give it to the target's program to see it fail again.
# Apple's clang has no libFuzzer, so on macOS this takes Homebrew's llvm.

FUZZ_TARGETS ?= $(patsubst tests/fuzz/%_fuzz.c,%,$(wildcard tests/fuzz/*_fuzz.c))
FUZZ_SECONDS ?= 60
FUZZ_RUNS ?= 5000
FUZZ_CC ?= $(if $(filter Darwin,$(OS)),$(shell brew --prefix llvm)/bin/clang,clang)
FUZZ_PROGRAMS = $(FUZZ_TARGETS:%=tests/fuzz/%_fuzz)

.PHONY: fuzz fuzz-quick fuzz-build

fuzz-build:
	$(MAKE) BUILD=$(BUILD)/fuzz CC=$(FUZZ_CC) CFLAGS='$(SANITIZE) -fsanitize=fuzzer-no-link' \
		$(FUZZ_PROGRAMS:%=$(BUILD)/fuzz/%)

fuzz: fuzz-build
	@sh tests/fuzz/run.sh $(BUILD)/fuzz corpus '-max_total_time=$(FUZZ_SECONDS)' $(FUZZ_TARGETS)

fuzz-quick: fuzz-build
	@rm -rf $(BUILD)/fuzz/quick
	@sh tests/fuzz/run.sh $(BUILD)/fuzz quick '-seed=1 -runs=$(FUZZ_RUNS)' $(FUZZ_TARGETS)

$(FUZZ_PROGRAMS:%=$(BUILD)/%): %: %.o $(BUILD)/tests/fuzz/fuzz.o $(BUILD)/libprojbox.a
	$(LINK) -fsanitize=fuzzer -o $@ $(filter %.o,$^) $(filter %.a,$^) $(DEP_LIBS)

$(BUILD)/tests/fuzz/connection_fuzz: $(BUILD)/tests/fuzz/connection_monitor.o
$(BUILD)/tests/fuzz/connection_fuzz $(BUILD)/tests/fuzz/request_fuzz: $(BUILD)/tests/unit/release.o
