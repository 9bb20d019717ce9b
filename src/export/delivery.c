#include "export/delivery.h"

#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/text.h"
#include "net/http_client.h"
#include "profile/input.h"
#include "sandbox/helper.h"

#define MAX_ANSWER (64 * KIB)
/* The time-out is for silence. A server that trickles bytes gets this many in all. */
#define TIMEOUTS_PER_REQUEST 4

/* Printable, with no secret, and cut between characters. */
static void set_message(const struct target *target, const char *text,
			struct delivery_report *report)
{
	scoped_buffer scrubbed = {};
	scoped_buffer printable = {};

	buffer_clear(&printable);
	target_add_scrubbed(target, text, &scrubbed);
	snprintf(report->message, sizeof(report->message), "%s", scrubbed.items ?: "");
	text_add_printable(&printable, report->message);
	snprintf(report->message, sizeof(report->message), "%s", printable.items);
}

/* A 500 may be the server's trouble or this request's, so it must not hold up the next. */
static enum outcome outcome_of(int status)
{
	if (status / 100 == 2)
		return OUTCOME_ACCEPTED;
	return status == 400 || status == 413 || status == 422 || status == 500
		       ? OUTCOME_REFUSED
		       : OUTCOME_UNAVAILABLE;
}

static const char *advice_for(const struct protocol *protocol, int status)
{
	if (status == 401 || status == 403)
		return " (check --token-file and --tenant)";
	if (status == 404 && protocol == &otlp_protocol)
		return " (a collector needs a profiles pipeline, and --feature-gates=service.profilesSupport)";
	return status == 404 || status / 100 == 3 ? " (check the address)" : "";
}

void delivery_judge(const struct target *target, int status, const struct buffer *body,
		    struct delivery_report *report)
{
	const struct protocol *protocol = target->protocol;
	bool is_success = status / 100 == 2;
	struct answer answer = {};
	bool is_understood = protocol->read_answer(is_success, body, &answer);
	scoped_free char *words = is_understood ? take_ptr(answer.message.items) : NULL;
	/* A proxy's error is plain text, or a page that would say no more than its status. */
	const char *said = is_understood ? words : *(body->items ?: "") != '<' ? body->items : NULL;
	scoped_buffer text = {};

	vec_free(&answer.message);
	report->outcome = is_success && !is_understood ? OUTCOME_UNAVAILABLE : outcome_of(status);
	report->rejected = answer.rejected;
	if (!is_success)
		buffer_printf(&text, "status %d%s", status, advice_for(protocol, status));
	else if (!is_understood)
		buffer_printf(&text, "the answer is not one that --%s expects (check the address)",
			      protocol->name);
	else if (answer.rejected)
		buffer_printf(&text, "the server dropped %lu profiles", answer.rejected);
	if (text.count && said && *said)
		buffer_printf(&text, ": %.*s", (int)strcspn(said, "\r\n"), said);
	set_message(target, text.items ?: "", report);
}

static void fail(const struct target *target, const char *why, struct delivery_report *report)
{
	report->outcome = OUTCOME_UNAVAILABLE;
	set_message(target, why, report);
}

static void post(const struct delivery *delivery, struct http_client *client,
		 const struct buffer *body, struct delivery_report *report)
{
	const struct target *target = delivery->target;
	uint64_t deadline = clock_now() + TIMEOUTS_PER_REQUEST * delivery->timeout;
	struct http_transfer *transfer =
		http_transfer_start(client, &(struct http_request){ .url = target->address,
								    .headers = target->headers,
								    .body = body->items,
								    .body_size = body->count,
								    .idle_time = delivery->timeout,
								    .max_size = MAX_ANSWER });
	struct error err = { .text = "the request took too long" };
	enum http_state state;

	while ((state = http_transfer_state(transfer, &err)) == HTTP_PENDING &&
	       http_client_wait(client, deadline))
		;

	int status = http_transfer_status(transfer);

	/* An error's status stands even if its body is too long, or is cut off. */
	if (state == HTTP_DONE || status >= 300)
		delivery_judge(target, status, http_transfer_body(transfer), report);
	else
		fail(target, err.text, report);
	report->retry_after = http_transfer_retry_after(transfer);
	report->status = status;
	report->bytes = body->count;
	http_transfer_destroy(transfer);
}

static struct profile *read_batch(const struct delivery *delivery, uint64_t *damaged)
{
	scoped_merger merger = {};
	struct profile *sum = NULL;
	struct error ignored;

	vec_for_each(fd, &delivery->files) {
		scoped_profile interval = input_read(*fd, "", &ignored);

		if (!interval)
			++*damaged;
		else if (delivery->files.count == 1)
			sum = take_ptr(interval);
		else
			merger_add(&merger, interval);
	}
	sum = sum ?: merger_finish(&merger);
	delivery->select(delivery->data, &sum);
	return sum;
}

static void send_report(int socket, const struct delivery_report *report)
{
	poll(&(struct pollfd){ socket, POLLOUT, 0 }, 1, -1);
	fs_write_all(socket, report, sizeof(*report));
}

/* The process exits when this returns. */
static int deliver(int socket, const void *context)
{
	const struct delivery *delivery = context;
	const struct target *target = delivery->target;
	struct delivery_report report = {};
	scoped_series_list list = {};
	struct error err;

	prctl(PR_SET_PDEATHSIG, SIGKILL);

	scoped_profile sum = delivery->profile ? NULL : read_batch(delivery, &report.damaged);
	struct http_client *client = http_client_create(NULL, &err);

	if (!client) {
		fail(target, err.text, &report);
		send_report(socket, &report);
		return 1;
	}
	http_client_set_tls(client, target->tls);
	series_list_init(&list, delivery->profile ?: sum, delivery->grouping);

	struct series_range left = { delivery->range.from,
				     MIN(delivery->range.to, list.all.count) };

	while (report.outcome == OUTCOME_ACCEPTED && !report.is_last) {
		struct series_range range = series_fit_request(&list, left);
		scoped_buffer body = {};

		range.to = delivery->singly ? MIN(range.to, range.from + 1) : range.to;
		if (range.from < range.to) {
			target->protocol->encode(&list, range, &target->labels, &body);
			post(delivery, client, &body, &report);
		}
		report.to = left.from = range.to;
		report.is_last = left.from >= left.to;
		send_report(socket, &report);
	}
	return 0;
}

pid_t delivery_start(const struct delivery *delivery, int *reports, struct error *err)
{
	return helper_fork("ctrprof-send", deliver, delivery, reports, err);
}
