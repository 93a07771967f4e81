/* The exported stubs, for the generated assembly file. A stub touches no
 * argument and leaves the return address alone, so one serves every ABI. It
 * passes its entry's number in a scratch register, for cl_bind_stub. */
/* clang-format off */
#if defined(__x86_64__)

.macro JUMP entry
  movl $\entry, %r11d
  jmp *cl_entry+8*\entry(%rip)
.endm

.macro DETECT entry
  movl $\entry, %r11d
  jmp cl_bind_stub
.endm

.macro BIND
  subq $184, %rsp
  .cfi_adjust_cfa_offset 184
  .set offset, 0
  .irp r, rdi, rsi, rdx, rcx, r8, r9, rax
    movq %\r, 128+offset(%rsp)
    .set offset, offset+8
  .endr
  .irp n, 0, 1, 2, 3, 4, 5, 6, 7
    movups %xmm\n, 16*\n(%rsp)
  .endr
  movl %r11d, %edi
  movq 184(%rsp), %rsi
  call cl_bind
  movq %rax, %r11
  .set offset, 0
  .irp r, rdi, rsi, rdx, rcx, r8, r9, rax
    movq 128+offset(%rsp), %\r
    .set offset, offset+8
  .endr
  .irp n, 0, 1, 2, 3, 4, 5, 6, 7
    movups 16*\n(%rsp), %xmm\n
  .endr
  addq $184, %rsp
  .cfi_adjust_cfa_offset -184
  jmp *%r11
.endm

#elif defined(__aarch64__)

.macro JUMP entry
  mov w17, #\entry
  adrp x16, cl_entry+8*\entry
  ldr x16, [x16, #:lo12:cl_entry+8*\entry]
  br x16
.endm

.macro DETECT entry
  mov w17, #\entry
  b cl_bind_stub
.endm

.macro BIND
  stp x29, x30, [sp, #-224]!
  .cfi_adjust_cfa_offset 224
  .cfi_rel_offset x30, 8
  .irp n, 0, 1, 2, 3, 4, 5, 6, 7
    str x\n, [sp, #16+8*\n]
    str q\n, [sp, #96+16*\n]
  .endr
  str x8, [sp, #80]
  mov w0, w17
  mov x1, x30
  bl cl_bind
  mov x16, x0
  ldr x8, [sp, #80]
  .irp n, 0, 1, 2, 3, 4, 5, 6, 7
    ldr x\n, [sp, #16+8*\n]
    ldr q\n, [sp, #96+16*\n]
  .endr
  ldp x29, x30, [sp], #224
  .cfi_adjust_cfa_offset -224
  .cfi_restore x30
  br x16
.endm

#else
#error "commlens runs on x86-64 and AArch64"
#endif

.macro FUNCTION name, body:vararg
  .p2align 4
  .type \name, %function
\name:
  .cfi_startproc
  \body
  .cfi_endproc
  .size \name, .-\name
.endm

/* The static archive takes its calls through the linker's --wrap. A shared
 * Fortran binding is beyond that option, so it finds the plain names. */
.macro STUB name, entry
#ifdef CL_WRAP
  .globl __wrap_\name
  .weak \name
  .set __wrap_\name, \name
#else
  .globl \name
  /* mpi4py's wheels ask dlsym for this function to learn whether an MPI is
   * loaded. As the first version, and not a default one, it takes calls but
   * dlsym passes it over. */
  .ifc \name, MPI_Get_version
    .symver \name, \name@COMMLENS_UNLISTED
  .endif
#endif
  .if \entry < CL_SYMBOLS
    .text 1
  .else
    .text 2
  .endif
  FUNCTION \name, JUMP \entry
.endm

  .globl cl_bind_stub, cl_detectors, cl_stubs, cl_stubs_end, cl_entry
  .hidden cl_bind_stub, cl_detectors, cl_stubs, cl_stubs_end, cl_entry
  .text
  FUNCTION cl_bind_stub, BIND

  .p2align 4
cl_detectors:
  .set number, 2 * CL_SYMBOLS
  .rept CL_SYMBOLS
    DETECT number
    .p2align 4
    .set number, number+1
  .endr

  .text 1
  .p2align 4
cl_stubs:

  .text 3
cl_stubs_end:

  .data
  .p2align 3
cl_entry:
  .rept CL_SYMBOLS + CL_C_SYMBOLS
    .quad cl_bind_stub
  .endr

  .section .note.GNU-stack, "", %progbits
/* clang-format on */
