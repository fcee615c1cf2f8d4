# make postgresql           the extension, for the server that PG_CONFIG names
# make install-postgresql   into that server's folders, with DESTDIR
PG_CONFIG ?= pg_config
EXTENSION_FOLDER := client/engines/postgresql
EXTENSION_OBJECTS := $(call objects_of,$(wildcard $(EXTENSION_FOLDER)/*.c))

# The server's headers count on these, and before version 16 they mark nothing as exported.
$(EXTENSION_OBJECTS): COMPILE += -isystem $(shell $(PG_CONFIG) --includedir-server) \
	-fno-strict-aliasing -fwrapv -fvisibility=default

$(BUILD)/postgresql/lookupd.so: $(EXTENSION_OBJECTS) $(BUILD)/liblookup.a
	@echo "LD $@"
	@mkdir -p $(@D)
	@$(LINK) -shared -Wl,--exclude-libs,ALL,-Bsymbolic -o $@ $^ $(LIBRARY_LIBS)

.PHONY: postgresql install-postgresql
postgresql: $(BUILD)/postgresql/lookupd.so

install-postgresql: postgresql
	install -D -m 755 -t "$(DESTDIR)$$($(PG_CONFIG) --pkglibdir)" $(BUILD)/postgresql/lookupd.so
	install -D -m 644 -t "$(DESTDIR)$$($(PG_CONFIG) --sharedir)/extension" \
		$(EXTENSION_FOLDER)/lookupd.control $(wildcard $(EXTENSION_FOLDER)/lookupd--*.sql)

# Its test skips where the server's headers are missing.
ifneq ($(filter test-integration,$(MAKECMDGOALS)),)
SERVER_HEADER := $(wildcard $(shell $(PG_CONFIG) --includedir-server 2>/dev/null)/postgres.h)
test-integration: $(if $(SANITIZE),,$(if $(SERVER_HEADER),postgresql))
endif

# The server's headers are among the benchmark's packages, so those come first.
.PHONY: bench-postgresql
bench: bench-postgresql
bench-postgresql: all
	@scripts/install-packages bench
	@$(if $(shell command -v $(PG_CONFIG)),$(MAKE) postgresql)
