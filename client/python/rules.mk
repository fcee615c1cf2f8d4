# `make python` puts the package in $(BUILD)/python, for PYTHONPATH. pip goes through setup.py.
PYTHON_PACKAGE := $(BUILD)/python/lookupd
PYTHON_OBJECTS := $(call objects_of,$(wildcard client/python/native/*.c))
PYTHON_FILES := $(patsubst client/%,$(BUILD)/%,$(wildcard client/python/lookupd/*.py*))

$(PYTHON_OBJECTS): PREPROCESS += \
	-isystem $(shell $(PYTHON) -c 'import sysconfig; print(sysconfig.get_path("include"))')

$(PYTHON_PACKAGE)/_native.abi3.so: $(PYTHON_OBJECTS) $(LIBLOOKUP_OBJECTS) $(PROTO_ARCHIVE)
	@mkdir -p $(@D)
	@echo "LD $@"
	@$(LINK) -shared -Wl,-Bsymbolic -o $@ $^ $(LIBRARY_LIBS)

$(PYTHON_FILES): $(BUILD)/%: client/%
	@install -D -m 644 $< $@

.PHONY: python
python: $(PYTHON_PACKAGE)/_native.abi3.so $(PYTHON_FILES)

test-engines bench $(if $(SANITIZE),,test-integration): python
