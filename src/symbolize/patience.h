#pragma once

/* What a stack is worth waiting for before it is symbolized. Each includes those before it. */
enum patience {
	WAIT_FOR_NOTHING,
	WAIT_FOR_SYMBOLS,   /* a file's own, without its debug information */
	WAIT_FOR_HELPERS,   /* any job that is under way on this machine */
	WAIT_FOR_DOWNLOADS, /* and for a runtime that is asked for its names */
	WAIT_FOR_FILES,	    /* one that is missing may turn up, and a job that failed be retried */
};
