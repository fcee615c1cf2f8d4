LIBLOOKUP_OBJECTS := $(call objects_of,$(call files_under,client/lib,*.c))
LIBLOOKUP_SONAME := liblookup.so.0
LIBLOOKUP_LIBS := -lcurl -lxxhash -lutf8proc -lidn2

all: $(BUILD)/lookupctl $(BUILD)/liblookup.a $(BUILD)/liblookup.so

# One object with the proto/ code it needs, in which only what lookup.h declares stays global.
$(BUILD)/obj/liblookup.o: $(LIBLOOKUP_OBJECTS) $(PROTO_ARCHIVE)
	@$(CC) -r -nostdlib -o $@ $^
	@objcopy --localize-hidden $@

$(BUILD)/liblookup-code.a: $(BUILD)/obj/liblookup.o
	@echo "AR $@"
	@rm -f $@ && $(AR) rcs $@ $^

# A linker script, like the C library's libm.a, so that a static link needs no list of libraries.
$(BUILD)/liblookup.a: $(BUILD)/liblookup-code.a
	@echo 'INPUT($(<F) AS_NEEDED($(LIBLOOKUP_LIBS)))' >$@

$(BUILD)/$(LIBLOOKUP_SONAME): $(BUILD)/obj/liblookup.o
	@echo "LD $@"
	@$(LINK) -shared -Wl,-soname,$(LIBLOOKUP_SONAME) $(if $(SANITIZE),,-z defs) -o $@ $^ \
		$(LIBLOOKUP_LIBS)

$(BUILD)/liblookup.so: $(BUILD)/$(LIBLOOKUP_SONAME)
	@ln -sf $(LIBLOOKUP_SONAME) $@

$(BUILD)/lookupctl: $(call objects_of,$(wildcard client/ctl/*.c)) $(LIBLOOKUP_OBJECTS) \
		$(PROTO_ARCHIVE)
	@echo "LD $@"
	@$(LINK) -o $@ $^ $(LIBRARY_LIBS)

$(BUILD)/tests/tools/library_user $(BUILD)/tests/tools/library_shell \
	$(BUILD)/tests/bench/tools/library_load $(BUILD)/tests/bench/tools/questions: \
	$(BUILD)/liblookup.a

include $(wildcard client/python/rules.mk client/engines/*/rules.mk)
