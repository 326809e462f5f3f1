# Sandboxes get the custody-static that is beside custody. It cannot be sanitized, so the sanitized
# tests are given the plain one.

TESTED_STATIC ?= $(filter %-static,$(PROGRAMS))

$(TESTS)/bin/custody: | $(if $(TESTED_STATIC),$(TESTS)/bin/custody-static)

$(TESTS)/bin/custody-static: $(TESTED_STATIC)
	$(call BRIEFLY,COPY) install -D $< $@
