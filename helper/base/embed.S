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
