/* A suspended context, in words from its stack pointer:
 * 0 FPCR, 1 unused, 2-9 d8-d15, 10-19 x19-x28, 20 x29, 21 return address. */
#if defined(__aarch64__)

#define FRAME 176

.macro function name
    .globl \name
    .hidden \name
    .type \name, %function
    .p2align 4
\name:
    .cfi_startproc
.endm

.macro end name
    .cfi_endproc
    .size \name, . - \name
.endm

.macro each_pair operation
    \operation d8, d9, [sp, 16]
    \operation d10, d11, [sp, 32]
    \operation d12, d13, [sp, 48]
    \operation d14, d15, [sp, 64]
    \operation x19, x20, [sp, 80]
    \operation x21, x22, [sp, 96]
    \operation x23, x24, [sp, 112]
    \operation x25, x26, [sp, 128]
    \operation x27, x28, [sp, 144]
    \operation x29, x30, [sp, 160]
.endm

/* Tells unwinders that `register` points to a suspended context. */
.macro describe_context register
    .cfi_def_cfa \register, FRAME
    .irp number, 8, 9, 10, 11, 12, 13, 14, 15
    .cfi_offset 64 + \number, 8 * (\number - 6) - FRAME
    .endr
    .irp number, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30
    .cfi_offset \number, 8 * (\number - 9) - FRAME
    .endr
.endm

/* Writing FPCR is slow, and it hardly ever differs. */
.macro load_float value
    mrs x10, fpcr
    cmp x10, \value
    b.eq 1f
    msr fpcr, \value
1:
.endm

.macro suspend
    sub sp, sp, FRAME
    .cfi_def_cfa_offset FRAME
    each_pair stp
    describe_context sp
    mrs x10, fpcr
    str x10, [sp]
    mov x9, sp
.endm

.macro resume
    describe_context sp
    ldr x11, [sp]
    load_float x11
    each_pair ldp
    add sp, sp, FRAME
    .cfi_def_cfa_offset 0
    .cfi_restore 29
    .cfi_restore 30
    ret
.endm

    .text

function btu_context_switch
    suspend
    mov sp, x1
    stlr x9, [x0]
    mov w0, w2
    resume
end btu_context_switch

function btu_context_start
    suspend
    cmp x1, 0
    csel x1, x1, x9, ne
    mov sp, x1
    .cfi_undefined 30 /* backtraces and forced unwinding end here */
    stlr x9, [x0]
    load_float xzr
    mov x29, 0
    mov x0, x3
    blr x2
.Lresume_x0:
    mov sp, x0
    mov w0, w1
    resume
end btu_context_start

function btu_context_resume
    b .Lresume_x0
end btu_context_resume

function btu_context_reset_float
    load_float xzr
    ret
end btu_context_reset_float

function btu_context_call_as
    stp x19, x30, [sp, -16]!
    .cfi_def_cfa_offset 16
    .cfi_offset 19, -16
    .cfi_offset 30, -8
    mov x19, x0
    .cfi_remember_state
    describe_context x19
    mov x0, x2
    blr x1
    .cfi_restore_state
    ldp x19, x30, [sp], 16
    .cfi_def_cfa_offset 0
    .cfi_restore 19
    .cfi_restore 30
    ret
end btu_context_call_as

#endif

    .section .note.GNU-stack, "", %progbits
