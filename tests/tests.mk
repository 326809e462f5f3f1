# Set-up, tests, linters, the demo and the benchmarks. Included by the Makefile.
#
#   make check                     the unit tests and the quick process tests; installs nothing
#   make test                      everything, then everything again under ASan and UBSan
#   make test-unit | test-e2e      one half, without the sanitizers
#   make test-plain | test-sanitized
#   make test FILTER='handshake/*' only the tests whose suite/name matches the pattern
#   make test VERBOSE=1            name each test as it passes or is skipped
#   make test-unified              limits and usage, in a virtual machine that has only cgroup v2
#   make bench BENCH=startup       only the benchmarks named
#   make chaos ROUNDS=500 SEED=1   random escapes and endings; the seed is the clock's by default

# The distribution's interpreter, since that is the one that sees python3-jsonschema.
PYTHON ?= $(firstword $(wildcard /usr/bin/python3) python3)
JOBS ?= $(shell nproc)
# End-to-end tests spend most of their time waiting.
E2E_JOBS ?= 4
# Third-party programs for the tests, shared by every build.
TOOLS ?= build/tools
RUFF_VERSION := 0.17.8
MYPY_VERSION := 2.5.0
APPTAINER_VERSION := 1.4.5
AGENTENV_VERSION := 0.9.1364

TESTS := $(BUILD)/tests
objects_of = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))

