# make soak SECONDS=600: 100 runs at once under CPU and memory pressure. Included by tests.mk.

# Bash has a variable of this name, so only the command line may set it.
SECONDS := 600

.PHONY: soak
soak: $(TESTS)/bin/custody $(FIXTURES)
	@$(PYTHON) -B tests/soak/main.py $(TESTS)/bin $(SECONDS)
