PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share
SYSCONFDIR ?= $(if $(filter /usr,$(PREFIX)),,$(PREFIX))/etc
UNITDIR ?= $(PREFIX)/lib/systemd/system

# Each is SOURCE>DESTINATION, so that one list serves both install and uninstall. Destinations are
# shell variables, which lets a folder's name hold a space.
into = $(foreach file,$(2),$(file)>$(1)/$(notdir $(file)))
below = $(foreach file,$(call files_under,$(2),*.*),$(file)>$(1)/$(file:$(2)/%=%))
PROGRAM_FILES = $(call into,$$bin,$(BUILD)/lookupd $(BUILD)/lookupctl)
PLAIN_FILES = $(call into,$$lib,$(BUILD)/liblookup.a $(BUILD)/liblookup-code.a \
		$(BUILD)/$(LIBLOOKUP_SONAME)) \
	client/lookup.h>$$include/lookup.h \
	$(call into,$$data/lookupd,$(wildcard config/*.yml config/*.yaml config/*.schema.json config/grafana-*.json)) \
	$(call into,$$data/lookupd,$(wildcard client/engines/*/*.xml client/engines/*/*.py)) \
	$(call into,$$data/doc/lookupd,$(wildcard README.md CHANGELOG.md)) \
	$(call into,$$data/doc/lookupd/docs,$(wildcard docs/*.*)) \
	$(foreach name,lookupd lookupctl,packaging/completion.bash>$$completions/$(name))
# These name folders or the release, which are filled in.
TEMPLATE_FILES = packaging/liblookup.pc.in>$$lib/pkgconfig/liblookup.pc \
	$(call into,$$units,$(wildcard systemd/lookupd.*)) \
	$(foreach n,1 5 8,$(call into,$$data/man/man$(n),$(wildcard docs/man/*.$(n))))
CONFIG_FILES = config/lookupd.json>$$etc/lookupd.json $(call below,$$etc/tables,config/tables)

FOLDERS = set -e; umask 022; bin="$(DESTDIR)$(BINDIR)" lib="$(DESTDIR)$(LIBDIR)" \
	include="$(DESTDIR)$(INCLUDEDIR)" data="$(DESTDIR)$(DATADIR)" units="$(DESTDIR)$(UNITDIR)" \
	etc="$(DESTDIR)$(SYSCONFDIR)/lookupd" \
	completions="$(DESTDIR)$(DATADIR)/bash-completion/completions"
FILL_IN = sed -e 's|/usr/bin/lookup|$(BINDIR)/lookup|g; s|/etc/lookupd|$(SYSCONFDIR)/lookupd|g' \
	-e 's|/usr/share/doc/|$(DATADIR)/doc/|g; s|@PREFIX@|$(PREFIX)|; s|@LIBDIR@|$(LIBDIR)|' \
	-e 's|@INCLUDEDIR@|$(INCLUDEDIR)|; s|@RELEASE@|$(RELEASE)|'
# $(call for_each,FILES,COMMAND) runs the command with $from and $to set.
for_each = for pair in $(1:%="%"); do from=$${pair%%>*} to=$${pair\#*>}; $(2); done

.PHONY: install uninstall deb man
install: all
	@$(FOLDERS); \
	$(call for_each,$(PROGRAM_FILES),install -D "$$from" "$$to"); \
	$(call for_each,$(PLAIN_FILES),install -D -m 644 "$$from" "$$to"); \
	$(call for_each,$(TEMPLATE_FILES),$(FILL_IN) "$$from" | install -D -m 644 /dev/stdin "$$to"); \
	ln -sf $(LIBLOOKUP_SONAME) "$$lib/liblookup.so"; \
	if [ -e "$$etc/lookupd.json" ]; then echo "Kept $$etc/lookupd.json"; \
	else $(call for_each,$(CONFIG_FILES),[ -e "$$to" ] || install -D -m 644 "$$from" "$$to"); fi
	@$(if $(DESTDIR),,[ "$$(id -u)" != 0 ] || ldconfig)
	@echo "Installed under $(DESTDIR)$(PREFIX)"

# A config that was changed stays, with all the data beside it.
uninstall:
	@$(FOLDERS); \
	$(call for_each,$(PROGRAM_FILES) $(PLAIN_FILES) $(TEMPLATE_FILES),rm -f "$$to"); \
	rm -f "$$lib/liblookup.so"; \
	if cmp -s config/lookupd.json "$$etc/lookupd.json"; then \
		$(call for_each,$(CONFIG_FILES),! cmp -s "$$from" "$$to" || rm "$$to"); fi; \
	for own in "$$etc" "$$data/lookupd" "$$data/doc/lookupd"; do \
		[ ! -d "$$own" ] || find "$$own" -type d -empty -delete; done; \
	[ ! -d "$$etc" ] || echo "Kept $$etc"

DEB_FOLDER ?= $(BUILD)
deb: all
	@scripts/install-packages deb
	+@MAKE="$(MAKE)" packaging/build-deb $(RELEASE) "$(DEB_FOLDER)"

man: $(BUILD)/lookupctl
	@$(PYTHON) packaging/refresh_man.py $< docs/man
