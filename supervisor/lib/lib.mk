# libcustody, shared and static. Included by the Makefile.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
OBJCOPY ?= objcopy

SONAME := libcustody.so.1
LIBRARIES := $(BUILD)/$(SONAME) $(BUILD)/libcustody.so $(BUILD)/libcustody.a

PIC := $(BUILD)/obj/pic
LIBRARY_SOURCES := $(filter-out %/locate.c,$(wildcard supervisor/lib/*.c)) \
	$(patsubst %,helper/base/%.c,buf clock error escape fd json json_writer memory units utf8)
LIBRARY_OBJECTS := $(LIBRARY_SOURCES:%.c=$(PIC)/%.o)
# Without link-time optimization, whose symbols objcopy could not hide.
COMPILE_PIC = $(filter-out -fPIE,$(COMPILE)) -fPIC -fno-lto -ffunction-sections -MMD -MP -c

all: $(LIBRARIES)

$(PIC)/%.o: %.c | $(filter setup,$(MAKECMDGOALS))
	@mkdir -p $(@D)
	$(call BRIEFLY,CC) $(COMPILE_PIC) -o $@ $<

# Where each library looks for the program. The files change only when that does.
$(PIC)/shared.bindir: WHERE = $(shell realpath -ms --relative-to='$(LIBDIR)' '$(BINDIR)')
$(PIC)/static.bindir: WHERE = $(shell realpath -ms '$(BINDIR)')
$(PIC)/shared.bindir $(PIC)/static.bindir: always
	@mkdir -p $(@D)
	@echo '$(WHERE)' | cmp -s - $@ || echo '$(WHERE)' >$@

.PHONY: always

$(PIC)/locate-shared.o $(PIC)/locate-static.o: $(PIC)/locate-%.o: supervisor/lib/locate.c \
	$(PIC)/%.bindir | $(filter setup,$(MAKECMDGOALS))
	$(call BRIEFLY,CC) $(COMPILE_PIC) $(if $(filter static,$*),-DCUSTODY_STATIC) \
		-DCUSTODY_BINDIR="\"$$(cat $(PIC)/$*.bindir)\"" -o $@ $<

$(BUILD)/$(SONAME): $(LIBRARY_OBJECTS) $(PIC)/locate-shared.o supervisor/lib/custody.map
	$(call BRIEFLY,LINK) $(CC) -shared $(LINK_FLAGS) -Wl,-soname,$(SONAME),--gc-sections \
		-Wl,--version-script,$(filter %.map,$^) -o $@ $(filter %.o,$^) -ldl -pthread

$(BUILD)/libcustody.so: | $(BUILD)/$(SONAME)
	$(call BRIEFLY,LN) ln -sf $(SONAME) $@

# One object with only custody_* global, so that no name of ours can clash with one of the host's.
$(BUILD)/libcustody.a: $(LIBRARY_OBJECTS) $(PIC)/locate-static.o
	$(call BRIEFLY,AR) $(CC) -r -nostdlib -o $(PIC)/libcustody.o $^ && \
	$(OBJCOPY) --wildcard --keep-global-symbol='custody_*' $(PIC)/libcustody.o && \
	rm -f $@ && $(AR) rcs $@ $(PIC)/libcustody.o

-include $(LIBRARY_OBJECTS:.o=.d) $(PIC)/locate-shared.d $(PIC)/locate-static.d
