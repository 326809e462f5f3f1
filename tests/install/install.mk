# Each way to install, outside the checkout. Included by tests/tests.mk.

.PHONY: test-install
test-install: inspect-package | $(filter setup,$(MAKECMDGOALS))
	@sh tests/tools/python_package.sh $(TOOLS)/auditwheel auditwheel==6.4.2
	@sh tests/tools/python_package.sh $(TOOLS)/twine twine==6.2.0
	@PYTHON=$(PYTHON) TOOLS=$(TOOLS) PYTEST_VERSION=$(PYTEST_VERSION) bash tests/install/main.sh