UNIT_SOURCES ?= $(wildcard tests/unit/*.c)
E2E_SOURCES ?= $(wildcard tests/e2e/*.c tests/support/*.c)
TEST_OBJECTS := $(call objects_of,$(UNIT_SOURCES) $(E2E_SOURCES))
FIXTURE_SOURCES := $(wildcard $(addprefix tests/fixtures/*.,c sh py))
FIXTURES := $(patsubst tests/fixtures/%,$(TESTS)/bin/%,$(basename $(FIXTURE_SOURCES)))
FIXTURES += $(patsubst tests/fakes/%.py,$(TESTS)/bin/%,$(wildcard tests/fakes/*.py))
BENCH_DRIVERS := $(patsubst tests/%.c,$(TESTS)/%,$(wildcard tests/bench/*.c))
RUFF := $(BUILD)/venv-ruff-$(RUFF_VERSION)/bin/ruff
MYPY := $(BUILD)/venv-mypy-$(MYPY_VERSION)/bin/mypy

.PHONY: setup test test-plain test-sanitized test-unit test-e2e test-programs demo bench chaos format
.PHONY: test-clients lint lint-format lint-tidy lint-python lint-shell lint-warnings lint-layers

setup:
	@sh tests/tools/setup.sh

# With `setup` among the goals, nothing may start before it has finished, even under -j.
$(call objects_of,$(SOURCES)) $(TEST_OBJECTS) $(FIXTURES) $(BENCH_DRIVERS) $(TESTS)/chaos $(RUFF) \
test test-plain test-sanitized lint lint-format lint-tidy lint-shell lint-warnings format: \
	| $(filter setup,$(MAKECMDGOALS))

# A sub-make that uses every core, unless the caller has chosen a number of jobs.
IN_PARALLEL = --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(JOBS))

# Tests

$(TESTS)/product.a: $(OBJECTS)
	@mkdir -p $(@D)
	$(call BRIEFLY,AR) rm -f $@ && $(AR) rcs $@ $^

$(TESTS)/unit: $(call objects_of,$(UNIT_SOURCES)) $(TESTS)/product.a
$(TESTS)/e2e: $(call objects_of,$(E2E_SOURCES))
$(TESTS)/unit $(TESTS)/e2e:
	@mkdir -p $(@D)
	$(call BRIEFLY,LINK) $(LINK) -o $@ $^ -lcriterion $(LDLIBS)

# Fixtures and drivers are never sanitized: they must stay cheap to start and to fork.
BUILD_TOOL = $(CC) $(LANGUAGE) $(WARNINGS) $(WERROR) -O2 -pthread -o $@ $<

$(TESTS)/bin/%: tests/fixtures/%.c
	@mkdir -p $(@D)
	$(call BRIEFLY,CC) $(BUILD_TOOL)

$(TESTS)/bin/%: tests/fixtures/%.sh
	$(call BRIEFLY,COPY) install -D $< $@

$(TESTS)/bin/%: tests/fixtures/%.py
	$(call BRIEFLY,COPY) install -D $< $@

$(TESTS)/bin/%: tests/fakes/%.py
	$(call BRIEFLY,COPY) install -D $< $@

$(TESTS)/bin/custody: $(BUILD)/custody
	$(call BRIEFLY,COPY) install -D $< $@

$(TESTS)/examples/%: docs/examples/%
	$(call BRIEFLY,COPY) install -D $< $@

$(TOOLS)/clients-installed: tests/tools/clients.sh | $(filter setup,$(MAKECMDGOALS))
	@PYTHON=$(PYTHON) sh $< $(TOOLS) && touch $@

# test-clients installs every third-party program. tests/tools/needs.sh picks among its parts.
.PHONY: test-docker-clients
test-clients: test-docker-clients
test-docker-clients: $(TOOLS)/clients-installed

.PHONY: test-apptainer
test-clients: test-apptainer
# After the Docker clients, if they are wanted, since two micromambas would only wait for each other.
test-apptainer: | $(if $(FILTER),,test-docker-clients) $(filter setup,$(MAKECMDGOALS))
	@sh tests/tools/conda_program.sh $(TOOLS)/apptainer apptainer $(APPTAINER_VERSION)

.PHONY: test-agentenv lint-types
test-clients: test-agentenv
test-agentenv: $(patsubst tests/%,$(TESTS)/%,$(wildcard tests/agentenv/*.py)) \
	| $(filter setup,$(MAKECMDGOALS))
	@sh tests/tools/python_package.sh $(TOOLS)/agentenv agentenv-framework==$(AGENTENV_VERSION)

$(TESTS)/agentenv/%: tests/agentenv/%
	$(call BRIEFLY,COPY) install -D $< $@

# Tests find the source and the third-party programs through built_path().
.PHONY: test-paths
test-paths:
	@mkdir -p $(TESTS) && pwd >$(TESTS)/source && ln -sfn $(abspath $(TOOLS)) $(TESTS)/tools

EXAMPLES := $(patsubst docs/%,$(TESTS)/%,$(shell find docs/examples -type f))
E2E_CORE := $(TESTS)/e2e $(TESTS)/bin/custody $(FIXTURES)
CRITERION_FLAGS = $(if $(FILTER),--filter '$(FILTER)') $(if $(VERBOSE),--verbose)

# All that the end-to-end tests need and that is built here, not installed.
.PHONY: test-e2e-programs
test-e2e-programs: $(PROGRAMS) $(E2E_CORE) $(EXAMPLES) test-paths

test-programs: $(TESTS)/unit test-e2e-programs test-clients $(TESTS)/chaos

# A leak is reported after Criterion has counted the test as passed, so reports are looked for.
UNIT_REPORT = $(abspath $(TESTS))/unit-report
test-unit: $(TESTS)/unit
	@rm -f $(UNIT_REPORT).*
	@ASAN_OPTIONS=log_path=$(UNIT_REPORT) $(TESTS)/unit $(CRITERION_FLAGS); status=$$?; \
		! cat $(UNIT_REPORT).* 2>/dev/null && exit $$status

test-e2e: test-e2e-programs $(if $(FILTER),,test-clients)
ifneq ($(FILTER),)
	@needs=$$(bash tests/tools/needs.sh $(TESTS)/e2e '$(FILTER)') && \
		{ [ -z "$$needs" ] || $(MAKE) --no-print-directory $$needs; }
endif
	@rm -rf $(TESTS)/receipts
	$(TESTS)/e2e --jobs $(E2E_JOBS) $(CRITERION_FLAGS) \
		$(if $(FILTER),,$(if $(LEFT_OUT),--filter '!(@($(subst $() ,|,$(LEFT_OUT))))'))
	@$(PYTHON) tests/tools/check_receipts.py docs/receipt.schema.json $(TESTS)/receipts

# The suites that are quick, and need no engine, no Python and nothing that has to be installed.
CHECK_SUITES := auto_masking batch_input cleanup descendants doubts exec handshake harness journal \
	keep_process masking modes order owner pass_signal privileges receipt signals status stop_order \
	stop_signal stopping streams sweep tmpdir verdict

.PHONY: check check-programs
check-programs: $(TESTS)/unit $(E2E_CORE)
	@:

check: | $(filter setup,$(MAKECMDGOALS))
	@$(MAKE) $(IN_PARALLEL) check-programs
	@$(MAKE) --no-print-directory test-unit
	@$(TESTS)/e2e --jobs $(E2E_JOBS) $(if $(VERBOSE),--verbose) \
		--filter '$(or $(FILTER),@($(subst $() ,|,$(CHECK_SUITES)))/*)'

test-plain:
	@$(MAKE) $(IN_PARALLEL) $(if $(FILTER),$(TESTS)/unit test-e2e-programs,test-programs)
	@$(MAKE) --no-print-directory test-unit
	@$(MAKE) --no-print-directory test-e2e

# gcc's shared UBSan runtime ignores log_path beside ASan's, so both are linked statically.
SANITIZE := -O1 -g -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all
# These spend their time in other programs, and reach little C that the other tests do not.
NOT_SANITIZED := agentenv_kill/* agentenv_weakness/* agentenv/doctor_lists_* sandbox_podman/* \
	conformance/apptainer conformance/podman conformance/*_there conformance/*_inside \
	conformance/*_as_user escapes/*_as_user sandbox_modal_direct/conformance \
	sandbox_modal_direct/terminate_*
test-sanitized:
	@$(MAKE) $(IN_PARALLEL) programs
	@$(MAKE) --no-print-directory test-plain BUILD=$(BUILD)/sanitized CC=gcc FORTIFY= \
		TESTED_STATIC=$(TESTED_STATIC) LEFT_OUT='$(NOT_SANITIZED)' \
		CFLAGS='$(SANITIZE)' LDFLAGS='-static-libasan -static-libubsan'

test:
	@$(MAKE) --no-print-directory test-plain
ifeq ($(FILTER),)
	@$(MAKE) --no-print-directory test-vectors
	@$(MAKE) --no-print-directory test-statistics
	@$(MAKE) --no-print-directory test-bindings
endif
	@$(MAKE) --no-print-directory test-sanitized

$(TESTS)/chaos: $(wildcard tests/chaos/*.[ch])
	@mkdir -p $(@D)
	$(call BRIEFLY,CC) $(CC) $(LANGUAGE) $(WARNINGS) $(WERROR) -O2 -o $@ $(filter %.c,$^)

ROUNDS ?= 500
chaos: $(TESTS)/chaos $(TESTS)/bin/custody $(FIXTURES)
	@$(TESTS)/chaos $(TESTS)/bin $(ROUNDS) $(E2E_JOBS) $(SEED)

.PHONY: test-unified
test-unified: $(addprefix $(TESTS)/bin/,custody consume mark await)
	@sh tests/tools/machine.sh $(TOOLS)/machine
	@sh tests/unified/boot.sh $(TOOLS)/machine $(TESTS)/bin '$(FILTER)'

-include $(TEST_OBJECTS:.o=.d)
include tests/hosts/hosts.mk
include tests/bindings.mk
include $(filter-out tests/hosts/%,$(wildcard tests/*/*.mk))
include tests/fakes/cloud/cloud.mk

