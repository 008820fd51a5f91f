# Libraries that tests preload into the real program. Included by the top Makefile.

ifeq ($(PLATFORM),linux)
test-tools: $(BUILD)/tests/preload/faults.so

$(BUILD)/tests/preload/faults.so: tests/preload/faults.c
	@mkdir -p $(@D)
	$(CC) $(SOURCE_FLAGS) $(CFLAGS) -shared -fPIC -o $@ $< -ldl
endif
