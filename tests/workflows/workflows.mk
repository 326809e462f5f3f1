# actionlint, on the project's own workflow and on the GitHub recipes in the docs.

ACTIONLINT_VERSION := 1.7.12

.PHONY: lint-workflows
lint-workflows: | $(filter setup,$(MAKECMDGOALS))
	@sh tests/tools/conda_program.sh $(TOOLS)/actionlint actionlint $(ACTIONLINT_VERSION)
	PATH="$(abspath $(TOOLS))/actionlint/bin:$$PATH" sh tests/workflows/lint.sh
