# make fuzz [FUZZ_SECONDS=60] [FUZZ_TARGETS='reader json']
#
# A target is tests/fuzz/fuzz_NAME.c, and its first inputs are the lines of tests/fuzz/seeds/NAME.
FUZZ_SECONDS ?= 5
FUZZ_CC ?= clang
FUZZ_TARGETS ?= $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
SANITIZER_fuzz := $(SANITIZER_address) $(FUZZ_CFLAGS) -fsanitize=fuzzer-no-link

FUZZ_SUPPORT := $(BUILD)/obj/fuzz-support.a
$(FUZZ_SUPPORT): $(call objects_of,$(filter-out tests/fuzz/fuzz_%,$(wildcard tests/fuzz/*.c)) \
	$(addprefix tests/unit/support/,image_transcript.c segment_rig.c table_fixture.c varied_table.c) \
	$(addprefix client/ctl/,access_log.c event.c event_stream.c lines.c output.c url_host.c))

# The functions that a target stands in for, so that it needs no socket and can be repeated.
REPLACED_bodies := table_status table_status_release
REPLACED_share := catalog_hold_table table_misses table_add_local_traffic table_versions \
	versions_note_asked table_release
REPLACED_aws := download_run
REPLACED_image := getrandom
# ASan sees no overflow within whole pages.
REPLACED_parquet := region_reserve region_free

$(BUILD)/fuzzers/%: $(BUILD)/obj/tests/fuzz/fuzz_%.o $(FUZZ_SUPPORT) $(DAEMON_ARCHIVE) \
		$(PROTO_ARCHIVE)
	@mkdir -p $(@D)
	@$(LINK) -fsanitize=fuzzer $(REPLACED_$*:%=-Wl,--wrap=%) -o $@ $^ $(LIBRARY_LIBS) -lcmocka

.PHONY: fuzz
fuzz:
	@scripts/install-packages fuzz
	@$(MAKE) SANITIZE=fuzz CC='$(FUZZ_CC)' $(FUZZ_TARGETS:%=run-fuzzer-%)

run-fuzzer-%: $(BUILD)/fuzzers/%
	@tests/fuzz/run $< $(FUZZ_SECONDS)
