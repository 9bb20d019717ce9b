# Test programs and style checks. Included by the Makefile.

# ---- Unit tests, under sanitizers. Each takes from this library only what it uses ----

UNIT_SOURCES := $(filter-out src/cli/main.c src/view/terminal.c,$(SOURCES))
UNIT_TESTS := $(patsubst tests/unit/%.c,$(O)/tests/unit/%,$(wildcard tests/unit/*.c))

# With clang, and with libFuzzer's probes, so that the fuzz targets share these objects.
SANITIZE := -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all

SANITIZED_LINK = $(CLANG) $(SANITIZE) $(LDFLAGS) -o $@ $^ $(OUR_LIBS) -lcmocka
SANITIZED_CC = $(CLANG) $(OUR_CFLAGS) $(CPPFLAGS) -Wno-string-concatenation -g $(SANITIZE) -MD -MP -c -o $@ $<
$(O)/asan/%.o: %.c
	$(Q)mkdir -p $(@D)
	$(call say,CC,$<) $(SANITIZED_CC)

# The analysis of arm64's instructions runs on any machine. Rules have one size on both.
$(O)/asan/arm64/%.o: %.c
	$(Q)mkdir -p $(@D)
	$(call say,CC,$<) $(SANITIZED_CC) -DTARGET_arm64

ARM64_ANALYSIS := $(patsubst %.c,$(O)/asan/arm64/%.o,$(wildcard $(addprefix src/elf/,flow*.c frame_state.c code_graph.c generated.c arm64/*.c)))
$(O)/tests/fuzz/arm64_code: $(O)/asan/arm64/tests/fuzz/code.o $(ARM64_ANALYSIS) $(O)/asan/libctrprof.a
	$(Q)mkdir -p $(@D)
	$(call say,LINK,$@) $(SANITIZED_LINK) -fsanitize=fuzzer

$(filter $(O)/asan/src/kernel/%,$(UNIT_SOURCES:%.c=$(O)/asan/%.o)): $(SKELETON)
$(filter $(O)/asan/src/runtimes/%,$(UNIT_SOURCES:%.c=$(O)/asan/%.o)): $(RUNTIME_OBJECTS:=.gz)

$(filter $(O)/asan/src/export/%,$(UNIT_SOURCES:%.c=$(O)/asan/%.o)): $(PROTO_HEADERS)

$(O)/asan/libctrprof.a: $(UNIT_SOURCES:%.c=$(O)/asan/%.o) $(PROTO_HEADERS:.h=.o)
	$(Q)rm -f $@
	$(call say,AR,$@) $(AR) qcs $@ $^

$(O)/tests/%: $(O)/asan/tests/%.o $(O)/asan/libctrprof.a
	$(Q)mkdir -p $(@D)
	$(call say,LINK,$@) $(SANITIZED_LINK) $(if $(filter fuzz/%,$*),-fsanitize=fuzzer)

unit-programs: $(UNIT_TESTS)

check: $(UNIT_TESTS) $(O)/workloads/job-bfd
	$(Q)for test in $(UNIT_TESTS); do $$test || exit; done

# ---- Workloads: built as code in images is, with no frame pointers ----

W := $(O)/workloads
WORK_CFLAGS := -O2 -D_GNU_SOURCE -fomit-frame-pointer -fno-optimize-sibling-calls -fno-toplevel-reorder \
	-fno-ipa-icf -fno-ipa-cp -fno-ipa-sra -fno-ipa-ra $(WARNINGS)
WORK_DEPS := tests/workloads/burn.h tests/tests.mk

JOB_bfd := -fuse-ld=bfd
JOB_gold := -fuse-ld=gold
JOB_lld := -fuse-ld=lld
JOB_mold := -fuse-ld=mold
JOB_nopie := -no-pie
JOB_static := -static
JOB_staticpie := -static-pie
JOB_noid := -Wl,--build-id=none -DLEAF=leaf_noid
JOB_debugframe := -g -fno-asynchronous-unwind-tables
JOB_fp := -fno-asynchronous-unwind-tables -fno-omit-frame-pointer -O0
JOB_32 := -m32
STACKS_signed := -mbranch-protection=standard
JOB_debug := -g
JOB_zdebug := -g -gz
JOB_VARIANTS := bfd gold lld mold nopie static staticpie noid debugframe fp 32 debug zdebug musl muslstatic
STACKS_32 := -m32 -idirafter $(KERNEL_HEADERS)
STACKS_fp := -fno-omit-frame-pointer
STACKS_lld := -fuse-ld=lld
STACKS_mold := -fuse-ld=mold
CART_gcc4 := g++ -gdwarf-4
CART_gcc5 := g++ -gdwarf-5
CART_clang4 := clang++ -gdwarf-4
CART_clang5 := clang++ -gdwarf-5
INLINED_plain := -g
INLINED_split4 := -gdwarf-4 -gsplit-dwarf
INLINED_split5 := -gdwarf-5 -gsplit-dwarf
NAMES_WORKLOADS := $(addprefix inlined-,plain split4 split5 headerless)

WORKLOADS := $(addprefix $(W)/,$(NAMES_WORKLOADS) work waits leak tick jit deep unusual seal deny scheduler.bpf.o stalling_fs python-shared Chains.class Ledger.class Mixed.class Shop.class libshop.so addon.node hostile library.so library-stripped.so \
	$(addprefix job-,$(JOB_VARIANTS) $(shell seq 101 150)) \
	$(addprefix stacks-,plain fp lld mold 32 musl) $(addprefix cart-,gcc4 gcc5 clang4 clang5) \
	crab-legacy crab-v0 gopher gopher-pie gopher-cgo gopher-cgopie gopher-debug)

$(W):
	$(Q)mkdir -p $@

$(W)/work $(W)/waits $(W)/leak $(W)/tick $(W)/jit $(W)/deep: $(W)/%: tests/workloads/%.c $(WORK_DEPS) | $(W)
	$(call say,CC,$@) $(CC) $(WORK_CFLAGS) -o $@ $<

$(W)/unusual: tests/workloads/unusual.c tests/workloads/unusual-$(ARCH).S $(WORK_DEPS) | $(W)
	$(call say,CC,$@) $(CC) $(WORK_CFLAGS) -o $@ $(filter %.c %.S,$^)

$(W)/seal: tests/workloads/seal.c $(WORK_DEPS) | $(W)
	$(call say,CC,$@) $(CC) $(WORK_CFLAGS) -o $@ $< -lcrypto

$(W)/deny: tests/workloads/deny.c | $(W)
	$(call say,CC,$@) $(CC) -O2 $(WARNINGS) -o $@ $< -lseccomp

$(W)/scheduler.bpf.o: tests/workloads/scheduler.bpf.c | $(W)
	$(call say,BPF,$@) $(CLANG) -target bpf -O2 -g $(WARNINGS) -c -o $@ $<

$(W)/stalling_fs: tests/workloads/stalling_fs.c | $(W)
	$(call say,CC,$@) $(CC) -O2 $(WARNINGS) -o $@ $< $$($(PKG_CONFIG) --cflags --libs fuse3)

# The same number of bytes, ending in a space and digits.
$(W)/hostile: $(W)/work
	$(call say,SED,$@) LC_ALL=C sed 's/HOSTILE_SYMBOL_PLACEHOLDER/x;<b>\&"\x1b[2J\xc0\n]]>日本 123/' $< >$@
	$(Q)chmod +x $@

$(W)/library.so: tests/workloads/library.c $(WORK_DEPS) | $(W)
	$(call say,CC,$@) $(CC) $(WORK_CFLAGS) -shared -fPIC -o $@ $<

$(W)/library-stripped.so: $(W)/library.so
	$(call say,STRIP,$@) strip -o $@ $<

# job-101 to job-150 differ in the name of their leaf.
$(W)/job-1%: tests/workloads/job.c $(WORK_DEPS) | $(W)
	$(Q)$(CC) $(WORK_CFLAGS) -DLEAF=leaf_1$* -o $@ $<

$(W)/stacks-musl: tests/workloads/stacks.c $(WORK_DEPS) | $(W)
	$(call say,CC,$@) musl-gcc $(WORK_CFLAGS) -o $@ $<

$(W)/job-musl $(W)/job-muslstatic: tests/workloads/job.c $(WORK_DEPS) | $(W)
	$(call say,CC,$@) musl-gcc $(WORK_CFLAGS) $(if $(findstring static,$(@F)),-static) -o $@ $<

$(W)/job-%: tests/workloads/job.c $(WORK_DEPS) | $(W)
	$(call say,CC,$@) $(CC) $(WORK_CFLAGS) $(JOB_$*) -o $@ $<

$(W)/stacks-%: tests/workloads/stacks.c $(WORK_DEPS) | $(W)
	$(call say,CC,$@) $(CC) $(WORK_CFLAGS) $(STACKS_$*) -o $@ $<

$(W)/inlined-headerless $(W)/stacks-headerless: $(W)/%-headerless: tests/workloads/%.c $(WORK_DEPS) | $(W)
	$(call say,CC,$@) $(CC) $(WORK_CFLAGS) -rdynamic -o $@ $<
	$(Q)llvm-objcopy --strip-sections $@

$(W)/inlined-%: tests/workloads/inlined.c $(WORK_DEPS) | $(W)
	$(call say,CC,$@) $(CC) $(WORK_CFLAGS) $(INLINED_$*) -c -o $@.o $< && $(CC) -o $@ $@.o

$(W)/cart-%: tests/workloads/cart.cc $(WORK_DEPS) | $(W)
	$(call say,CXX,$@) $(CART_$*) -O1 -o $@ $<

$(W)/crab-%: tests/workloads/crab.rs | $(W)
	$(call say,RUSTC,$@) MAKEFLAGS= rustc -O $(if $(filter v0,$*),-C symbol-mangling-version=v0) -o $@ $<

$(W)/python-shared: tests/workloads/python-shared.c | $(W)
	$(call say,CC,$@) $(CC) -O2 -o $@ $< -lpython3.11

JDK := /usr/lib/jvm/java-17-openjdk-amd64
JNI_HEADERS := -isystem $(JDK)/include -isystem $(JDK)/include/linux

$(W)/libshop.so: tests/workloads/shop.c | $(W)
	$(call say,CC,$@) $(CC) -O2 -fno-optimize-sibling-calls -shared -fPIC $(JNI_HEADERS) -o $@ $<

$(W)/addon.node: tests/workloads/addon.c | $(W)
	$(call say,CC,$@) $(CC) -O2 -shared -fPIC -o $@ $<

$(W)/%.class: tests/workloads/scripts/%.java | $(W)
	$(call say,JAVAC,$@) $(JDK)/bin/javac -Xlint:all -Werror -encoding UTF-8 --release 8 -d $(W) $<

GO ?= go
$(W)/gophe%: $(wildcard tests/workloads/gopher/*) | $(W)
	$(call say,GO,$@) cd tests/workloads/gopher && GOCACHE=$(abspath $(O))/go-cache GOPATH=$(abspath $(O))/go-path \
		GOARCH=$(DEB_ARCH) CGO_ENABLED=$(if $(findstring cgo,$*),1,0) CC=$(CC) $(GO) build -buildvcs=false \
		$(if $(findstring pie,$*),-buildmode=pie) $(if $(findstring debug,$*),,-ldflags='-s -w') -o $(abspath $@)

ORACLES := $(patsubst tests/oracles/%.c,$(O)/tests/oracles/%,$(wildcard tests/oracles/*.c))

fuzz-programs: $(patsubst %.c,$(O)/%,$(wildcard tests/fuzz/*.c)) $(O)/tests/fuzz/arm64_code \
	$(addprefix $(W)/,job-bfd job-lld job-fp job-debugframe job-32 library.so python-shared gopher $(NAMES_WORKLOADS))

# What the arm64 guest runs, from a cross build.
ARM64_PROGRAMS := $(O)/ctrprof $(addprefix $(W)/,work waits leak tick unusual $(addprefix job-,$(shell seq 101 111) bfd lld noid) \
	$(addprefix stacks-,plain fp lld mold signed headerless) library.so libshop.so Shop.class gopher $(NAMES_WORKLOADS))
arm64-programs: $(ARM64_PROGRAMS)

# What the roots of other Debian releases build and run.
RELEASE_PROGRAMS := $(O)/ctrprof \
	$(addprefix $(W)/,work waits leak tick unusual stacks-plain $(addprefix inlined-,plain split4 split5) $(addprefix job-,$(shell seq 101 110) bfd))
release-programs: $(RELEASE_PROGRAMS)

test-programs: fuzz-programs $(O)/make_store $(O)/ctrprof $(O)/static/ctrprof $(UNIT_TESTS) $(ORACLES) $(WORKLOADS)

$(O)/floor: tools/benchmark/floor.c
	$(call say,CC,$@) $(CC) $(OUR_CFLAGS) $(CFLAGS) -o $@ $< -lbpf

$(O)/make_store: $(O)/tools/benchmark/make_store.o $(filter $(O)/src/base/% $(O)/src/profile/% %/archive.o %/intervals.o,$(OBJECTS))
	$(call say,LINK,$@) $(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(OUR_LIBS)

# ---- Style ----

C_FILES := $(wildcard bpf/*/*.[ch] bpf/*/*/*.h bpf/*/*/*/*.h vmlinux/*.h vmlinux/*/*.h src/*/*.[ch] src/*/*/*.[ch] tools/*/*.c tests/*/*.[ch] tests/*/*.cc tests/*/*/*.c)
SHELL_FILES := .ci/run tools/test tools/demo tools/guest tools/root tools/bench tools/benchmark/turn tools/fuzz tests/lib/kubectl $(wildcard tools/lib/* tools/*/*.sh tests/*/*.bats tests/*/*.sh)
PYTHON_FILES := $(wildcard tools/*/*.py tests/*/*.py tests/*/*/*.py)
WEB_FILES := $(wildcard src/*/*/*.js src/*/*/*.css tools/*/*.js tests/*/*.js tests/*/*/*.js)
GO_FOLDERS := tests/workloads/gopher tests/oracles/backends
JAVA_FILES := $(wildcard tests/*/*/*.java)
BIOME ?= $(wildcard $(O)/full/biome/bin/biome)
# clang-tidy's static analyzer takes five times as long as its other checks, so it needs ANALYZE=1.
TIDY := $(O)/$(if $(ANALYZE),analyzed,tidy)
TIDIED := $(patsubst %,$(TIDY)/%,$(filter-out bpf/unwind/%.bpf.c,$(filter %.c %.cc,$(C_FILES))) $(RUNTIME_FILES))
tidy = clang-tidy --quiet $(if $(ANALYZE),,'--checks=-clang-analyzer-*') $(1) -- \
	-fno-caret-diagnostics -Xclang -analyzer-config -Xclang max-nodes=50000

# A runtime's program is checked once with each runtime that is built into it.
$(TIDY)/bpf/runtimes/%: bpf/runtimes/% $(filter bpf/%,$(C_FILES)) .clang-tidy
	$(Q)mkdir -p $(@D)
	$(call say,TIDY,$<) $(call tidy,bpf/unwind/$(if $(filter %/step.h,$<),on_stack,list).bpf.c) $(BPF_CFLAGS) -DRUNTIME_FILE='"$<"'
	$(Q)touch $@

$(TIDY)/%: % $(filter %.h,$(C_FILES)) $(wildcard .clang-tidy */.clang-tidy) $(SKELETON) $(PROTO_HEADERS) $(O)/gen/terminfo.h
	$(Q)mkdir -p $(@D)
	$(call say,TIDY,$<) $(call tidy,$<) $(if $(findstring /arm64,$<),-DTARGET_arm64) \
		$(if $(filter bpf/%,$<),$(BPF_CFLAGS),$(if $(filter tests/workloads/%,$<),-D_GNU_SOURCE -isystem /usr/include/fuse3 $(JNI_HEADERS),$(OUR_CFLAGS) -isystem /usr/include/python3.11))
	$(Q)touch $@

lint: $(TIDIED)
	$(call say,LAYERS,check) python3 tools/lint/layers.py
	$(call say,FORMAT,check) clang-format --dry-run --Werror $(C_FILES) $(JAVA_FILES)
	$(call say,GOFMT,check) ! gofmt -l $(GO_FOLDERS) | grep .
	$(call say,PYTHON,check) black --quiet --check --diff --line-length 100 $(PYTHON_FILES) && flake8 $(PYTHON_FILES) && \
		mypy --strict --no-error-summary --cache-dir $(O)/mypy $(filter tools/%,$(PYTHON_FILES))
	$(if $(BIOME),$(call say,BIOME,check) $(BIOME) ci --colors=off --error-on-warnings --config-path .biome.json $(WEB_FILES))
	$(call say,TSC,check) tsc --noEmit --allowJs --checkJs --strict --target es2022 --lib es2022,dom,dom.iterable $(filter src/%.js,$(WEB_FILES))
	$(call say,SHELL,check) shellcheck --external-sources --source-path=SCRIPTDIR $(SHELL_FILES)

format:
	clang-format -i $(C_FILES) $(JAVA_FILES)
	black --quiet --line-length 100 $(PYTHON_FILES)
	$(if $(BIOME),$(BIOME) format --write --config-path .biome.json $(WEB_FILES))
	gofmt -w $(GO_FOLDERS)
