/* Which of a JVM's frames are no methods, and what to do about a JVM that gives no names. */
#include "base/text.h"
#include "runtimes/hotspot/hotspot.h"

static enum part native_part(const char *file, const char *function)
{
	static const char *const files[] = { "java", "libjli", "libjvm", NULL };

	return advice_file_is(file, files) ? PART_SUPPORT : PART_NONE;
}

/* A method's name has its class, and so a dot. */
static bool is_stub(const char *function)
{
	static const char *const starts[] = {
		"StubRoutines", "I2C/C2I",   "MethodHandles", "vtable ",	  "itable ",
		"resolve_",	"jni_fast_", "g1_",	      "native signature", NULL
	};
	static const char *const ends[] = {
		"_stub", " stub", "Blob", "_blob", "adapters", "_Java"
	};

	if (strchr(function, '.'))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(ends); i++)
		if (text_ends_with(function, ends[i]))
			return true;
	return advice_function_is(function, starts);
}

static enum part generated_part(const char *function)
{
	if (!strcmp(function, "Interpreter"))
		return PART_INTERPRETER;
	return is_stub(function) ? PART_GLUE : PART_NONE;
}

static const struct frame_rule frame_rules[] = {
	{ "ObjectMonitor::*nter*", "*", USE_LOCK },
	/* With no symbols: a method that is not native can block in the JVM only on a monitor, or
	   at a safepoint. */
	{ "", "*/libjvm.so", USE_LOCK },
	{ "JVM_*", "*/libjvm.so", USE_SIGNAL },
	{ "java.lang.Object.wait*", "*", USE_SIGNAL },
	{ "java.lang.Thread.sleep*", "*", USE_SIGNAL },
	{ "*.misc.Unsafe.park", "*", USE_SIGNAL },
	{ "java.util.concurrent.locks.Reentrant*.lock*", "*", USE_LOCK },
	{ "java.util.concurrent.locks.StampedLock.*Lock", "*", USE_LOCK },
	{ "java.util.concurrent.ThreadPoolExecutor.getTask", "*", USE_IDLE },
	{ "java.util.concurrent.ForkJoinPool.awaitWork", "*", USE_IDLE },
	{ "org.apache.tomcat.*ThreadPoolExecutor.getTask", "*", USE_IDLE },
	{ "org.apache.tomcat.util.threads.*", "*", USE_LIBRARY },
	{ "java.*", "*", USE_LIBRARY },
	{ "jdk.*", "*", USE_LIBRARY },
	{ "sun.*", "*", USE_LIBRARY },
	{},
};

const struct advice_ops hotspot_advice = {
	.frame_rules = frame_rules,
	.native_part = native_part,
	.generated_part = generated_part,
	.interpreted = "ctrprof names the methods that a JVM interprets only for " HOTSPOT_VERSIONS ", and not with --tune native-only=1",
	.problems = {
		[PROBLEM_NO_MAP] = "its JVM was not asked for names while it ran: sample it for longer, with --jvm-attach",
		[PROBLEM_NOT_ASKED] = "pass --jvm-attach when sampling, to ask its JVM for the names of its methods",
		[PROBLEM_ATTACH_DISABLED] = "its JVM cannot be asked for names for as long as it runs with -XX:+DisableAttachMechanism",
		[PROBLEM_TOO_OLD_TO_ASK] = "its JVM cannot write a perf map: that takes JDK 17 or later",
		[PROBLEM_NO_TMP] = "its JVM cannot be asked for names without a writable /tmp",
		[PROBLEM_ATTACH_REFUSED] = "its JVM did not give its names; for another user's, ctrprof needs CAP_SETUID and CAP_SETGID",
	},
};
