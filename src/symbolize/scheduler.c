#include "symbolize/scheduler.h"

#include "base/text.h"
#include "runtimes/advice.h"

static const char *kernel_function(const struct profile_location *location)
{
	return location->code == CODE_KERNEL ? profile_function_at(location) ?: "" : NULL;
}

/*
 * A wait that is unwound from outside lacks the functions that the kernel marks as __sched. So they
 * are left out of every wait, or it would have two stacks. Those of the kernel's own locks stay:
 * they say much, and such waits are seldom long enough to be unwound from outside.
 */
static bool is_sleep_helper(const char *function)
{
	static const char *const prefixes[] = { "schedule",
						"__schedule",
						"io_schedule",
						"preempt_schedule",
						"__cond_resched",
						"_cond_resched",
						"do_nanosleep",
						"usleep_range",
						"wait_for_completion",
						"wait_for_common",
						"__wait_for_common",
						"do_wait_for_common",
						"bit_wait",
						"__wait_on_bit",
						"out_of_line_wait_on_bit",
						"hrtimer_nanosleep_restart",
						NULL };

	return advice_function_is(function, prefixes);
}

size_t scheduler_drop_frames(enum stack_kind kind, const struct profile_location **locations,
			     size_t depth)
{
	const char *hook = kind == STACK_OF_WAIT ? "__schedule" : "try_to_wake_up", *function;
	size_t first = 0, kept = 0;

	if (kind == STACK_OF_EVENT)
		return depth;
	for (size_t i = 0; !first && i < depth && (function = kernel_function(locations[i])); i++)
		if (text_after(function, hook))
			first = i + 1;
	for (size_t i = first; i < depth; i++)
		if (kind != STACK_OF_WAIT || !is_sleep_helper(kernel_function(locations[i]) ?: ""))
			locations[kept++] = locations[i];
	return kept;
}

/* A softirq that a task runs on its way out of a system call is that task's, as on loopback. */
enum other_kind scheduler_kind_of_waker(const struct profile_stack *stack)
{
	static const char *const timers[] = { "hrtimer_wakeup", "__hrtimer_run_queues",
					      "process_timeout", "call_timer_fn", NULL };
	static const char *const interrupts[] = {
		"asm_sysvec_",	    "sysvec_",	"__sysvec_",   "asm_common_interrupt",
		"common_interrupt", "irq_exit", "__irq_exit",  "handle_irq_event",
		"el0_irq",	    "el1_irq",	"el0t_64_irq", "el1h_64_irq",
		"run_ksoftirqd",    "do_idle",	NULL
	};
	const char *function;

	for (size_t i = 0; i < stack->depth && (function = kernel_function(stack->locations[i]));
	     i++) {
		if (advice_function_is(function, timers))
			return OTHER_TIMER;
		if (advice_function_is(function, interrupts))
			return OTHER_INTERRUPT;
	}
	return OTHER_WAKER;
}
