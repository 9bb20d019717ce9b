/* A HotSpot JVM's settings, and asking it to write its perf map. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct hotspot_flags {
	bool keeps_frame_pointers;
	bool allows_attach;
};

/*
 * Reads them from the tables that it keeps for debuggers, at these two addresses, so they are
 * right however they were set. False if there are no such tables: then it is not surely a JVM.
 */
bool hotspot_read_flags(pid_t pid, uint64_t structs, uint64_t types, struct hotspot_flags *flags);

/* How the process of hotspot_start_dump() exits. */
enum dump_result {
	DUMP_DONE,
	DUMP_NOT_YET, /* the JVM is still starting, or busy */
	DUMP_DENIED,
	DUMP_NO_TMP,
	DUMP_TOO_OLD,
};

/*
 * Starts a process that takes on the JVM's user and asks it for /tmp/perf-OWN_PID.map. Only for one
 * that allows attaching: it may be sent SIGQUIT. Returns that process's pid, or -1.
 */
pid_t hotspot_start_dump(int pidfd, pid_t pid, pid_t own_pid);
