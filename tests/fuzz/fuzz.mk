# Included by the top Makefile. Each tests/fuzz/NAME_fuzz.c is a libFuzzer target, and each line of
# seeds/NAME is an input for it, in the escapes of printf %b.
#
#   make fuzz [FUZZ_SECONDS=300] [FUZZ_TARGETS='http push']   keeps its corpus in build/fuzz/corpus
#   make fuzz-quick                                           the same inputs every time
#
# An input that fails is saved in build/fuzz or build/fuzz-quick; give it to the target's program
# there to see it fail again.
# Apple's clang has no libFuzzer, so on macOS this takes Homebrew's llvm.

FUZZ_TARGETS ?= $(patsubst tests/fuzz/%_fuzz.c,%,$(wildcard tests/fuzz/*_fuzz.c))
FUZZ_SECONDS ?= 60
FUZZ_RUNS ?= 5000
FUZZ_CC ?= $(if $(filter Darwin,$(OS)),$(shell brew --prefix llvm)/bin/clang,clang)
FUZZ_PROGRAMS = $(FUZZ_TARGETS:%=tests/fuzz/%_fuzz)

# $(call fuzz_build,DIRECTORY,OPTIMIZATION)
fuzz_build = BUILD=$(1) CC=$(FUZZ_CC) CFLAGS='$(SANITIZE) $(2) -fsanitize=fuzzer-no-link' \
	$(FUZZ_PROGRAMS:%=$(1)/%)

.PHONY: fuzz fuzz-quick fuzz-quick-programs

fuzz:
	$(MAKE) $(call fuzz_build,$(BUILD)/fuzz,-O1)
	@sh tests/fuzz/run.sh $(BUILD)/fuzz corpus '-max_total_time=$(FUZZ_SECONDS)' $(FUZZ_TARGETS)

# Optimizing would take longer than the short pass itself.
fuzz-quick-programs:
	$(MAKE) $(call fuzz_build,$(BUILD)/fuzz-quick,-O0)

fuzz-quick: fuzz-quick-programs
	@rm -rf $(BUILD)/fuzz-quick/corpus
	@sh tests/fuzz/run.sh $(BUILD)/fuzz-quick corpus '-seed=1 -runs=$(FUZZ_RUNS)' $(FUZZ_TARGETS)

$(FUZZ_PROGRAMS:%=$(BUILD)/%): %: %.o $(BUILD)/tests/fuzz/fuzz.o $(BUILD)/libprojbox.a
	$(LINK) -fsanitize=fuzzer -o $@ $(filter %.o,$^) $(filter %.a,$^) $(DEP_LIBS)

$(BUILD)/tests/fuzz/connection_fuzz: $(BUILD)/tests/fuzz/connection_monitor.o
$(BUILD)/tests/fuzz/connection_fuzz $(BUILD)/tests/fuzz/request_fuzz: $(BUILD)/tests/unit/release.o
