# Embeds each NAME.sh of this folder as the C string NAME_script. scripts.h declares them.

SCRIPTS := bridge/sandbox/scripts
OBJECTS += $(patsubst %.sh,$(BUILD)/obj/%.o,$(sort $(wildcard $(SCRIPTS)/*.sh)))

$(BUILD)/obj/$(SCRIPTS)/%.o: $(SCRIPTS)/%.sh $(SCRIPTS)/strip.awk
	@mkdir -p $(@D)
	@awk -f $(SCRIPTS)/strip.awk $< >$(@:.o=.txt)
	$(call EMBED,$*_script,$(@:.o=.txt))
