# make [V=1] [STATIC=1] [CROSS_COMPILE=PREFIX-]   builds build/ctrprof
# make check                                      runs the unit tests; needs no privilege
# make lint [ANALYZE=1], make format              checks, or rewrites, the code's style
# make install [PREFIX=/usr/local] [DESTDIR=]
# make deb, make image [IMAGE=NAME]               a Debian package; a container image

VERSION := 0.1.0
O ?= build
PREFIX ?= /usr/local

ifeq ($(origin CC),default)
CC := $(CROSS_COMPILE)gcc
endif
CLANG ?= clang
BPFTOOL ?= $(firstword $(shell command -v bpftool) /usr/sbin/bpftool)
PKG_CONFIG ?= $(CROSS_COMPILE)pkg-config
PROTOC ?= protoc-c
CFLAGS ?= -O2 -g

ARCH := $(if $(filter aarch64-%,$(shell $(CC) -dumpmachine)),arm64,x86)
DEB_ARCH := $(ARCH:x86=amd64)
# The BPF programs take only integer types from <asm/>, so any machine's will do.
KERNEL_HEADERS := $(dir $(firstword $(wildcard /usr/include/*-linux-gnu/asm) /usr/include/asm))

PACKAGES := libbpf libdw libelf zlib libdeflate liblzma libzstd json-c ncursesw libseccomp libsodium libevent_core libevent_extra libprotobuf-c
WARNINGS := -Wall -Wextra -Wno-unused-parameter -Wshadow -Wundef -Wformat-security $(if $(WERROR),-Werror)
OUR_CFLAGS := -std=gnu11 -D_GNU_SOURCE -DVERSION='"$(VERSION)"' -DBUILD_DIRECTORY='"$(O)"' -iquote src -iquote . -isystem $(O)/gen \
	$(patsubst -I%,-isystem %,$(filter -I%,$(shell $(PKG_CONFIG) --cflags $(PACKAGES)))) \
	$(WARNINGS) -Wmissing-prototypes -fstack-protector-strong
# These have no pkg-config files on Debian 12, or we want their archives.
OTHER_LIBS := $(if $(filter x86,$(ARCH)),-l:libcapstone.a) -liberty -lmbedtls -lmbedx509 -lmbedcrypto -pthread
OUR_LIBS := $(shell $(PKG_CONFIG) --libs $(PACKAGES)) $(OTHER_LIBS)
STATIC_LIBS = $(shell $(PKG_CONFIG) --static --libs $(PACKAGES)) $(OTHER_LIBS)
BPF_CFLAGS := -target bpf -mcpu=v3 -O2 -g -std=gnu11 -iquote . -DTARGET_$(ARCH) -Ivmlinux -Ivmlinux/$(ARCH) $(WARNINGS) \
	-idirafter $(KERNEL_HEADERS)

ifeq ($(V),1)
say =
Q =
else ifneq ($(findstring s,$(firstword -$(MAKEFLAGS))),)
say = @
Q = @
else
say = @printf '  %-7s %s\n' $(1) $(2);
Q = @
endif

SOURCES := $(wildcard src/*/*.c src/*/$(ARCH)/*.c src/runtimes/*/*.c)
PROTO_HEADERS := $(patsubst src/export/%.proto,$(O)/gen/%.pb-c.h,$(wildcard src/export/*.proto))
OBJECTS := $(SOURCES:%.c=$(O)/%.o) $(PROTO_HEADERS:.h=.o)
# The static program shares all objects but those whose source tests for STATIC.
STATIC_SOURCES := $(shell grep -lw STATIC $(SOURCES))
STATIC_OBJECTS := $(STATIC_SOURCES:%.c=$(O)/static/%.o) $(filter-out $(STATIC_SOURCES:%.c=$(O)/%.o),$(OBJECTS))
# The sampler, and one object for each runtime.
RUNTIME_FILES := $(wildcard bpf/runtimes/*.h bpf/runtimes/*/step.h)
RUNTIME_OBJECTS := $(patsubst %.h,$(O)/%.o,$(subst /step.h,.h,$(RUNTIME_FILES)))
BPF_OBJECTS := $(O)/bpf/sampler.bpf.o $(RUNTIME_OBJECTS:.o=.bpf.o)
SKELETON := $(O)/gen/sampler.skel.h
BPF_SOURCES := $(sort $(wildcard bpf/*/*.[ch] bpf/*/*/*.h bpf/*/*/*/*.h vmlinux/*.h vmlinux/*/*.h) src/runtimes/table.c)

.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: FORCE all clean check unit-programs test-programs fuzz-programs arm64-programs release-programs lint format

all: $(O)/ctrprof

ifeq ($(STATIC),)
$(O)/ctrprof: $(OBJECTS)
	$(call say,LINK,$@) $(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(OUR_LIBS) $(LDLIBS)
else
$(O)/ctrprof: $(O)/static/ctrprof
	$(Q)cp -f $< $@
endif

$(O)/static/ctrprof: $(STATIC_OBJECTS)
	$(call say,LINK,$@) $(CC) $(CFLAGS) $(LDFLAGS) -static -o $@ $^ $(STATIC_LIBS) $(LDLIBS)

$(O)/static/%.o: %.c
	$(Q)mkdir -p $(@D)
	$(call say,CC,$<) $(CC) -DSTATIC $(OUR_CFLAGS) $(CPPFLAGS) $(CFLAGS) -MD -MP -c -o $@ $<

$(O)/%.o: %.c
	$(Q)mkdir -p $(@D)
	$(call say,CC,$<) $(CC) $(OUR_CFLAGS) $(CPPFLAGS) $(CFLAGS) -MD -MP -c -o $@ $<

$(O)/gen/%.pb-c.c $(O)/gen/%.pb-c.h: src/export/%.proto
	$(Q)mkdir -p $(@D)
	$(call say,PROTO,$<) $(PROTOC) --proto_path=$(<D) --c_out=$(O)/gen $<

$(O)/gen/%.o: $(O)/gen/%.c
	$(call say,CC,$<) $(CC) $(OUR_CFLAGS) $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

$(filter $(O)/src/export/%,$(OBJECTS)): $(PROTO_HEADERS)

$(O)/bpf/sampler.bpf.o: bpf/events/sampler.bpf.c
	$(Q)mkdir -p $(@D)
	$(call say,BPF,$<) $(CLANG) $(BPF_CFLAGS) -MMD -MP -c -o $@ $<

$(O)/bpf/runtimes/%.bpf.o: bpf/runtimes/%.h
	$(Q)mkdir -p $(@D)
	$(call say,BPF,$<) $(CLANG) $(BPF_CFLAGS) -DRUNTIME_FILE='"$<"' -MMD -MP -c -o $@ bpf/unwind/list.bpf.c

$(O)/bpf/runtimes/%.bpf.o: bpf/runtimes/%/step.h
	$(Q)mkdir -p $(@D)
	$(call say,BPF,$<) $(CLANG) $(BPF_CFLAGS) -DRUNTIME_FILE='"$<"' -MMD -MP -c -o $@ bpf/unwind/on_stack.bpf.c

# Linking drops the DWARF and keeps the BTF.
$(BPF_OBJECTS:.bpf.o=.o): %.o: %.bpf.o
	$(Q)$(BPFTOOL) gen object $@ $<

# Builds of the same sources can take over each other's pins, wherever and however they were made.
$(SKELETON): $(O)/bpf/sampler.o $(BPF_SOURCES)
	$(Q)mkdir -p $(@D)
	$(call say,SKEL,$@) $(BPFTOOL) gen skeleton $< name sampler_bpf >$@
	$(Q)echo "#define BPF_SOURCES_ID \"$$(cat $(BPF_SOURCES) | sha256sum | cut -c 1-16)\"" >>$@

$(filter $(O)/src/kernel/%,$(OBJECTS)): $(SKELETON)

$(RUNTIME_OBJECTS:=.gz): %.gz: %
	$(Q)gzip -9n <$< >$@

# A runtime's folder includes its BPF object as bytes, packed since most are never loaded.
$(filter $(O)/src/runtimes/%,$(OBJECTS)): $(RUNTIME_OBJECTS:=.gz)

# A page has one script and one style, so modules are joined: each after those that it imports.
WEB := src/view/web
$(O)/gen/svg.js: $(addprefix $(WEB)/,$(addsuffix .js,dom format names svg_frames svg_header svg))
$(O)/gen/report.js: $(addprefix $(WEB)/,$(addsuffix .js,dom format names data state query changes functions branches \
	scene canvas range timelines heat_map flame table findings toolbar report))
$(O)/gen/svg.css $(O)/gen/report.css: $(O)/gen/%.css: $(WEB)/colours.css $(WEB)/%.css
$(addprefix $(O)/gen/,svg.js report.js svg.css report.css):
	$(Q)mkdir -p $(@D)
	$(call say,JOIN,$@) sed -e '/^import {$$/,/^} from /d' -e '/^import /d' -e 's/^export //' $^ >$@

$(O)/src/view/flame.o $(O)/asan/src/view/flame.o: $(O)/gen/svg.js $(O)/gen/svg.css
$(O)/src/view/report.o $(O)/asan/src/view/report.o: $(O)/gen/report.js $(O)/gen/report.css $(WEB)/report.html

$(O)/src/kubectl/temporary.o $(O)/asan/src/kubectl/temporary.o: src/kubectl/pod.json

# For a node with no terminfo. ncurses takes a compiled entry from the environment.
$(O)/src/view/terminal.o: $(O)/gen/terminfo.h
$(O)/gen/terminfo.h:
	$(Q)mkdir -p $(@D)
	$(call say,TERM,$@) entry=$$(infocmp -0 -Q2 -q xterm) && echo "#define XTERM_TERMINFO \"$$entry\"" >$@

# Rewritten only when they change, so that `make STATIC=1` after `make` builds afresh.
FLAGS := $(CC) $(CLANG) $(STATIC) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS)
$(OBJECTS) $(STATIC_OBJECTS) $(BPF_OBJECTS): $(O)/flags
$(O)/flags: FORCE
	$(Q)mkdir -p $(@D)
	$(Q)echo '$(subst ',,$(FLAGS))' | cmp -s - $@ || echo '$(subst ',,$(FLAGS))' >$@

clean:
	rm -rf $(O)

include deploy/install.mk tests/tests.mk

-include $(wildcard $(O)/bpf/*.d $(O)/bpf/*/*.d $(O)/src/*/*.d $(O)/src/*/*/*.d $(O)/static/src/*/*.d $(O)/asan/*/*/*.d $(O)/asan/*/*/*/*.d $(O)/asan/*/*/*/*/*.d)
