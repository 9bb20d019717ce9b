/*
 * Tells a thread's wait for work from a call that blocks in the middle of its work, where no name
 * says which a sleep is.
 *
 * A thread's loop is the outermost function between whose callees it goes to and fro. One of those
 * callees waits for work: it has little of the CPU time, waits in the fewest places, and waits far
 * more often than the others or else longest. A sleep under any of the others is a blocking call.
 */
#pragma once

#include "analysis/activity.h"

/* Turns STATE_IDLE into STATE_CALL where that holds. They are all of one thread's doings. */
void work_loop_find_calls(const doing_vec *doings, bool runs_script);
