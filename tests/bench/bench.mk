# Included by the top Makefile.

BENCH_TOOLS = $(BUILD)/tests/bench/origin $(BUILD)/tests/bench/load

.PHONY: bench

# ROWS picks some of the measures, as in: make bench ROWS='tunnel rate'
# BASELINE adds a column for another build of projbox, in a directory below this checkout.
bench: all $(BENCH_TOOLS)
	@BUILD=$(BUILD) sh tests/isolate.sh user python3 tests/bench/bench.py '$(BASELINE)' $(ROWS)

$(BENCH_TOOLS): %: %.o $(BUILD)/tests/bench/stream.o $(BUILD)/libprojbox.a
	$(LINK) -pthread -o $@ $^ $(DEP_LIBS)