# Linters

files_named = $(sort $(shell find helper bridge teardown supervisor tests docs -name '$(1)'))
C_FILES = $(call files_named,*.[ch])
PYTHON_FILES = $(call files_named,*.py)
RUFF_FLAGS := --no-cache --line-length 100 --target-version py39

$(RUFF):
	$(PYTHON) -m venv $(dir $(@D))
	$(@D)/pip install --quiet --disable-pip-version-check ruff==$(RUFF_VERSION)

$(MYPY): | $(filter setup,$(MAKECMDGOALS))
	$(PYTHON) -m venv $(dir $(@D))
	$(@D)/pip install --quiet --disable-pip-version-check mypy==$(MYPY_VERSION)

# lint-compiled is most of the time, and shares no file with the tests, so it can run beside them.
.PHONY: lint-compiled lint-quick
lint:
	@$(MAKE) $(IN_PARALLEL) --keep-going --output-sync lint-quick lint-compiled

lint-quick: lint-format lint-layers lint-shell lint-python lint-types lint-workflows
lint-compiled: lint-warnings lint-tidy

lint-format:
	@clang-format --dry-run --Werror $(C_FILES)

lint-layers:
	@sh tests/tools/check_layers.sh

lint-shell:
	shellcheck .ci/run $(call files_named,*.sh)

