# make java   build/java/lookupd.jar, with the JDK in JAVA_HOME or else that of the javac on PATH
JDK = $(or $(JAVA_HOME),$(patsubst %/bin/javac,%,$(realpath $(shell command -v javac))))
JAVAC = $(JDK)/bin/javac -encoding UTF-8 -Xlint:all -Werror
JAR = $(JDK)/bin/jar
JNI_HEADER := $(BUILD)/obj/java/lookupd_Native.h
JNI_INCLUDES = -isystem $(JDK)/include -isystem $(JDK)/include/linux -isystem $(dir $(JNI_HEADER))
JAVA_CLASSES := $(BUILD)/obj/java/classes
# As Java's os.name and os.arch spell it.
JAVA_PLATFORM = Linux-$(subst x86_64,amd64,$(shell uname -m))

.PHONY: java jdk print-jni-flags
jdk:
	@test -x "$(JDK)/bin/javac" || scripts/install-packages java

$(JNI_HEADER): $(wildcard client/java/lookupd/*.java) | jdk
	@echo "JAVAC client/java" >&2
	@rm -rf $(@D)
	@$(JAVAC) --release 11 -h $(@D) -d $(JAVA_CLASSES) $^

$(BUILD)/obj/client/java/native.o: $(JNI_HEADER)
$(BUILD)/obj/client/java/native.o: private COMPILE += $(JNI_INCLUDES)

# liblookup's thread may outlive a class loader, so the library is never unloaded.
$(BUILD)/java/lookupd.jar: $(BUILD)/obj/client/java/native.o $(BUILD)/liblookup.a $(PROTO_ARCHIVE)
	@echo "JAR $@"
	@mkdir -p $(@D)
	@$(LINK) -shared -Wl,--exclude-libs,ALL,-Bsymbolic,-z,defs,-z,nodelete,--strip-debug \
		-o $(JAVA_CLASSES)/lookupd/$(JAVA_PLATFORM).so $^ $(LIBRARY_LIBS)
	@$(JAR) --create --file $@ -C $(JAVA_CLASSES) .

java: $(BUILD)/java/lookupd.jar

print-jni-flags: $(JNI_HEADER)
	@echo $(JNI_INCLUDES)
