# make            the programs and the library, in build/
# make run        serve the example tables
# make test       all tests, also under the sanitizers
# make lint       linters and type checkers
# make bench      the benchmark, beside its peers
# make install    with PREFIX and DESTDIR; `make deb` for a package
#
# WITH_POSTGRESQL=no, WITH_KAFKA=no   leave a source out
# SANITIZE=address or thread          build with ASan and UBSan, or TSan, in a folder of its own
# INSTALL_PACKAGES=no                 never install missing Debian packages

RELEASE := $(shell sed -n 's/.*LOOKUPD_RELEASE "\(.*\)"/\1/p' proto/release.h)
BUILD ?= build$(if $(SANITIZE),/$(SANITIZE))
WITH_POSTGRESQL ?= yes
WITH_KAFKA ?= yes
# The system's Python, which is the one that sees Debian's packages.
PYTHON ?= /usr/bin/python3
JOBS := $(shell nproc)
export INSTALL_PACKAGES

ifeq ($(MAKELEVEL),0)
MAKEFLAGS += -j$(JOBS)
endif
MAKEFLAGS += --no-print-directory --no-builtin-rules
.DELETE_ON_ERROR:
.SECONDARY:
.DEFAULT_GOAL := all

CFLAGS ?= -O2 -g
SANITIZER_address := -O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all
SANITIZER_thread := -O1 -g1 -fsanitize=thread
WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wvla -Wstrict-prototypes -Wmissing-prototypes \
	$(if $(WERROR),-Werror)
HARDENING := $(if $(SANITIZE),,-D_FORTIFY_SOURCE=2) -fstack-protector-strong
OPTIONAL_LIBRARIES := $(if $(filter yes,$(WITH_POSTGRESQL)),libpq) \
	$(if $(filter yes,$(WITH_KAFKA)),rdkafka)
FEATURES := $(if $(filter yes,$(WITH_POSTGRESQL)),-DWITH_POSTGRESQL) \
	$(if $(filter yes,$(WITH_KAFKA)),-DWITH_KAFKA)

PREPROCESS = -std=gnu11 -D_GNU_SOURCE -I. $(FEATURES) $(if $(SANITIZE),-DCHECK_INVARIANTS) \
	$(LIBRARY_CFLAGS) $(CPPFLAGS)
CODEGEN = -pthread -fPIC -fvisibility=hidden -fno-omit-frame-pointer $(HARDENING) $(CFLAGS) \
	$(SANITIZER_$(SANITIZE))
COMPILE = $(CC) $(PREPROCESS) $(WARNINGS) $(CODEGEN)
LINK = $(CC) $(CODEGEN) -Wl,--as-needed,-z,relro,-z,now $(LDFLAGS)

objects_of = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))
files_under = $(sort $(shell find $(1) -name '$(2)'))

# Its name holds the optional libraries, so that changing them rebuilds everything.
LIBRARIES_MK := $(BUILD)/libraries-$(WITH_POSTGRESQL)-$(WITH_KAFKA).mk
$(LIBRARIES_MK): scripts/find-libraries scripts/install-packages
	@mkdir -p $(@D) && rm -f $(BUILD)/libraries-*.mk
	@scripts/find-libraries $(OPTIONAL_LIBRARIES) >/dev/null 2>&1 || \
		scripts/install-packages build $(OPTIONAL_LIBRARIES)
	@scripts/find-libraries $(OPTIONAL_LIBRARIES) >$@
ifneq ($(MAKECMDGOALS),clean)
include $(LIBRARIES_MK)
endif

$(BUILD)/obj/%.o: %.c $(LIBRARIES_MK)
	@mkdir -p $(@D)
	@echo "CC $<"
	@$(COMPILE) -MMD -MP -c -o $@ $<

# Thin archives keep each member's path, so two folders may hold files of one name.
$(BUILD)/obj/%.a:
	@rm -f $@ && $(AR) rcsT $@ $^

PROTO_SOURCES := $(call files_under,proto,*.c)
PROTO_ARCHIVE := $(BUILD)/obj/proto.a
$(PROTO_ARCHIVE): $(call objects_of,$(PROTO_SOURCES))

include daemon/rules.mk client/rules.mk tests/rules.mk packaging/rules.mk
-include $(if $(wildcard $(BUILD)/obj),$(call files_under,$(BUILD)/obj,*.d))

.PHONY: all run clean
run: all
	@scripts/install-packages run
	@scripts/run-example $(BUILD)

clean:
	rm -rf $(BUILD)
