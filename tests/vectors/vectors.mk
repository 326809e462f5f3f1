# Holds the masker's vector code equal to its portable code, here and on an emulated Arm.

VECTOR_SOURCES := tests/vectors/main.c helper/mask/strip_newlines.c
BUILD_VECTORS = $(LANGUAGE) $(WARNINGS) -Werror -O2 -o $@ $(VECTOR_SOURCES)

$(TESTS)/vectors: $(VECTOR_SOURCES) helper/mask/strip_newlines.h
	@mkdir -p $(@D)
	$(call BRIEFLY,CC) $(CC) $(BUILD_VECTORS)

$(TESTS)/vectors-arm: $(VECTOR_SOURCES) helper/mask/strip_newlines.h
	@mkdir -p $(@D)
	$(call BRIEFLY,CC) aarch64-linux-gnu-gcc -static $(BUILD_VECTORS)

.PHONY: test-vectors
ifeq ($(shell uname -m),x86_64)
test-vectors: $(TESTS)/vectors $(TESTS)/vectors-arm
	qemu-x86_64 -cpu max $< avx2 sse2
	qemu-x86_64 -cpu core2duo $< sse2
	qemu-aarch64 $(TESTS)/vectors-arm neon
else
test-vectors: $(TESTS)/vectors
	$< neon
endif
