/* Puts the file EMBED_FILE between the symbols EMBED_NAME and EMBED_NAME_end, followed by a NUL. */

#define JOIN(a, b) a##b
#define END_OF(name) JOIN(name, _end)

    .section .rodata
    .globl EMBED_NAME, END_OF(EMBED_NAME)
EMBED_NAME:
    .incbin EMBED_FILE
END_OF(EMBED_NAME):
    .byte 0

    .section .note.GNU-stack, "", %progbits

/* The linker marks a program as fit for control-flow protection only if every object says so. */
#if defined(__CET__)
#include <cet.h>
#elif defined(__ARM_FEATURE_BTI_DEFAULT)
    .section .note.gnu.property, "a"
    .balign 8
    .long 4, 16, 5 /* NT_GNU_PROPERTY_TYPE_0 */
    .asciz "GNU"
    .long 0xc0000000, 4, 3, 0 /* GNU_PROPERTY_AARCH64_FEATURE_1_AND: BTI and PAC */
#endif
