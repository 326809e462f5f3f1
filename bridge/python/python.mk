# The Python packages. Included by the Makefile.
#
#   make wheel    $(BUILD)/dist/*.whl, for this machine's glibc
#   make dist     $(BUILD)/pypi: an sdist, and a wheel for glibc $(GLIBC). GLIBC= uses this machine's.

GLIBC ?= 2.28
BUILD_FRONTEND := build==1.3.0
WHEEL_VENV := $(BUILD)/venv-wheel
WHEEL_SOURCES := $(wildcard $(addprefix bridge/python/,*.toml *.md *.py custody/py.typed)) \
	$(shell find bridge/python/custody -name '*.py' 2>/dev/null)
WHEEL_PIP := $(WHEEL_VENV)/bin/pip --quiet --disable-pip-version-check
DIST_BUILD := $(BUILD)$(if $(GLIBC),/glibc-$(GLIBC))
GLIBC_FOLDER = $(abspath $(or $(TOOLS),build/tools))/glibc-$(GLIBC)
SYSROOT = $(GLIBC_FOLDER)/root

.PHONY: wheel dist dist-programs
wheel: $(BUILD)/obj/wheel-built

# A distribution's Python may have venv and no pip.
$(WHEEL_VENV)/bin/pip: | $(filter setup,$(MAKECMDGOALS))
	$(or $(PYTHON),python3) -m venv $(WHEEL_VENV)

$(BUILD)/obj/wheel-built: $(PROGRAMS) $(WHEEL_SOURCES) | $(WHEEL_VENV)/bin/pip
	rm -f $(BUILD)/dist/custody-*.whl
	CUSTODY_WHEEL_BUILD=$(abspath $(BUILD)) $(WHEEL_PIP) wheel --no-deps \
		--wheel-dir $(BUILD)/dist ./bridge/python
	@touch $@

# custody-static needs no glibc where it runs, so it keeps this machine's newer one.
dist-programs: $(PROGRAMS)
ifneq ($(GLIBC),)
	@CC='$(CC)' sh bridge/python/sysroot.sh $(GLIBC_FOLDER) $(GLIBC)
	@$(MAKE) --no-print-directory BUILD=$(DIST_BUILD) CPPFLAGS='--sysroot=$(SYSROOT) $(CPPFLAGS)' \
		LDFLAGS='--sysroot=$(SYSROOT) -B$(SYSROOT)/usr/lib64 -L$(SYSROOT)/usr/lib64 $(LDFLAGS)' \
		$(DIST_BUILD)/custody
	$(if $(filter %-static,$^),cp $(filter %-static,$^) $(DIST_BUILD))
endif

dist: dist-programs | $(WHEEL_VENV)/bin/pip
	rm -rf $(BUILD)/pypi
	$(WHEEL_PIP) install $(BUILD_FRONTEND)
	CUSTODY_WHEEL_BUILD=$(abspath $(DIST_BUILD)) $(WHEEL_VENV)/bin/python -m build \
		--outdir $(BUILD)/pypi bridge/python
