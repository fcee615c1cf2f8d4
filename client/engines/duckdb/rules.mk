# make duckdb   the extension, in build/duckdb/
DUCKDB_OBJECTS := $(call objects_of,$(wildcard client/engines/duckdb/*.c))
DUCKDB_HEADERS := $(BUILD)/obj/duckdb-headers
DUCKDB_PLATFORM = linux_$(if $(filter aarch64-%,$(shell $(CC) -dumpmachine)),arm64,amd64)

$(DUCKDB_HEADERS)/duckdb.h: scripts/duckdb-headers
	@mkdir -p $(@D)
	@folder=$$(scripts/duckdb-headers) && cp "$$folder"/*.h $(@D)

$(DUCKDB_OBJECTS): COMPILE += -isystem $(DUCKDB_HEADERS)
$(DUCKDB_OBJECTS): $(DUCKDB_HEADERS)/duckdb.h

# DuckDB reads a footer: eight fields of 32 bytes, then 256 bytes for a signature.
$(BUILD)/duckdb/lookupd.duckdb_extension: $(DUCKDB_OBJECTS) $(BUILD)/liblookup.a $(PROTO_ARCHIVE)
	@echo "LD $@"
	@mkdir -p $(@D)
	@$(LINK) -shared -Wl,--exclude-libs,ALL,-Bsymbolic -o $@ $^ $(LIBRARY_LIBS)
	@{ printf '%-32s' '' '' '' C_STRUCT $(RELEASE) v1.2.0 $(DUCKDB_PLATFORM) 4; \
		printf '%256s' ''; } | tr ' ' '\000' >>$@

.PHONY: duckdb
duckdb: $(BUILD)/duckdb/lookupd.duckdb_extension

# Its tests and its benchmark are left out where the headers cannot be had.
test-integration bench: $(if $(SANITIZE),,$(if $(shell command -v npm),duckdb))
