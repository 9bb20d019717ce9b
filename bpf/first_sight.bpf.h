/*
 * First sight: the walk met a file that has no table yet. Userspace is sent the frames so far, the
 * registers and a bounded copy of the stack, and finishes the sample once it has loaded the table.
 */
#pragma once

#include "count.bpf.h"
#include "identify.bpf.h"
#include "walk.bpf.h"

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

/* Sends the first page of header->vma's file. Its build id can find the file when it is gone. */
__noinline int send_file_header(struct file_header *header, __u64 mm, __u64 time)
{
	if (!header)
		return 0;

	__u64 page = header->vma.start - header->vma.offset;

	for (int i = 0; i < MAX_SEGMENT_STEPS; i++, page -= SEGMENT_STEP) {
		if (is_start_of_file(mm, page, header->vma.file)) {
			header->page = page;
			return send_page(page, time);
		}
	}
	return 0;
}

static __always_inline void send_file_headers(struct sample *s)
{
	struct file_header *headers = s->head.headers;
	struct mm_struct *mm = (void *)s->mm;

	headers[0].vma = s->head.vma;
	send_file_header(&headers[0], s->mm, s->head.time);
	if (read_code_vma(s->mm, BPF_CORE_READ(mm, start_code), &headers[1].vma) &&
	    headers[1].vma.file != headers[0].vma.file)
		send_file_header(&headers[1], s->mm, s->head.time);
}

/* False if this CPU has copied enough for one second. */
__noinline int send_pages(struct sample *s)
{
	if (!s)
		return false;

	__u64 sp = s->head.state.regs[REG_SP];
	__u64 end = stack_end(s->mm, sp, s->head.state.first_sp);
	__u64 page = (sp - RED_ZONE) & -COPIED_PAGE_SIZE;

	if (s->budget_second != s->head.time / NS_PER_SEC) {
		s->budget_second = s->head.time / NS_PER_SEC;
		s->budget_used = 0;
	}
	if (s->budget_used >= config.sight_pages)
		return false;
	send_file_headers(s);
	s->budget_used += 2;
	for (int i = 0; !s->leaf_only && i < MAX_STACK_PAGES && page < end;
	     i++, page += COPIED_PAGE_SIZE) {
		if (!send_page(page, s->head.time))
			break;
		s->budget_used++;
	}
	return true;
}

/* Reads now what earlier frames spilled: it lies below the part of the stack that is copied. */
__noinline int load_spilled(struct unwind_state *state, __u32 r)
{
	__u64 value;

	r &= REGS - 1;
	if (state && unwind_reg(state, NULL, r, &value) == WALK_MORE) {
		state->regs[r] = value;
		state->spilled &= ~REG_BIT(r);
	}
	return 0;
}

static __always_inline void stamp_unfinished(struct sample *s, __u64 task)
{
	struct unfinished_record *head = &s->head;

	head->type = RECORD_UNFINISHED;
	head->generation = s->phase.generation;
	head->tid = visible_pid(task);
	read_birth((void *)task, &head->birth);
	head->headers[0].page = head->headers[1].page = 0;
	head->cpu = bpf_get_smp_processor_id();
	head->time = bpf_ktime_get_ns();
}

/* False if the ring has no room: half of it is kept for ordinary stacks. */
__noinline int send_unfinished(struct sample *s)
{
	if (!s || ring_used() > config.ring_size / 2)
		return false;

	struct unfinished_record *head = &s->head;

	stamp_unfinished(s, bpf_get_current_task());
	unwind_read(NULL, head->state.pc, &head->code);
	for (__u32 r = 0; r < REGS; r++)
		load_spilled(&head->state, r);

	if (!send_pages(s))
		head->stack.status = CUT_SIGHT_BUDGET;
	if (s->leaf_only)
		head->stack.status = CUT_32_BIT;
	return !bpf_ringbuf_output(&ring, head, sizeof(*head) + frames_size(s),
				   BPF_RB_FORCE_WAKEUP);
}
