/* The names of CRuby's classes, and of its methods in C. Part of runtimes/ruby.h. */
#pragma once

#include "bpf/runtimes/ruby/layout.h"

/* ---- Objects ---- */

/* 0 for what is no object in the heap. */
shared_inline __u64 ruby_flags(const void *source, __u64 object)
{
	return is_pointer(object) ? list_word(source, object) : 0;
}

shared_inline bool ruby_is_module(__u64 flags)
{
	return (flags & TYPE_MASK) == TYPE_CLASS || (flags & TYPE_MASK) == TYPE_MODULE;
}

/* Leaves `text` alone if the object is no string. It uses the block. */
shared_inline bool ruby_string(struct list_walk *w, const void *source, __u64 object,
			       struct remote_text *text)
{
	if (!is_pointer(object) || !list_read(w, source, object, 32))
		return false;

	__u64 flags = list_field(w, 0);

	if ((flags & TYPE_MASK) != TYPE_STRING)
		return false;
	if (flags & FLAG_STORAGE)
		*text = (struct remote_text){ list_field(w, 24), list_field(w, 16), 0 };
	else if (ruby_layout_of(&w->runtime)->has_small_strings)
		*text = (struct remote_text){ object + 16, flags >> 14 & 0x1f, 0 };
	else
		*text = (struct remote_text){ object + 24, list_field(w, 16), 0 };
	return true;
}

/* The caller knows that the array is long enough. 0 if it is none. */
shared_inline __u64 ruby_element(const void *source, __u64 array, __u64 index)
{
	__u64 flags = ruby_flags(source, array);

	if ((flags & TYPE_MASK) != TYPE_ARRAY)
		return 0;
	return list_word(source,
			 (flags & FLAG_STORAGE ? array + 16 : list_word(source, array + 32)) +
				 8 * index);
}

/* ---- Classes and methods ---- */

/* The VM's own variables have no @ in their names, and it sets these two first. */
shared_inline __u64 ruby_find_variable(const void *source, __u64 table, bool is_attached)
{
	__u64 entry = list_word(source, table + TABLE_ENTRIES),
	      count = list_word(source, table + TABLE_COUNT);

#pragma GCC unroll 1
	for (__u64 i = 0; i < MAX_CLASS_VARIABLES && i < count; i++, entry += TABLE_ENTRY_SIZE) {
		__u64 value = list_word(source, entry + 16), flags = ruby_flags(source, value);

		if (!(list_word(source, entry + 8) & ID_SCOPE_MASK) &&
		    (is_attached ? ruby_is_module(flags) : (flags & TYPE_MASK) == TYPE_STRING))
			return value;
	}
	return 0;
}

/* A class's name, or the object that a singleton class is attached to. The caller checks it. */
shared_inline __u64 ruby_class_field(const struct ruby_layout *layout, const void *source,
				     __u64 class, bool is_attached)
{
	if (layout->classes == CLASSES_WITH_FIELDS)
		return list_word(source, class + (is_attached ? layout->class_attached
							      : layout->class_path));

	if (layout->classes == CLASSES_WITH_TABLE)
		return ruby_find_variable(
			source,
			list_word(source,
				  list_word(source, class + CLASS_EXTENSION) + EXTENSION_TABLE),
			is_attached);

	__u64 first = list_word(source, list_word(source, class + CLASS_VARIABLES));

	return is_attached || (ruby_flags(source, first) & FLAG_FROZEN) ? first : 0;
}

/* Names the class or module that defines a method, if it has a name. */
shared_inline void ruby_name_owner(struct list_walk *w, const void *source, __u64 method)
{
	const struct ruby_layout *layout = ruby_layout_of(&w->runtime);
	__u64 owner = list_word(source, method + METHOD_OWNER), flags = ruby_flags(source, owner);

	w->joint = OF_INSTANCE;
	if ((flags & TYPE_MASK) == TYPE_CLASS && (flags & layout->singleton_flag)) {
		w->joint = OF_SINGLETON;
		owner = ruby_class_field(layout, source, owner, true);
		flags = ruby_flags(source, owner);
		if ((flags & TYPE_MASK) == TYPE_CLASS && (flags & layout->singleton_flag))
			return;
	}
	if (ruby_is_module(flags))
		ruby_string(w, source, ruby_class_field(layout, source, owner, false),
			    &w->texts[TEXT_SCOPE]);
}

/* The method that the environment in the block belongs to, or 0. A block's is further out. */
shared_inline __u64 ruby_find_method(struct list_walk *w, const void *source)
{
#pragma GCC unroll 1
	for (__u32 i = 0; !(list_field(w, ENVIRONMENT_FLAGS) & FRAME_IS_LOCAL); i++)
		if (i == MAX_NESTED_BLOCKS ||
		    !list_read(w, source, (list_field(w, ENVIRONMENT_OUTER) & ~3ULL) - 16, 24))
			return 0;

	__u64 method = list_field(w, ENVIRONMENT_METHOD), flags = ruby_flags(source, method);

	if ((flags & INTERNAL_MASK) == INTERNAL_SVAR) {
		method = list_word(source, method + SVAR_METHOD);
		flags = ruby_flags(source, method);
	}
	return (flags & INTERNAL_MASK) == INTERNAL_METHOD ? method : 0;
}

shared_inline bool ruby_name_c_function(struct list_walk *w, const void *source, __u64 method)
{
	const struct ruby_layout *layout = ruby_layout_of(&w->runtime);
	__u64 id = list_word(source, list_word(source, method + METHOD_DEFINITION) + DEFINITION_ID);
	__u64 serial = id > layout->last_operator ? id >> ID_SCOPE_BITS : id;
	__u64 rows = list_word(source, w->globals + layout->symbols + SYMBOLS_BY_SERIAL);
	__u64 row = ruby_element(source, rows, serial / IDS_IN_ROW);

	return id && ruby_string(w, source, ruby_element(source, row, serial % IDS_IN_ROW * 2),
				 &w->texts[TEXT_NAME]);
}
