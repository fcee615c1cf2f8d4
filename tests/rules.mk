UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/test_*.c))
UNIT_SUPPORT := $(BUILD)/obj/unit-support.a
$(UNIT_SUPPORT): $(call objects_of,$(wildcard tests/unit/support/*.c))
# Routed through tests/unit/support/fault.c, which can fail any of them.
WRAPPED := malloc calloc realloc strdup strndup aligned_alloc mmap mremap

$(BUILD)/tests/unit/%: $(BUILD)/obj/tests/unit/%.o $(UNIT_SUPPORT) $(DAEMON_ARCHIVE) \
		$(PROTO_ARCHIVE)
	@mkdir -p $(@D)
	@$(LINK) $(WRAPPED:%=-Wl,--wrap=%) -o $@ $< \
		-Wl,--start-group $(filter %.a,$^) -Wl,--end-group $(LIBRARY_LIBS) -lcmocka -lz

# Small programs that the integration tests start.
TEST_TOOLS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/tools/*.c))
$(BUILD)/tests/tools/%: $(BUILD)/obj/tests/tools/%.o $(DAEMON_ARCHIVE) $(PROTO_ARCHIVE)
	@mkdir -p $(@D)
	@$(LINK) -o $@ $^ $(LIBRARY_LIBS)

# All of proto/ and nothing else, so that the link fails if any of it comes to need daemon/.
$(BUILD)/tests/tools/image_lookup: $(BUILD)/obj/tests/tools/image_lookup.o $(PROTO_ARCHIVE)
	@mkdir -p $(@D)
	@$(LINK) -o $@ $< -Wl,--whole-archive $(PROTO_ARCHIVE) -Wl,--no-whole-archive $(LIBRARY_LIBS)

PYTEST = LOOKUPD_BUILD=$(abspath $(BUILD)) $(PYTHON) -m pytest

.PHONY: test test-unit test-integration test-minimal lint print-preprocess-flags format
# To keep this short, most integration tests run only under ASan, which sees more.
test:
	@scripts/install-packages test
	@$(MAKE) test-unit
	@$(MAKE) test-integration PYTEST_OPTIONS='-m "unsanitized or threads"'
	@$(MAKE) test-unit SANITIZE=address
	@$(MAKE) test-integration SANITIZE=address PYTEST_OPTIONS='-m "not unsanitized"'
	@$(MAKE) test-integration SANITIZE=thread PYTEST_OPTIONS='-m threads'

test-unit:
	@$(MAKE) --output-sync $(UNIT_TESTS:$(BUILD)/tests/unit/%=run-unit-%)

run-unit-%: $(BUILD)/tests/unit/%
	@AWS_EC2_METADATA_DISABLED=true $<

# The tests mostly wait for polls, so more of them run than there are cores.
test-integration: all $(TEST_TOOLS)
	$(PYTEST) -n $$(($(JOBS) + 2)) $(PYTEST_OPTIONS) tests/integration

# For a build without the optional sources.
test-minimal: $(BUILD)/lookupd
	$(PYTEST) tests/integration/minimal_build.py

C_FILES = $(call files_under,$(wildcard proto daemon client tests),*.[ch])
lint:
	@scripts/install-packages lint test
	@scripts/lint

print-preprocess-flags:
	@echo $(PREPROCESS)

format:
	@clang-format -i $(C_FILES)

include $(wildcard tests/*/rules.mk)
