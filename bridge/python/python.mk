# `make wheel` gives $(BUILD)/dist/*.whl. Included by the Makefile.

WHEEL_VENV := $(BUILD)/venv-wheel
WHEEL_SOURCES := $(wildcard $(addprefix bridge/python/,*.toml *.py custody/*.py custody/py.typed))

.PHONY: wheel
wheel: $(BUILD)/obj/wheel-built

# A distribution's Python may have venv and no pip.
$(WHEEL_VENV)/bin/pip: | $(filter setup,$(MAKECMDGOALS))
	$(or $(PYTHON),python3) -m venv $(WHEEL_VENV)

$(BUILD)/obj/wheel-built: $(PROGRAMS) $(WHEEL_SOURCES) | $(WHEEL_VENV)/bin/pip
	rm -f $(BUILD)/dist/custody-*.whl
	CUSTODY_WHEEL_BUILD=$(abspath $(BUILD)) $(WHEEL_VENV)/bin/pip wheel --quiet \
		--disable-pip-version-check --no-deps --wheel-dir $(BUILD)/dist ./bridge/python
	@touch $@
