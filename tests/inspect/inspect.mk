# The sandbox provider for Inspect AI, against the real package.
#
#   make test-inspect PYTEST_FLAGS='-k killed'

INSPECT_VERSION := 0.3.299
INSPECT_PYTHON := $(abspath $(TOOLS))/inspect/bin/python
INSPECT_SOURCES := $(wildcard bridge/python/custody/*inspect*.py)
# The wheel and pytest. They are kept out of the tools, which every build shares.
INSPECT_SITE := $(abspath $(BUILD))/inspect-site

.PHONY: inspect-package inspect-site test-inspect lint-inspect

inspect-package: | $(filter setup,$(MAKECMDGOALS))
	@sh tests/tools/python_package.sh $(TOOLS)/inspect inspect-ai==$(INSPECT_VERSION)

inspect-site: $(INSPECT_SITE)/installed
$(INSPECT_SITE)/installed: $(BUILD)/obj/wheel-built | inspect-package
	rm -rf $(@D)
	$(INSPECT_PYTHON) -m pip install --quiet --disable-pip-version-check --no-compile \
		--target $(@D) pytest==$(PYTEST_VERSION) $(BUILD)/dist/custody-*.whl
	@touch $@

test-bindings: test-inspect
test-inspect: inspect-site $(TESTS)/bin/custody
	$(WITH_FIXTURES) PYTHONPATH=$(INSPECT_SITE) \
		$(INSPECT_PYTHON) -m pytest --quiet tests/inspect $(PYTEST_FLAGS)

lint-types: lint-inspect
lint-inspect: $(MYPY) inspect-package
	$(MYPY) --strict --cache-dir $(BUILD)/mypy-cache-inspect --python-executable $(INSPECT_PYTHON) \
		$(INSPECT_SOURCES)

bench: $(if $(filter inspect,$(or $(BENCH),inspect)),inspect-site test-paths test-docker-clients)
