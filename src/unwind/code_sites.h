/*
 * What deferred samples need of a process's code: the bytes around a return address, and the rule
 * of a generated instruction. Helpers read and analyse the code. The rules go into the kernel's
 * table (bpf/abi/generated.h), so that later samples there are not deferred.
 */
#pragma once

#include "sandbox/sandbox.h"
#include "unwind/backlog.h"

struct sampler;
struct code_sites;

struct code_sites *code_sites_create(struct sandbox *sandbox, struct sampler *sampler);
void code_sites_destroy(struct code_sites *sites);

/* Both are about `pc` in the sample's process. With LOOKUP_PENDING, `waiter` is queued. */
enum lookup code_sites_read(struct code_sites *sites, const struct deferred_sample *sample,
			    uint64_t pc, struct waiter *waiter, struct code_words *code);
enum lookup code_sites_find_rule(struct code_sites *sites, const struct deferred_sample *sample,
				 uint64_t pc, struct waiter *waiter, struct rule *rule);

/* As code_sites_read(), but it gives zeros rather than ask a helper. */
void code_sites_recall(struct code_sites *sites, const struct deferred_sample *sample, uint64_t pc,
		       struct code_words *code);

/* The rule for all of a process's generated code, if it was given one. */
bool code_sites_find_process_rule(struct code_sites *sites, uint64_t process, struct rule *rule);
void code_sites_set_process_rule(struct code_sites *sites, uint64_t process, struct rule rule);

/* Forgets what was read, since the code may be replaced. */
void code_sites_expire(struct code_sites *sites);
