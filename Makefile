# `make` builds build/custody. tests/tests.mk adds the test, lint, demo and bench targets.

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
COMPILE = $(CC) $(LANGUAGE) $(FORTIFY) $(CPPFLAGS) $(WARNINGS) $(WERROR) $(HARDENING) $(SECTIONS) $(CFLAGS)
LINK_FLAGS = $(CFLAGS) -Wl,-z,relro,-z,now,-z,noexecstack,--as-needed $(LDFLAGS)
LINK = $(CC) -pie $(LINK_FLAGS)
EMBED = $(CC) $(CONTROL_FLOW) -c -DEMBED_NAME=$(1) -DEMBED_FILE='"$(2)"' -o $@ helper/base/embed.S

# helper/base/program.h explains the static link. It is made where the C library allows one.
STATIC ?= $(if $(findstring -fsanitize,$(CFLAGS)),no,$(if $(filter /%,$(shell $(CC) -print-file-name=libc.a)),yes,no))
REPLACE = -Wl,--wrap=$(1),--defsym=__wrap_$(1)=$(2)
# Each page that a start touches is a fault, so what is unused goes and small variables stay together.
FEW_PAGES := -Wl,--gc-sections,--sort-section=alignment
LAYOUT := supervisor/startup.ld
LAYOUT_FLAGS := -Wl,-T,$(LAYOUT)
# Not every linker knows these flags. A second argument is a constant that <elf.h> must have.
IF_LINKED = $(shell echo 'int main(void) { return $(or $(2),0); }' | \
	$(CC) -static-pie -Wl,--fatal-warnings $(LDFLAGS) $(1) -include elf.h -o /dev/null -x c - \
	2>/dev/null && echo $(1))
# A C library without DT_RELR would link such a program, which would then crash at its start.
PACKED := -Wl,-z,pack-relative-relocs
DYNAMIC_ONLY := dlopen dlsym dlerror getpwnam getpwuid getgrnam getgrouplist getaddrinfo

# libcurl and libcap are opened when first needed, so only their headers matter here.
LDLIBS += -ldl -pthread

MAIN := supervisor/cli/main.c
SOURCES := $(filter-out supervisor/lib/%,$(sort $(shell find helper bridge teardown supervisor -name '*.c')))
OBJECTS := $(patsubst %.c,$(BUILD)/obj/%.o,$(filter-out $(MAIN),$(SOURCES)))
OBJECTS += $(BUILD)/obj/agentenv_helper.o $(BUILD)/obj/modal_plugin.o
OBJECTS += $(BUILD)/obj/completion_bash.o $(BUILD)/obj/completion_fish.o
OBJECTS += $(BUILD)/obj/report_style.o $(BUILD)/obj/linger_script.o

.PHONY: all clean
.DELETE_ON_ERROR:

all: $(BUILD)/custody

$(BUILD)/obj/custody-dynamic: $(BUILD)/obj/$(MAIN:.c=.o) $(OBJECTS)
	$(LINK) -o $@ $^ $(LDLIBS)

$(BUILD)/obj/dynamic_program.o: $(BUILD)/obj/custody-dynamic
	strip --strip-debug -o $<-stripped $<
	$(call EMBED,dynamic_program,$<-stripped)

$(BUILD)/obj/custody-static: $(BUILD)/obj/$(MAIN:.c=.o) $(OBJECTS) $(BUILD)/obj/dynamic_program.o $(LAYOUT)
	$(CC) -static-pie $(LINK_FLAGS) $(FEW_PAGES) $(call IF_LINKED,$(LAYOUT_FLAGS)) \
		$(call IF_LINKED,$(PACKED),DT_RELR) \
		$(foreach name,$(DYNAMIC_ONLY),$(call REPLACE,$(name),program_needs_dynamic)) \
		$(call REPLACE,_dl_get_origin,program_has_no_origin) -o $@ $(filter %.o,$^) $(LDLIBS)

# Copied, not moved: a file that was written in order is cached in large pages, and starts faster.
$(BUILD)/custody: $(BUILD)/obj/custody-$(if $(filter yes,$(STATIC)),static,dynamic)
	install $< $@

$(BUILD)/obj/agentenv_helper.o: bridge/agentenv/hold.py
	@mkdir -p $(@D)
	$(call EMBED,agentenv_helper,$<)

$(BUILD)/obj/linger_script.o: bridge/sandbox/scripts/linger.sh
	@mkdir -p $(@D)
	$(call EMBED,linger_script,$<)

$(BUILD)/obj/modal_plugin.o: bridge/sandbox/modal/direct.py
$(BUILD)/obj/completion_bash.o: supervisor/cli/completion/bash.sh
$(BUILD)/obj/completion_fish.o: supervisor/cli/completion/fish.fish
$(BUILD)/obj/report_style.o: supervisor/report/page.css
$(addprefix $(BUILD)/obj/,modal_plugin.o completion_bash.o completion_fish.o report_style.o):
	@mkdir -p $(@D)
	$(call EMBED,$(basename $(@F)),$<)

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) -MMD -MP -c -o $@ $<

clean:
	rm -rf $(BUILD)

-include $(SOURCES:%.c=$(BUILD)/obj/%.d)
include supervisor/lib/lib.mk
include supervisor/install/install.mk
include bridge/python/python.mk
-include tests/tests.mk
