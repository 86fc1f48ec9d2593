/* A suspended context, in words from its stack pointer:
 * 0 MXCSR and x87 control word, 1 r15, 2 r14, 3 r13, 4 r12, 5 rbx, 6 rbp, 7 return address. */
#if defined(__x86_64__)

#define MXCSR_CONTROL_BITS 0xffc0
#define MXCSR_DEFAULT 0x1f80
#define X87_DEFAULT 0x037f

.macro function name
    .globl \name
    .hidden \name
    .type \name, @function
    .p2align 5
\name:
    .cfi_startproc
.endm

.macro end name
    .cfi_endproc
    .size \name, . - \name
.endm

.macro save register
    push \register
    .cfi_adjust_cfa_offset 8
    .cfi_rel_offset \register, 0
.endm

.macro restore register
    pop \register
    .cfi_adjust_cfa_offset -8
    .cfi_restore \register
.endm

/* Leaves the present floating-point control state in r8d and r9d. */
.macro read_float at
    stmxcsr \at(%rsp)
    fnstcw \at+4(%rsp)
    mov \at(%rsp), %r8d
    movzwl \at+4(%rsp), %r9d
.endm

/* Loading is slow, and the state hardly ever differs. */
.macro load_float mxcsr, x87
    xor \mxcsr, %r8d
    and $MXCSR_CONTROL_BITS, %r8d
    xor \x87, %r9w
    or %r8d, %r9d
    jz 1f
    ldmxcsr \mxcsr
    fldcw \x87
1:
.endm

.macro suspend
    save %rbp
    save %rbx
    save %r12
    save %r13
    save %r14
    save %r15
    sub $8, %rsp
    .cfi_adjust_cfa_offset 8
    read_float 0
    mov %rsp, %rax
.endm

/* Tells unwinders that `register` points to a suspended context. */
.macro describe_context register
    .cfi_def_cfa \register, 64
    .cfi_offset %rip, -8
    .cfi_offset %rbp, -16
    .cfi_offset %rbx, -24
    .cfi_offset %r12, -32
    .cfi_offset %r13, -40
    .cfi_offset %r14, -48
    .cfi_offset %r15, -56
.endm

/* Returns edx. */
.macro resume
    describe_context %rsp
    load_float (%rsp), 4(%rsp)
    add $8, %rsp
    .cfi_adjust_cfa_offset -8
    restore %r15
    restore %r14
    restore %r13
    restore %r12
    restore %rbx
    restore %rbp
    mov %edx, %eax
    ret
.endm

    .text

function btu_context_switch
    suspend
    mov %rsi, %rsp
    mov %rax, (%rdi)
    resume
end btu_context_switch

function btu_context_start
    suspend
    test %rsi, %rsi
    cmovnz %rsi, %rsp
    .cfi_undefined %rip /* backtraces and forced unwinding end here */
    mov %rax, (%rdi)
    load_float default_float(%rip), default_float+4(%rip)
    xor %ebp, %ebp
    mov %rcx, %rdi
    call *%rdx
.Lresume_rax:
    read_float -8
    mov %rax, %rsp
    resume
end btu_context_start

function btu_context_resume
    mov %rdi, %rax
    mov %esi, %edx
    jmp .Lresume_rax
end btu_context_resume

function btu_context_reset_float
    read_float -8
    load_float default_float(%rip), default_float+4(%rip)
    ret
end btu_context_reset_float

function btu_context_call_as
    save %rbx
    mov %rdi, %rbx
    .cfi_remember_state
    describe_context %rbx
    mov %rdx, %rdi
    call *%rsi
    .cfi_restore_state
    restore %rbx
    ret
end btu_context_call_as

    .section .rodata
    .p2align 3
default_float:
    .long MXCSR_DEFAULT, X87_DEFAULT

#endif

    .section .note.GNU-stack, "", %progbits
