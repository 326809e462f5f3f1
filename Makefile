# `make` builds custody, custody-static and libcustody in build/. V=1 shows whole commands.
# tests/tests.mk adds the test, lint, demo and bench targets.

BUILD ?= build
CFLAGS ?= -O2 -g
VERSION := 0.2.0

WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Werror=format-security \
	-Wstrict-prototypes -Wmissing-prototypes -Wvla
IF_ACCEPTED = $(shell $(CC) -Werror $(1) -S -o /dev/null -x c /dev/null 2>/dev/null && echo $(1))
CONTROL_FLOW := $(or $(call IF_ACCEPTED,-fcf-protection),$(call IF_ACCEPTED,-mbranch-protection=standard))
HARDENING := -fstack-protector-strong -fstack-clash-protection $(CONTROL_FLOW) -fPIE
FORTIFY ?= -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2
SECTIONS := -ffunction-sections -fdata-sections
LANGUAGE := -std=c11 -D_GNU_SOURCE -DCUSTODY_VERSION='"$(VERSION)"' -I.

# Begins a recipe's line, to print a word and the target in place of the command.
IS_SILENT := $(findstring s,$(firstword -$(MAKEFLAGS)))
BRIEFLY = $(if $(filter 1,$(V))$(IS_SILENT),,@printf '  %-5s %s\n' $(1) $@;)

COMPILE = $(CC) $(LANGUAGE) $(FORTIFY) $(CPPFLAGS) $(WARNINGS) $(WERROR) $(HARDENING) $(SECTIONS) $(CFLAGS)
LINK_FLAGS = $(CFLAGS) -Wl,-z,relro,-z,now,-z,noexecstack,--as-needed $(LDFLAGS)
LINK = $(CC) -pie $(LINK_FLAGS)
EMBED = $(call BRIEFLY,EMBED) $(CC) $(CONTROL_FLOW) -c \
	-DEMBED_NAME=$(1) -DEMBED_FILE='"$(2)"' -o $@ helper/base/embed.S

# STATIC=no leaves out custody-static. The sanitizers cannot be linked into it.
ifndef STATIC
MISSING := $(filter-out /%,$(foreach name,libc.a libcap.a,$(shell $(CC) -print-file-name=$(name))))
STATIC := $(if $(MISSING)$(findstring -fsanitize,$(CFLAGS)),no,yes)
$(if $(MISSING),$(warning custody-static is left out, since it needs $(MISSING)))
endif
PROGRAMS := $(BUILD)/custody $(if $(filter yes,$(STATIC)),$(BUILD)/custody-static)

# custody opens libcurl, libcap, libm and libyaml when it first needs them, so it links with none.
LDLIBS += -ldl -pthread

MAIN := supervisor/cli/main.c
STATIC_LINK := helper/base/static_link.c
SOURCES := $(filter-out supervisor/lib/%,$(sort $(shell find helper bridge teardown supervisor -name '*.c')))
OBJECTS := $(patsubst %.c,$(BUILD)/obj/%.o,$(filter-out $(MAIN) $(STATIC_LINK),$(SOURCES)))
EMBEDDED := $(patsubst %,$(BUILD)/obj/%.o,agentenv_helper modal_plugin completion_bash \
	completion_fish report_style report_script)
OBJECTS += $(EMBEDDED)
include bridge/sandbox/scripts/scripts.mk

.PHONY: all programs clean compile_commands.json
.DELETE_ON_ERROR:

all programs: $(PROGRAMS)

$(BUILD)/custody: $(BUILD)/obj/$(MAIN:.c=.o) $(OBJECTS)
	$(call BRIEFLY,LINK) $(LINK) -Wl,--gc-sections -o $@ $^ $(LDLIBS)

$(BUILD)/custody-static: $(patsubst %.c,$(BUILD)/obj/%.o,$(MAIN) $(STATIC_LINK)) \
	$(filter-out %/helper/base/program.o %/helper/base/library.o,$(OBJECTS))
	$(call BRIEFLY,LINK) $(CC) -static-pie $(LINK_FLAGS) -Wl,--gc-sections -o $@ $^ -lcap -lm $(LDLIBS)

$(BUILD)/obj/agentenv_helper.o: bridge/agentenv/hold.py
$(BUILD)/obj/modal_plugin.o: bridge/sandbox/modal/direct.py
$(BUILD)/obj/completion_bash.o: supervisor/cli/completion/bash.sh
$(BUILD)/obj/completion_fish.o: supervisor/cli/completion/fish.fish
$(BUILD)/obj/report_style.o: supervisor/report/page.css
$(BUILD)/obj/report_script.o: supervisor/report/sort.js
$(EMBEDDED):
	@mkdir -p $(@D)
	$(call EMBED,$(basename $(@F)),$<)

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(call BRIEFLY,CC) $(COMPILE) -MMD -MP -c -o $@ $<

# For editors and other tools that use clangd.
compile_commands.json:
	@flags=$$(printf '%s\n' $(COMPILE) | sed 's/[\\"]/\\&/g; s/.*/"&",/' | tr -d '\n'); before='['; \
	for file in $$(find helper bridge teardown supervisor tests -name '*.c' | sort); do \
		printf '%s{"directory": "%s", "file": "%s", "arguments": [%s"-c","%s"]}\n' \
			"$$before" "$$PWD" "$$file" "$$flags" "$$file"; before=,; \
	done >$@; echo ']' >>$@

clean:
	rm -rf $(BUILD)

-include $(SOURCES:%.c=$(BUILD)/obj/%.d)
include supervisor/lib/lib.mk
include supervisor/install/install.mk
include bridge/python/python.mk
-include tests/tests.mk
