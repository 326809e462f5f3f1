# libFuzzer targets under ASan and UBSan.
#
#   make fuzz                      each target for a minute
#   make fuzz FUZZ=mask SECONDS=600
#   make fuzz SEED=1 RUNS=5000     a fixed number of inputs, starting from the seeds alone
#
# A target is NAME_fuzz.c. Its first inputs are in seeds/NAME/, and words.dict has the words that
# are spliced into them. What it learns is kept in $(FUZZING)/corpus. An input that fails is put in
# $(FUZZING)/findings; give it to $(FUZZING)/NAME to see it fail again.

FUZZING := $(BUILD)/fuzz
FUZZ_TARGETS := $(patsubst tests/fuzz/%_fuzz.c,%,$(wildcard tests/fuzz/*_fuzz.c))
FUZZ ?= $(FUZZ_TARGETS)
SECONDS ?= 60

# Only what the targets reach is compiled again. The rest comes from the plain build.
FUZZED := $(addprefix bridge/sandbox/inside/,intake.c mux.c) \
	helper/base/% helper/mask/% helper/tar/% helper/stream/handshake.c bridge/docker/relay/% \
	bridge/sandbox/runner/protocol.c bridge/kubernetes/websocket.c \
	bridge/sandbox/docker/streams.c teardown/journal/journal.c teardown/journal/record.c \
	supervisor/options/options.c supervisor/cli/parse.c supervisor/serve/request.c \
	supervisor/report/% $(addprefix supervisor/stack/,file.c definition.c references.c) \
	$(addprefix supervisor/batch/,input.c spec.c results.c text_file.c)
FUZZ_CC = clang -O1 -gline-tables-only -fno-omit-frame-pointer -fsanitize=address,undefined \
	-fno-sanitize-recover=all
FUZZED_OBJECTS := $(patsubst %.c,$(FUZZING)/obj/%.o,$(filter-out $(STATIC_LINK),$(filter $(FUZZED),$(SOURCES))))

# The checks are not what is explored, so they report no coverage.
$(FUZZING)/obj/%.o: %.c | $(filter setup,$(MAKECMDGOALS))
	@mkdir -p $(@D)
	$(call BRIEFLY,CC) $(FUZZ_CC) $(if $(filter tests/%,$<),,-fsanitize=fuzzer-no-link) $(LANGUAGE) $(WARNINGS) \
		$(WERROR) -MMD -MP -c -o $@ $<

$(FUZZING)/fuzzed.a: $(FUZZED_OBJECTS)
	$(call BRIEFLY,AR) rm -f $@ && $(AR) rcs $@ $^

# No position independence: an older ASan cannot cope with a newer kernel's address randomization.
$(FUZZING)/relay: FUZZ_WRAPPED := docker_dial docker_connect
$(FUZZING)/mask $(FUZZING)/tail: $(FUZZING)/obj/tests/fuzz/script.o
$(FUZZ_TARGETS:%=$(FUZZING)/%): $(FUZZING)/%: $(FUZZING)/obj/tests/fuzz/%_fuzz.o \
	$(FUZZING)/obj/tests/fuzz/fuzz.o $(FUZZING)/fuzzed.a $(TESTS)/product.a
	$(call BRIEFLY,LINK) $(FUZZ_CC) -fsanitize=fuzzer -no-pie $(addprefix -Xlinker --wrap=,write $(FUZZ_WRAPPED)) -o $@ \
		-Wl,--start-group $^ -Wl,--end-group $(LDLIBS)

.PHONY: fuzz $(FUZZ_TARGETS:%=fuzz/%)
fuzz: | $(filter setup,$(MAKECMDGOALS))
	@$(MAKE) $(IN_PARALLEL) --keep-going $(FUZZ:%=fuzz/%)

$(FUZZ_TARGETS:%=fuzz/%): fuzz/%: $(FUZZING)/%
	@sh tests/fuzz/run.sh $(FUZZING) $* -seed=$(or $(SEED),0) \
		$(if $(RUNS),-runs=$(RUNS),-max_total_time=$(SECONDS))

-include $(FUZZED_OBJECTS:.o=.d) $(wildcard $(FUZZING)/obj/tests/fuzz/*.d)
