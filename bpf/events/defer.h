/*
 * Defers a walk that has met a file with no unwind table. Userspace is sent the walk's state, the
 * frames so far and a bounded copy of the stack. It goes on once it has loaded the table.
 */
#pragma once

#include "bpf/events/count.h"
#include "bpf/events/select.h"
#include "bpf/unwind/live.h"

/* Cgroups that have used less than one part in this of a CPU's budget are light users. */
#define LIGHT_SHARE 8
#define RED_ZONE 128
#define MAX_SEGMENT_STEPS 4

/* Page by page, since one absent page would fail a larger read. */
__noinline int send_page(__u64 address, __u64 time)
{
	struct page_record *page = bpf_ringbuf_reserve(&ring, sizeof(*page), 0);

	if (!page)
		return false;
	page->type = RECORD_PAGE;
	page->cpu = bpf_get_smp_processor_id();
	page->time = time;
	page->address = address;
	if (bpf_probe_read_user(page->bytes, sizeof(page->bytes), (void *)address))
		bpf_ringbuf_discard(page, BPF_RB_NO_WAKEUP);
	else
		bpf_ringbuf_submit(page, BPF_RB_NO_WAKEUP);
	return true;
}

/* Where the stack that holds `sp` ends. Above the first sp lie only arguments and environment. */
__noinline __u64 stack_end(__u64 mm, __u64 sp, __u64 first_sp)
{
	struct vm_area_struct *vma = find_vma((void *)mm, sp);
	__u64 end = BPF_CORE_READ(vma, vm_end);

	return first_sp >= sp && first_sp < end ? first_sp : end;
}

/* Sends the first page of a header's file. Its build id can find the file when it is gone. */
__noinline int send_file_header(__u32 index)
{
	struct sample *s = current_sample();

	if (!s)
		return 0;

	struct file_header *header = index ? &s->head.headers[1] : &s->head.headers[0];
	__u64 page = header->vma.start - header->vma.offset;

	for (int i = 0; i < MAX_SEGMENT_STEPS; i++, page -= SEGMENT_STEP) {
		if (is_start_of_file(s->mm, page, header->vma.file)) {
			header->page = page;
			return send_page(page, s->head.time);
		}
	}
	return 0;
}

static __always_inline void send_file_headers(struct sample *s)
{
	struct file_header *headers = s->head.headers;
	struct mm_struct *mm = (void *)s->mm;

	headers[0].vma = s->head.walk.vma;
	send_file_header(0);
	if (read_code_vma(SCRATCH_CURRENT, BPF_CORE_READ(mm, start_code)) &&
	    s->found_vma.file != headers[0].vma.file) {
		headers[1].vma = s->found_vma;
		send_file_header(1);
	}
}

/* Returns how many pages it sent. */
__noinline int send_pages(void)
{
	struct sample *s = current_sample();

	if (!s)
		return 0;

	__u64 sp = s->head.walk.state.regs[REG_SP];
	__u64 end = s->head.walk.stop_with ? 0 : stack_end(s->mm, sp, s->head.walk.state.first_sp);
	__u64 page = (sp - RED_ZONE) & -COPIED_PAGE_SIZE;
	int count = 0;

	/* Generated code may be gone by the time that userspace could read it. */
	if (s->head.walk.lacks_generated_rule) {
		send_page(s->head.walk.state.pc & -COPIED_PAGE_SIZE, s->head.time);
		send_page((s->head.walk.state.pc & -COPIED_PAGE_SIZE) + COPIED_PAGE_SIZE,
			  s->head.time);
	} else {
		send_file_headers(s);
	}
	for (; count < MAX_STACK_PAGES && page < end; count++, page += COPIED_PAGE_SIZE)
		if (!send_page(page, s->head.time))
			break;
	return count + 2;
}

/* Reads now what earlier frames spilled: it lies below the part of the stack that is copied. */
__noinline int load_spilled(__u32 r)
{
	struct sample *s = current_sample();
	__u64 value;

	r &= REGS - 1;
	if (s && unwind_reg(&s->head.walk.state, NULL, r, &value) == WALK_MORE) {
		s->head.walk.state.regs[r] = value;
		s->head.walk.state.spilled &= ~REG_BIT(r);
	}
	return 0;
}

static __always_inline void stamp_deferred(struct sample *s, __u32 scratch, __u64 task)
{
	struct deferred_record *head = &s->head;

	head->type = RECORD_DEFERRED;
	head->generation = s->phase.generation;
	head->tid = visible_pid(task);
	read_birth((void *)task, &head->birth);
	head->headers[0].page = head->headers[1].page = 0;
	read_text(scratch, (__u64)BPF_CORE_READ((struct task_struct *)task, mm));
	head->cpu = bpf_get_smp_processor_id();
	head->time = bpf_ktime_get_ns();
}

/*
 * Adds to the pages that this CPU and the sample's cgroups have copied in this second. Returns
 * whether those cgroups are still light users.
 */
__noinline int charge_copies(__u32 pages)
{
	struct sample *s = current_sample();
	struct share_use *share = s ? share_of(s->head.context.cgroup_key) : NULL;

	if (!s)
		return false;

	__u32 second = s->head.time / NS_PER_SEC;

	s->copy_pages = pages + (s->copy_second == second ? s->copy_pages : 0);
	s->copy_second = second;
	if (!share)
		return false;
	share->copy_pages = pages + (share->copy_second == second ? share->copy_pages : 0);
	share->copy_second = second;
	return share->copy_pages < config.copy_pages / LIGHT_SHARE;
}

/*
 * False if the ring has no room. Deferred samples may use half of the ring and one budget of
 * copies. A quarter of the ring and a second budget are kept for light users.
 */
__noinline int send_deferred(void)
{
	struct sample *s = current_sample();

	if (!s)
		return false;
	stamp_deferred(s, SCRATCH_CURRENT, bpf_get_current_task());

	struct deferred_record *head = &s->head;
	__u64 is_light = !!charge_copies(0);

	if (ring_used() > ring_size() / 4 * (2 + is_light))
		return false;
	read_code_words(head->walk.state.pc, &head->code);
	for (__u32 r = 0; r < REGS; r++)
		load_spilled(r);
	if (s->copy_pages < (__u64)config.copy_pages << is_light)
		charge_copies(send_pages());
	else
		head->walk.stop_with = head->walk.stop_with ?: TRUNCATED_COPY_BUDGET;
	return !bpf_ringbuf_output(&ring, head, sizeof(*head) + frames_size(s),
				   BPF_RB_FORCE_WAKEUP);
}
