# make trino   the plugin, against the Trino in TRINO_HOME or else one from conda-forge
include client/java/rules.mk

TRINO_HOME ?= $(dir $(shell scripts/conda-program trino trino-server trino-server=434))../opt/trino-server
TRINO_PLUGIN := $(BUILD)/trino/lookupd
TRINO_CLASSES := $(BUILD)/obj/trino/classes
TRINO_SERVICES := $(TRINO_CLASSES)/META-INF/services

$(TRINO_PLUGIN)/lookupd.jar: $(BUILD)/java/lookupd.jar
	@install -D -m 644 $< $@

$(BUILD)/obj/trino/Functions.java: client/engines/trino/Signatures.java | jdk
	@$(JAVAC) -d $(@D) $<
	@$(JDK)/bin/java -cp $(@D) Signatures >$@

# The classfile warnings are about annotations that Trino's own jars name and lack.
$(TRINO_PLUGIN)/lookupd-trino.jar: $(wildcard client/engines/trino/lookupd/trino/*.java) \
		$(BUILD)/obj/trino/Functions.java $(JNI_HEADER)
	@echo "JAR $@"
	@rm -rf $(TRINO_CLASSES) && mkdir -p $(TRINO_SERVICES) $(@D)
	@lib="$(TRINO_HOME)/lib"; test -d "$$lib" || { echo "Set TRINO_HOME to Trino's folder" >&2; exit 1; }; \
		$(JAVAC) --release 17 -proc:none -Xlint:-classfile -cp "$(JAVA_CLASSES):$$lib/*" \
		-d $(TRINO_CLASSES) $(filter %.java,$^)
	@echo lookupd.trino.LookupPlugin >$(TRINO_SERVICES)/io.trino.spi.Plugin
	@$(JAR) --create --file $@ -C $(TRINO_CLASSES) .

.PHONY: trino lint-java
trino: $(TRINO_PLUGIN)/lookupd.jar $(TRINO_PLUGIN)/lookupd-trino.jar
lint-java: $(TRINO_PLUGIN)/lookupd-trino.jar
test-engines: trino
