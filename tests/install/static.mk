# tests/e2e/static_test.c and hardening_test.c use custody-static where it was built.

$(TESTS)/bin/custody: | $(PROGRAMS)
