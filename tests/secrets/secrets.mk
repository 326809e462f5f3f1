# make secrets ROUNDS=100 SEED=1: random secrets through real tools, then text that has none.

.PHONY: secrets
secrets: ROUNDS = 20
secrets: $(TESTS)/bin/custody
	@$(PYTHON) -B tests/secrets/main.py $< --rounds $(ROUNDS) $(if $(SEED),--seed $(SEED))
