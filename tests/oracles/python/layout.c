/* layout FILE: compares the layout that ctrprof takes for FILE with the headers that it was built
 * with. */
#define Py_BUILD_CORE
#include <Python.h>

#include <frameobject.h>
#include <internal/pycore_pystate.h>
#if PY_MINOR_VERSION >= 9
#include <internal/pycore_interp.h>
#endif
#if PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe.h>
#endif

#include <fcntl.h>
#include <stddef.h>

#include "runtimes/memory_source.h"

#include "bpf/runtimes/python.h"
#include "runtimes/python/python.h"

static int checked, wrong;

static void check(const char *name, size_t ours, size_t theirs)
{
	checked++;
	if (ours != theirs)
		wrong += !!printf("%s is %zu, and not %zu\n", name, theirs, ours);
}

#define SAME(ours, type, member) check(#ours, layout->ours, offsetof(type, member))

static void check_frames(const struct python_layout *layout)
{
#if PY_MINOR_VERSION <= 10
	SAME(threads, PyInterpreterState, tstate_head);
	SAME(thread_frame, PyThreadState, frame);
	SAME(frame_previous, PyFrameObject, f_back);
	SAME(frame_code, PyFrameObject, f_code);
	SAME(frame_position, PyFrameObject, f_lasti);
	SAME(code_name, PyCodeObject, co_name);
#else
	SAME(threads, PyInterpreterState, threads.head);
	SAME(frame_previous, _PyInterpreterFrame, previous);
	SAME(code_name, PyCodeObject, co_qualname);
	SAME(code_instructions, PyCodeObject, co_code_adaptive);
#endif
#if PY_MINOR_VERSION == 11
	SAME(c_frame_previous, _PyCFrame, previous);
	SAME(frame_mark, _PyInterpreterFrame, is_entry);
#elif PY_MINOR_VERSION > 11
	SAME(frame_mark, _PyInterpreterFrame, owner);
#endif
#if PY_MINOR_VERSION == 11 || PY_MINOR_VERSION == 12
	SAME(thread_frame, PyThreadState, cframe);
	SAME(c_frame_current, _PyCFrame, current_frame);
	SAME(frame_code, _PyInterpreterFrame, f_code);
	SAME(frame_position, _PyInterpreterFrame, prev_instr);
#elif PY_MINOR_VERSION > 12
	SAME(thread_frame, PyThreadState, current_frame);
	SAME(frame_code, _PyInterpreterFrame, f_executable);
	SAME(frame_position, _PyInterpreterFrame, instr_ptr);
#endif
}

static void check_objects(const struct python_layout *layout)
{
	SAME(interpreters, _PyRuntimeState, interpreters.head);
	SAME(interpreter_next, PyInterpreterState, next);
	SAME(thread_next, PyThreadState, next);
	SAME(thread_id, PyThreadState, thread_id);
	SAME(code_file, PyCodeObject, co_filename);
	SAME(code_first_line, PyCodeObject, co_firstlineno);
#if PY_MINOR_VERSION <= 9
	SAME(code_lines, PyCodeObject, co_lnotab);
#else
	SAME(code_lines, PyCodeObject, co_linetable);
#endif
	SAME(object_type, PyObject, ob_type);
	SAME(type_name, PyTypeObject, tp_name);
	SAME(string_length, PyASCIIObject, length);
	SAME(string_state, PyASCIIObject, state);
	SAME(bytes_length, PyVarObject, ob_size);
	SAME(bytes_data, PyBytesObject, ob_sval);
	check("ascii_size", layout->ascii_size, sizeof(PyASCIIObject));
	check("compact_size", layout->compact_size, sizeof(PyCompactUnicodeObject));

	PyASCIIObject narrow = { .state.kind = 1 };
	uint32_t state;

	memcpy(&state, &narrow.state, sizeof(state));
	check("kind_shift", layout->kind_shift, __builtin_ctz(state));
}

int main(int argc, char **argv)
{
	struct runtime_file found = {};

	runtime_detect(open(argc > 1 ? argv[1] : "", O_RDONLY), &found);
	check("runtime", runtime_interpreter(&found) == python_runtime.interpreter, true);
	check("version", found.version, PY_MINOR_VERSION);
	check_frames(python_layout_of(&found));
	check_objects(python_layout_of(&found));
	printf("%d of %d offsets agree with Python %s\n", checked - wrong, checked, PY_VERSION);
	return wrong != 0;
}
