/* The other side of a wait: who woke the thread, and who had the CPU while it was queued. */
#pragma once

#include "bpf/events/stack.h"
#include "bpf/events/wait_sampling.h"

DEFINE_MAP(turns, BPF_MAP_TYPE_ARRAY, __u32, struct cpu_turns, 1, 0); /* by CPU */

static __always_inline __u64 other_id(const struct sample *s)
{
	const struct count_key *key = &s->head.key;

	return id_mix(id_mix(s->head.context.id, key->stack), key->tid ?: key->pid);
}

/* Sends the sample's context and key, once in an epoch. Returns their id, or 0 if the ring is full.
 */
__noinline __u64 send_other(__u32 scratch)
{
	struct sample *s = sample_at(scratch);

	if (!s)
		return 0;

	const struct count_key *key = &s->head.key;
	__u64 id = other_id(s);
	__u64 mark = id_mix(id, s->phase.epoch);

	if (was_sent(mark))
		return id;

	struct other_record *record = bpf_ringbuf_reserve(&ring, sizeof(*record), 0);

	if (!record)
		return 0;
	record->type = RECORD_OTHER;
	record->epoch = s->phase.epoch;
	record->id = id;
	record->stack = key->stack;
	record->pid = key->pid;
	record->tid = key->tid;
	__builtin_memcpy(record->process, key->process, COMM_SIZE);
	__builtin_memcpy(record->thread, key->thread, COMM_SIZE);
	record->context = s->head.context;
	bpf_ringbuf_submit(record, lazy_wakeup());
	mark_sent(mark);
	return id;
}

static __always_inline void note_turn(struct task_struct *next, __u64 now)
{
	struct cpu_turns *own = array_at(&turns, bpf_get_smp_processor_id());

	if (!own)
		return;

	struct cpu_turn *turn = &own->turns[own->count % TURNS];

	turn->task = (__u64)next;
	turn->pid = follow(next, pid);
	turn->start = now;
	own->count++;
}

/*
 * Who had a CPU at a random moment since `from`, as the id of an other_record; or 0 if it was idle.
 * Over many waits, each gets its share of their time. It overwrites the sample's context and key.
 */
__noinline __u64 find_ahead(__u32 scratch, __u32 cpu, __u64 from, __u64 now)
{
	struct cpu_turns *its = array_at(&turns, cpu);
	struct sample *s = sample_at(scratch);

	if (!its || !s || from >= now)
		return 0;

	__u64 count = its->count, oldest = its->turns[count % TURNS].start, task = 0, pid = 0;

	if (oldest > from && oldest < now)
		from = oldest;

	__u64 moment = from + bpf_get_prandom_u32() % (now - from);

#pragma nounroll
	for (__u32 back = 1; back <= TURNS; back++) {
		const struct cpu_turn *turn = &its->turns[(count - back) % TURNS];

		if (turn->start <= moment) {
			task = turn->task;
			pid = turn->pid;
			break;
		}
	}
	if (!pid || pid != (__u64)BPF_CORE_READ((struct task_struct *)task, pid))
		return 0;
	identify_anyone(scratch, task);
	s->head.key.stack = s->head.key.tid = 0;
	return send_other(scratch);
}

/* For the sample's copy of a wait. Call it before the sample describes the waiting thread. */
static __always_inline void note_ahead(struct sample *s, __u32 scratch, __u64 now)
{
	const struct wait *wait = &s->wait;

	if (config.wakers)
		s->wait_ahead = wait->woken ? find_ahead(scratch, wait->cpu,
							 wait->woken > wait->since ? wait->woken
										   : wait->since,
							 now)
					    : 0;
}

/*
 * Unlike sched_wakeup, this always runs where the waker does. That may be an interrupt, which
 * userspace tells by the kernel's frames. A task that is neither selected nor in a system call is
 * most likely just the one that was interrupted, so its own stack is left alone.
 */
SEC("tp_btf/sched_waking")
int on_waking(__u64 *context)
{
	__u64 key = context[0];
	struct wait *wait = bpf_map_lookup_elem(&waits, &key);

	/* Interrupts are off whenever the task is not the current one, and so is waiting. */
	if (!wait || !wait->since || wait->woken || stopped ||
	    (!wait->stack && !counts_as_itself(wait, now_us())))
		return 0;

	struct task_struct *task = current_task();
	struct sample *s = current_sample();

	if (!s)
		return 0;

	bool is_selected = identify_anyone(SCRATCH_CURRENT, bpf_get_current_task());
	enum sent outcome;

	name_task(s, task, bpf_get_current_task());
	advance_sequence(s);
	begin_stack(s);
	walk_kernel(s, context);
	s->head.weight = 0;
	s->head.waiter = (struct waiter_id){ .task = bpf_get_current_task() };
	s->head.key.stack = id_mix(ticket_for(kernel_word(&key), wait), 1);
	if (is_selected || regs_system_call(task_user_regs(task)) >= 0) {
		outcome = walk_and_send(context, &waker_unwinders);
	} else {
		s->head.stack.status = has_user_stack(task) ? TRUNCATED_UNSAMPLED : WALK_COMPLETE;
		outcome = send_stack() ? SENT_STACK : SENT_NOTHING;
	}
	wait->waker = outcome ? send_other(SCRATCH_CURRENT) : 0;
	advance_sequence(s);
	return 0;
}
