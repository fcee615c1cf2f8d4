LEFT_OUT := $(if $(filter yes,$(WITH_POSTGRESQL)),,daemon/source/postgresql%) \
	$(if $(filter yes,$(WITH_KAFKA)),,daemon/source/kafka%)
DAEMON_SOURCES := $(filter-out daemon/main.c $(LEFT_OUT),$(call files_under,daemon,*.c))
# A scheme that is left out keeps its rules, so that a config which needs it is told so.
DAEMON_SOURCES := $(sort $(DAEMON_SOURCES) $(wildcard daemon/source/*/scheme.c))
LLHTTP_OBJECTS := $(patsubst %.c,$(BUILD)/obj/llhttp/%.o,$(notdir $(LLHTTP_SOURCES)))

# Without strict mode, llhttp 8 lets a bare CR hide a header.
$(BUILD)/obj/llhttp/%.o: $(LIBRARIES_MK)
	@mkdir -p $(@D)
	@$(CC) $(PREPROCESS) $(CODEGEN) -w -DLLHTTP_STRICT_MODE=1 -c -o $@ \
		$(filter %/$*.c,$(LLHTTP_SOURCES))

DAEMON_ARCHIVE := $(BUILD)/obj/daemon.a
$(DAEMON_ARCHIVE): $(call objects_of,$(DAEMON_SOURCES)) $(LLHTTP_OBJECTS)

# The compiler's dependency files do not list what the assembler embeds.
$(call objects_of,daemon/api/assets.c): \
	$(wildcard daemon/console/* proto/openapi.json config/lookupd.schema.json)

all: $(BUILD)/lookupd
$(BUILD)/lookupd: $(call objects_of,daemon/main.c) $(DAEMON_ARCHIVE) $(PROTO_ARCHIVE)
	@echo "LD $@"
	@$(LINK) -o $@ $^ $(LIBRARY_LIBS)
