# Fails each call of custody's in turn. docs/testing.md has the method.
#
#   make faults                            every case
#   make faults STRIDE=7                   every seventh
#   make faults CASES='helper/*/EMFILE/*'  those named so: scenario/process/call/fault/number

FAULTS := $(TESTS)/faults
STRIDE ?= 1
CASES ?= *
FAULT_TOOLS := subject fake-engine custody-frail
ALLOCATORS := calloc reallocarray strdup fdopendir vasprintf __vasprintf_chk
WHOLE_PRODUCT := $(call objects_of,$(MAIN)) $(OBJECTS)

$(FAULTS)/observer: $(filter-out %/frail.c %/liar.c %/subject.c,$(wildcard tests/faults/*.[ch])) \
	$(wildcard tests/chaos/system.[ch]) | $(filter setup,$(MAKECMDGOALS))
	@mkdir -p $(@D)
	$(call BRIEFLY,CC) $(CC) $(LANGUAGE) $(WARNINGS) $(WERROR) -O2 -o $@ $(filter %.c,$^)

$(TESTS)/bin/subject: tests/faults/subject.c tests/faults/scene.h
	@mkdir -p $(@D)
	$(call BRIEFLY,CC) $(BUILD_TOOL) -static

$(TESTS)/bin/custody-frail: $(call objects_of,tests/faults/frail.c) $(WHOLE_PRODUCT)
	@mkdir -p $(@D)
	$(call BRIEFLY,LINK) $(LINK) $(ALLOCATORS:%=-Wl,--wrap=%) -o $@ $^ $(LDLIBS)

$(FAULTS)/lying/custody: $(call objects_of,tests/faults/liar.c) $(WHOLE_PRODUCT)
	@mkdir -p $(@D)
	$(call BRIEFLY,LINK) $(LINK) -Wl,--wrap=lstat -o $@ $^ $(LDLIBS)

$(FAULTS)/honest/%: $(TESTS)/bin/%
	@mkdir -p $(@D) && ln -f $< $@

$(FAULT_TOOLS:%=$(FAULTS)/lying/%): $(FAULTS)/lying/%: $(TESTS)/bin/%
	@mkdir -p $(@D) && ln -f $< $@

.PHONY: faults faults-planted
test-programs: $(FAULTS)/observer

# How often custody looks at a lingering process depends on timing, and shifts the numbers of later
# calls. So one pass can step over the call that exposes the planted bug.
faults-planted: $(FAULTS)/observer $(addprefix $(FAULTS)/lying/,custody $(FAULT_TOOLS))
	@for pass in $$(seq 12); do \
		$< $(FAULTS)/lying 1 1 'run-cgroup/1/*stat*' | grep 'false verified' >/dev/null && exit 0; \
	done; echo 'the observer missed a planted false `verified`'; exit 1

faults: $(FAULTS)/observer $(addprefix $(FAULTS)/honest/,custody $(FAULT_TOOLS)) faults-planted
	@sh tests/fixtures/test-image.sh >/dev/null
	@$< $(FAULTS)/honest $(E2E_JOBS) $(STRIDE) '$(CASES)'
