# Libraries that tests preload into the real program. Included by the top Makefile.

ifeq ($(PLATFORM),linux)
test-tools: $(BUILD)/tests/preload/faults.so $(BUILD)/tests/preload/hijack.so

$(BUILD)/tests/preload/%.so: tests/preload/%.c include/ipc/protocol.h
	@mkdir -p $(@D)
	$(CC) $(SOURCE_FLAGS) $(CFLAGS) -shared -fPIC -o $@ $< -ldl
endif
