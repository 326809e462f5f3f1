# make secrets ROUNDS=100 SEED=1: random secrets through real tools, then text that has none.

.PHONY: secrets
secrets: $(TESTS)/bin/custody
	@$(PYTHON) -B tests/secrets/main.py $< $(if $(ROUNDS),--rounds $(ROUNDS)) $(if $(SEED),--seed $(SEED))
