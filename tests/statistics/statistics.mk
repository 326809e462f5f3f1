# make test-statistics ROUNDS=500 SEED=1: holds `custody compare` to SciPy, and counts how often it
# is wrong about invented results.

SCIPY_VERSION := 1.16.2

.PHONY: test-scipy test-statistics
test-clients: test-scipy
test-scipy: | $(filter setup,$(MAKECMDGOALS))
	@sh tests/tools/python_package.sh $(TOOLS)/scipy scipy==$(SCIPY_VERSION)

test-statistics: ROUNDS = 45
test-statistics: $(BUILD)/custody test-scipy
	@if [ -e $(TOOLS)/scipy/installed ] || [ -n "$$CI" ]; then \
		$(TOOLS)/scipy/bin/python -B tests/statistics/against_scipy.py $<; fi
	@$(PYTHON) -B tests/statistics/simulation.py $< --rounds $(ROUNDS) --seed $(or $(SEED),1)
