# `make coverage`: the lines of the program that the unit and end-to-end tests reach.

.PHONY: coverage coverage-run

coverage:
	@$(MAKE) --no-print-directory coverage-run BUILD=$(BUILD)/coverage CC=gcc CFLAGS=-Og COUNTING=1

ifdef COUNTING
COUNTED := $(call objects_of,$(SOURCES))
DUMP := $(BUILD)/obj/tests/coverage/dump.o

$(COUNTED): CPPFLAGS += --coverage
$(TEST_OBJECTS): CPPFLAGS += -DUNDER_GCOV
$(PROGRAMS) $(TESTS)/unit: $(DUMP)
$(PROGRAMS) $(TESTS)/unit: \
	private LDLIBS += --coverage -Wl,--wrap=_exit,--wrap=__gcov_exit

# The counters' files are made first, so that a process of any user can add to them.
coverage-run:
	@$(MAKE) $(IN_PARALLEL) test-programs
	@for file in $(COUNTED:.o=.gcda); do : >$$file && chmod 666 $$file || exit; done
	@$(MAKE) --no-print-directory --keep-going test-unit test-e2e; status=$$?; \
		sh tests/coverage/report.sh $(BUILD) $(SOURCES) && exit $$status
endif