lint-python: $(RUFF)
	$(RUFF) format $(RUFF_FLAGS) --check $(PYTHON_FILES)
	$(RUFF) check $(RUFF_FLAGS) --select E,F,W,B,I,SIM,UP $(PYTHON_FILES)

lint-types: $(MYPY) test-sdk-modal
	$(MYPY) --strict --cache-dir $(BUILD)/mypy-cache --python-executable $(PYTEST_VENV)/bin/python \
		$(filter-out $(INSPECT_SOURCES) $(HERMES_SOURCES) bridge/sandbox/modal/%,$(filter bridge/%,$(PYTHON_FILES)))
	$(MYPY) --strict --cache-dir $(BUILD)/mypy-cache --python-executable $(TOOLS)/sdk-modal/bin/python \
		$(filter bridge/sandbox/modal/%,$(PYTHON_FILES))

# Some of gcc's warnings need its optimiser. None of clang's does.
WITH_WERROR = --silent -o test-clients BUILD=$(BUILD)/lint-$(1) CC=$(1) WERROR=-Werror \
	test-programs $(BENCH_DRIVERS:$(BUILD)/%=$(BUILD)/lint-$(1)/%)
lint-warnings:
	@$(MAKE) $(call WITH_WERROR,gcc)
	@$(MAKE) $(call WITH_WERROR,clang) CFLAGS=-O0 FORTIFY=

lint-tidy: $(addprefix lint-tidy/,$(call files_named,*.c))

# Even with --quiet it counts the warnings that it hid, so it speaks only when it fails.
lint-tidy/%: | $(filter setup,$(MAKECMDGOALS))
	@said=$$(clang-tidy --quiet $* -- $(LANGUAGE) $(CPPFLAGS) 2>&1) || { echo "$$said"; exit 1; }

# A second opinion, beside the clang-analyzer checks of lint-tidy.
.PHONY: analyze
analyze:
	@$(MAKE) $(IN_PARALLEL) --keep-going --output-sync all BUILD=$(BUILD)/analyze CC=gcc FORTIFY= \
		WERROR=-Werror CFLAGS='-fanalyzer -fno-builtin' LDLIBS='$(LDLIBS) -lm'

format: $(RUFF)
	@clang-format -i $(C_FILES)
	$(RUFF) check $(RUFF_FLAGS) --select I --fix --quiet $(PYTHON_FILES)
	$(RUFF) format $(RUFF_FLAGS) $(PYTHON_FILES)

# The demo and the benchmarks

demo: $(BUILD)/custody
	@PATH="$(abspath $(BUILD)):$$PATH" bash docs/examples/demo.sh

$(TESTS)/bench/%: tests/bench/%.c
	@mkdir -p $(@D)
	$(call BRIEFLY,CC) $(BUILD_TOOL)

bench: $(PROGRAMS) $(BENCH_DRIVERS) $(FIXTURES)
	@$(PYTHON) -B tests/bench/main.py --build $(BUILD) $(BENCH)
