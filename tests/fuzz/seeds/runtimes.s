# A small library that has what each runtime, and Go's table, is recognised by.
# It has a name of C++ and one of Rust too.
	.macro	export name
	.globl	\name
	.protected \name
\name:
	.endm
	.macro	numbers value, names:vararg
	.irp	name, \names
	export	\name
	.size	\name, 4
	.endr
	.long	\value
	.endm

	.text
text:	.irp	name, PyEval_EvalCode, rb_iseq_eval, execute_ex, Perl_runops_standard, luaJIT_setmode
	export	\name
	.size	\name, luajit - text
	.endr
	.irp	name, enif_is_process_alive, erts_lookup_function_info, beamasm_init
	export	\name
	.endr
	.cfi_startproc
	push	%rbx
	.cfi_def_cfa_offset 16
	lea	ruby_symbols(%rip), %rax
	jmp	luajit
	.cfi_endproc
luajit:	.cfi_startproc
	mov	-4096(%r14), %rcx
	mov	(%rcx, %rax, 8), %rax
	mov	88(%rax), %rax
	mov	16(%rsp), %rbp
	mov	%rdx, -2048(%r14)
	.type	_ZN4cart5totalB5cxx11Ei, @function
_ZN4cart5totalB5cxx11Ei:
	movl	$-1, -1024(%r14)
	.type	"_ZN4crab9$uf6$$LT$17h0123456789abcdefE", @function
"_ZN4crab9$uf6$$LT$17h0123456789abcdefE":
	.nops	16
	ret
	.cfi_endproc

	.section .rodata
	.asciz	"X-Powered-By: PHP/8.2.1", "than the current (Erlang/OTP 27)", "@(#)Version 9.0"
	numbers	0x030d00f0, Py_Version
	numbers	3, ruby_api_version
	.long	3
	numbers	36, PL_version
	numbers	31, v8dbg_SmiShiftSize
	numbers	12, _ZN2v88internal7Version6major_E
	numbers	9, _ZN2v88internal7Version6minor_E
	numbers	8, v8dbg_type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE, v8dbg_CodeKindBaseline
	numbers	8, v8dbg_type_Script__SCRIPT_TYPE, v8dbg_type_ScopeInfo__SCOPE_INFO_TYPE
	numbers	8, v8dbg_type_BytecodeArray__BYTECODE_ARRAY_TYPE, v8dbg_type_Code__CODE_TYPE
	numbers	8, v8dbg_frametype_EntryFrame, v8dbg_frametype_ConstructEntryFrame
	numbers	8, v8dbg_frametype_WasmFrame, v8dbg_class_JSFunction__shared__SharedFunctionInfo
	numbers	8, v8dbg_scopeinfo_idx_first_vars, v8dbg_class_BytecodeArray__data__uintptr_t
	numbers	8, v8dbg_class_Code__instruction_start__uintptr_t
	numbers	0x020201, _ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE

	.data
ruby_symbols:
	.quad	241, 0, 0
	numbers	0, PyCode_Type, PL_curinterp, executor_globals, g_dacTable
	numbers	0, the_active_code_index, erts_atom_table, beam_normal_exit
	numbers	0, gHotSpotVMStructs, gHotSpotVMTypes
	export	_PyRuntime
	.ascii	"xdebugpy"
	.quad	0x030d00f0
	.zero	8 * 100

	.section .tbss, "awT"
	.zero	8

	.section .gopclntab, "a"
table:	.long	0xfffffff1
	.byte	0, 0, 1, 8
	.quad	1, 0, 0, 72, 72, 72, 72, 72
	.long	0, 16, 8, 0
	.zero	48

	.section .noptrdata, "aw"
	.quad	table, text, luajit, text, table
