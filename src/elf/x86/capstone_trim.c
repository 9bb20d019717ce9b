/*
 * Capstone's archive has twelve processors, and its core refers to each. Defining the others' two
 * entry points here keeps them out of the program, which saves 3 MB. They are never called. The
 * archive is used even in the dynamic build, since the shared library has 77,000 relocations, which
 * every helper process would pay for.
 */
#define LEAVE_OUT(name) __attribute__((weak)) const char name##_global_init, name##_option

LEAVE_OUT(AArch64);
LEAVE_OUT(ARM);
LEAVE_OUT(EVM);
LEAVE_OUT(M680X);
LEAVE_OUT(M68K);
LEAVE_OUT(Mips);
LEAVE_OUT(PPC);
LEAVE_OUT(Sparc);
LEAVE_OUT(SystemZ);
LEAVE_OUT(TMS320C64x);
LEAVE_OUT(XCore);
