# `make` builds build/custody. tests/tests.mk adds the test, lint, demo and bench targets.

BUILD ?= build
CFLAGS ?= -O2 -g
VERSION := 0.1.0

WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla
HARDENING := -fstack-protector-strong -fstack-clash-protection -fPIE
FORTIFY ?= -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2
LANGUAGE := -std=c11 -D_GNU_SOURCE -DCUSTODY_VERSION='"$(VERSION)"' -I.
COMPILE = $(CC) $(LANGUAGE) $(FORTIFY) $(CPPFLAGS) $(WARNINGS) $(WERROR) $(HARDENING) $(CFLAGS)
LINK = $(CC) $(CFLAGS) -pie -Wl,-z,relro,-z,now,--as-needed $(LDFLAGS)

# libcurl and libcap are opened when first needed, so only their headers matter here.
LDLIBS += -ldl -pthread

MAIN := supervisor/cli/main.c
SOURCES := $(sort $(shell find helper bridge teardown supervisor -name '*.c'))
OBJECTS := $(patsubst %.c,$(BUILD)/obj/%.o,$(filter-out $(MAIN),$(SOURCES)))

.PHONY: all clean
.DELETE_ON_ERROR:

all: $(BUILD)/custody

$(BUILD)/custody: $(BUILD)/obj/$(MAIN:.c=.o) $(OBJECTS)
	$(LINK) -o $@ $^ $(LDLIBS)

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) -MMD -MP -c -o $@ $<

clean:
	rm -rf $(BUILD)

-include $(SOURCES:%.c=$(BUILD)/obj/%.d)
-include tests/tests.mk
