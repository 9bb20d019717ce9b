/* What a pusher reads: answers, cursors, credentials, and names of intervals, pods and images. */
#include "export/queue.h"
#include "export/workload.h"
#include "fuzz.h"

static void judge(const struct protocol *protocol, int status, const struct buffer *body)
{
	const char *secret = "s3cret";
	struct target target = { .protocol = protocol, .secrets = { &secret, 1, 1 } };
	struct delivery_report report = {};

	delivery_judge(&target, status, body, &report);
	assert(!strstr(report.message, secret) && !strchr(report.message, '\n'));
}

static void follow_cursor(const char *text)
{
	struct interval intervals[] = { { .number = 1, .end = 1 }, { .number = 2, .end = 2 } };
	interval_vec stored = { intervals, ARRAY_SIZE(intervals), 0 };
	struct batching batching = { .length = 1 };
	scoped_progress progress = {};

	if (!progress_parse(&progress, text))
		return;
	queue_match_store(&progress, &stored, 2);
	queue_drop_expired(&progress, &stored, &batching);
	queue_add_batch(&progress, &stored, &batching);
	if (progress.batches.count)
		queue_settle(&progress, progress.batches.items,
			     &(struct delivery_report){ .outcome = OUTCOME_REFUSED, .to = 3 });
}

/* The text is a label, and the file has the headers and the token. */
static void read_credentials(const char *text, int fd)
{
	scoped_free char *header = mem_printf("@/proc/self/fd/%d", fd);
	struct push_options choices[] = {
		{ .otlp = "a.test", .headers = { (const char **)&header, 1, 1 } },
		{ .pyroscope = "me@a.test", .token_file = header + 1, .labels = { &text, 1, 1 } },
	};
	struct error err;

	for (size_t i = 0; i < ARRAY_SIZE(choices); i++) {
		scoped_target target = {};

		if (!target_init(&target, &choices[i], "", &err))
			vec_for_each(line, &target.headers)
				assert(!strpbrk(*line, "\r\n"));
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	scoped_free char *text = as_text(data, size);
	scoped_fd file = as_file(data, size);
	scoped_buffer body = {};
	scoped_buffer name = {};

	buffer_add(&body, data, size);
	for (int status = 200; status <= 400; status += 200) {
		judge(&otlp_protocol, status, &body);
		judge(&pyroscope_protocol, status, &body);
	}
	follow_cursor(text);
	read_credentials(text, file);
	interval_parse(text, &(struct interval){});
	workload_name(&(struct profile_context){ .pod = text, .host = "a" }, &name);
	free(image_name(text));
	free(image_tag(text));
	return 0;
}
