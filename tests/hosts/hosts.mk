# Programs that use libcustody, for tests/e2e/library_*_test.c. Included by tests.mk.

HOSTS := $(TESTS)/hosts
HOST_SOURCES := $(filter-out %/starved.c,$(wildcard tests/hosts/*.c))
HOST_OBJECTS := $(call objects_of,$(wildcard tests/hosts/*.c))
LIBRARY_EXAMPLES := $(patsubst docs/examples/%.c,$(HOSTS)/%,$(wildcard docs/examples/*.c))
HOST_PROGRAMS := $(addprefix $(HOSTS)/,host host-static host-tsan custody.h) $(LIBRARY_EXAMPLES)
WITH_LIBRARY = -L$(BUILD) -lcustody -Wl,-rpath,'$$ORIGIN/../..' -pthread

$(BUILD)/obj/tests/hosts/%.o lint-tidy/tests/hosts/% lint-tidy/docs/examples/%: \
	LANGUAGE += -Isupervisor/lib
$(HOST_OBJECTS) $(HOST_PROGRAMS): | $(filter setup,$(MAKECMDGOALS))

$(HOSTS)/host: $(call objects_of,$(HOST_SOURCES)) $(LIBRARIES)
	@mkdir -p $(@D)
	$(call BRIEFLY,LINK) $(LINK) -o $@ $(filter %.o,$^) $(WITH_LIBRARY)

$(HOSTS)/host-static: $(HOST_OBJECTS) $(BUILD)/libcustody.a
	@mkdir -p $(@D)
	$(call BRIEFLY,LINK) $(LINK) -Wl,--wrap=calloc,--wrap=reallocarray,--wrap=strdup -o $@ $^ -pthread

# The library's own code must be instrumented too, and no other sanitizer can be mixed in.
$(HOSTS)/host-tsan: tests/hosts/host.c tests/hosts/load.c $(LIBRARY_SOURCES) \
	supervisor/lib/locate.c $(BUILD)/libcustody.a tests/hosts/host.h
	@mkdir -p $(@D)
	$(call BRIEFLY,CC) gcc $(LANGUAGE) -Isupervisor/lib -O1 -g -fsanitize=thread -o $@ $(filter %.c,$^) -ldl -pthread

# As a user compiles them: with none of our definitions.
$(LIBRARY_EXAMPLES): $(HOSTS)/%: docs/examples/%.c $(LIBRARIES)
	@mkdir -p $(@D)
	$(call BRIEFLY,LINK) $(LINK) -std=c11 -fPIE $(WARNINGS) $(WERROR) -Isupervisor/lib -o $@ $< $(WITH_LIBRARY)

$(HOSTS)/custody.h: supervisor/lib/custody.h
	$(call BRIEFLY,COPY) install -D -m 644 $< $@

test-e2e-programs: $(HOST_PROGRAMS)
bench: $(HOSTS)/host

-include $(HOST_OBJECTS:.o=.d)
