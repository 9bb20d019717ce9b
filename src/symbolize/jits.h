/* The processes that run generated code: which runtime each is, and when its names are read. */
#pragma once

#include "binary/cache.h"
#include "bpf/abi/records.h"
#include "process/address_spaces.h"
#include "profile/flaws.h"
#include "profile/problems.h"
#include "runtimes/jit.h"
#include "symbolize/jit_symbols.h"
#include "symbolize/patience.h"

/* For all processes' names. Past it, the container that has the most loses its oldest. */
#define MAX_ALL_JIT_MEMORY (128 * MIB)

struct jits_options {
	struct sandbox *sandbox;
	struct address_spaces *spaces;
	struct task_contexts *contexts;
	struct roots *roots;
	struct binary_cache *cache;
	enum attaching attaching;
	bool with_lines, native_only;
};

struct jits;
struct jit;

struct jits *jits_create(const struct jits_options *options);
void jits_destroy(struct jits *jits);

/* The process was seen in generated code. Its root is opened at once, in case it ends. */
void jits_announce(struct jits *jits, const struct jit_record *record,
		   const struct process_ref *process);

/* Starts what is due for each. Call it after jobs have completed, and after jit_is_ready(). */
void jits_tend(struct jits *jits);

/* A stack has come. Names that lie in a process's memory are read before it can end. */
void jits_prefetch(struct jits *jits, const struct frame *frames, size_t count);

/* When jits_tend() is next due for that, with the ring buffer read first; or UINT64_MAX. */
uint64_t jits_deadline(const struct jits *jits);

/* By the object of its frames; or NULL. It is borrowed until the next jits_tend(). */
struct jit *jits_find(const struct jits *jits, uint64_t process);

/* False if a name for an address that was sampled before `time` is worth waiting for. */
bool jit_is_ready(struct jit *jit, uint64_t address, uint64_t time, enum patience patience);

/* Borrowed until a job completes; or NULL. `is_method` says that its runtime has named it. */
const struct jit_symbol *jit_find_symbol(const struct jit *jit, uint64_t address, bool *is_method);

/* Why an address that has no symbol has none. */
enum problem jit_problem(const struct jit *jit);

/* Why a walk must not go on past its generated code; else FLAW_NONE. */
enum flaw jit_truncation(const struct jit *jit);

/* Sampling has ended: each runtime that lacks a name is asked at once, and for the last time. */
void jits_hurry(struct jits *jits);
