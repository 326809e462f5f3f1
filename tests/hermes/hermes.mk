# The terminal environment for Hermes, against the real package. Included by tests/tests.mk.

HERMES_VERSION := 0.19.0
HERMES := $(TOOLS)/hermes
HERMES_SITE := $(BUILD)/site-hermes
HERMES_SOURCES := $(wildcard bridge/python/custody/hermes*.py)

.PHONY: test-hermes hermes-package lint-hermes

hermes-package: | $(filter setup,$(MAKECMDGOALS))
	@sh tests/tools/python_package.sh $(HERMES) hermes-agent==$(HERMES_VERSION)

test-bindings: test-hermes

# What is tested is the wheel, with its entry point.
test-hermes: hermes-package $(BUILD)/obj/wheel-built $(BINDING_PROGRAMS)
	@rm -rf $(HERMES_SITE)
	$(HERMES)/bin/pip install --quiet --disable-pip-version-check --no-deps \
		--target $(HERMES_SITE) $(BUILD)/dist/custody-*.whl
	$(WITH_FIXTURES) PYTHONPATH=$(abspath $(HERMES_SITE)):$(abspath tests/python) \
		$(HERMES)/bin/python tests/hermes/hermes_test.py

lint-types: lint-hermes

# Hermes has annotations, but no py.typed.
lint-hermes: $(MYPY) hermes-package
	$(MYPY) --strict --cache-dir $(BUILD)/mypy-cache-hermes --python-executable $(HERMES)/bin/python \
		--config-file tests/hermes/mypy.ini $(HERMES_SOURCES)
