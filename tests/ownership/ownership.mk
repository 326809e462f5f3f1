# make ownership SEQUENCES=500 SEED=1: the model-based test of Docker ownership. Needs root.
# Included by tests.mk.

SEQUENCES ?= 50
OWNERSHIP_CUSTODY ?= $(TESTS)/bin/custody

.PHONY: ownership
ownership: $(OWNERSHIP_CUSTODY) $(TOOLS)/clients-installed
	@unshare --mount --net $(PYTHON) -B tests/ownership/main.py $(OWNERSHIP_CUSTODY) \
		$(TOOLS)/docker-config/cli-plugins/docker-compose $(SEQUENCES) $(SEED)
