#include "unwind/code_sites.h"

#include "base/clock.h"
#include "elf/generated.h"
#include "kernel/sampler.h"
#include "process/memory.h"

#define KEEP_SITES SECOND

/* One address of one process, with the bytes that were seen there if they are known. */
struct site {
	struct code_sites *sites;
	uint64_t process, pc, owner;
	uint32_t tid, word;
	struct code_words code;
	struct rule rule;
	struct buffer pages; /* of struct stack_page: the code that a sample brought along */
	int memory;
	struct job job;
	struct list waiters;
	uint64_t finished;
};

struct code_sites {
	struct sandbox *sandbox;
	struct sampler *sampler;
	struct map by_key;
	uint64_t last_expiry;
};

/* ---- The kernel's table ---- */

static struct generated_set *set_of(struct code_sites *sites, uint64_t key)
{
	struct generated_set *sets = sampler_generated_rules(sites->sampler);

	return sets ? &sets[key % GENERATED_SETS] : NULL;
}

static bool look_up(struct code_sites *sites, uint64_t key, struct rule *rule)
{
	const struct generated_set *set = set_of(sites, key);

	return set && generated_find(set, key, rule);
}

static void publish(struct code_sites *sites, uint64_t key, struct rule rule)
{
	struct generated_set *set = set_of(sites, key);
	struct generated_rule way = { .rule = rule };

	if (!set || generated_find(set, key, &rule))
		return;
	way.check = generated_check(key, &way);
	memmove(&set->ways[1], set->ways, (GENERATED_WAYS - 1) * sizeof(way));
	set->ways[0] = way;
}

bool code_sites_find_process_rule(struct code_sites *sites, uint64_t process, struct rule *rule)
{
	return look_up(sites, generated_process_key(process), rule);
}

void code_sites_set_process_rule(struct code_sites *sites, uint64_t process, struct rule rule)
{
	publish(sites, generated_process_key(process), rule);
}

/* ---- Jobs ---- */

static struct site *site_of(struct job *job)
{
	return container_of(job, struct site, job);
}

static void submit(struct site *site, const struct job_type *type)
{
	site->job = (struct job){ .type = type,
				  .priority = JOB_URGENT,
				  .subject = type->helper == HELPER_OPENER ? site->process : 0 };
	sandbox_submit(site->sites->sandbox, &site->job, site->owner);
}

static void finish(struct site *site)
{
	fd_close(&site->memory);
	vec_free(&site->pages);
	site->finished = clock_now();
	waiters_wake(&site->waiters);
}

static void prepare_place(struct job *job, struct message *request)
{
	message_add(request, site_of(job)->tid);
	message_add(request, site_of(job)->pc);
}

static void complete_words(struct job *job, struct job_outcome *outcome)
{
	cursor_copy(&outcome->answer, &site_of(job)->code, sizeof(struct code_words));
	finish(site_of(job));
}

static const struct job_type words_job = { HELPER_OPENER, prepare_place,
					   process_memory_run_read_code, NULL, complete_words };

static void prepare_analysis(struct job *job, struct message *request)
{
	struct site *site = site_of(job);

	message_add(request, site->word);
	message_add(request, site->pc);
	buffer_add(&request->bytes, site->pages.items, site->pages.count);
	if (site->memory >= 0)
		message_add_fd(request, site->memory);
}

static bool read_memory(void *memory, uint64_t address, void *bytes, size_t size)
{
	return process_memory_read(memory, address, bytes, size);
}

static void run_analysis(struct job_call *call)
{
	scoped_memory memory = { .fd = message_fd(&call->message, 0) };
	uint32_t word = cursor_u32(&call->request);
	uint64_t pc = cursor_u64(&call->request);
	struct stack_page page;

	while (cursor_copy(&call->request, &page, sizeof(page)))
		process_memory_add_page(&memory, page.address, page.bytes);
	generated_add_rules(read_memory, &memory, word, pc, &call->answer.bytes);
}

static void complete_analysis(struct job *job, struct job_outcome *outcome)
{
	struct site *site = site_of(job);
	struct generated_answer answer;

	for (int i = 0;
	     i < MAX_GENERATED_ANSWERS && cursor_copy(&outcome->answer, &answer, sizeof(answer));
	     i++) {
		publish(site->sites, generated_key(site->process, answer.address, &answer.code),
			answer.rule);
		if (answer.address == site->pc && answer.code.after == site->code.after)
			site->rule = answer.rule;
	}
	finish(site);
}

static const struct job_type analysis_job = { HELPER_PARSER, prepare_analysis, run_analysis, NULL,
					      complete_analysis };

/* If the process is gone, the pages that came with the sample may still do. */
static void complete_memory(struct job *job, struct job_outcome *outcome)
{
	site_of(job)->memory = message_take_fd(&outcome->message, 0);
	submit(site_of(job), &analysis_job);
}

static const struct job_type memory_job = { HELPER_OPENER, prepare_place, process_memory_run_open,
					    NULL, complete_memory };

/* ---- Sites ---- */

static struct site *create_site(struct code_sites *sites, uint64_t key,
				const struct deferred_sample *sample, uint64_t pc)
{
	struct site *site = mem_new(struct site);

	*site = (struct site){
		.sites = sites,
		.process = sample->record.walk.process,
		.pc = pc,
		.owner = sample->process.owner,
		.tid = sample->record.tid,
		.word = 8 - sample->record.walk.state.narrow,
		.memory = -1,
	};
	map_set(&sites->by_key, key, site);
	return site;
}

static void destroy_site(void *value)
{
	struct site *site = value;

	sandbox_cancel(site->sites->sandbox, &site->job);
	finish(site);
	free(site);
}

static uint64_t key_of_address(const struct deferred_sample *sample, uint64_t pc)
{
	return id_mix(sample->record.walk.process, pc);
}

void code_sites_recall(struct code_sites *sites, const struct deferred_sample *sample, uint64_t pc,
		       struct code_words *code)
{
	const struct site *site = map_get(&sites->by_key, key_of_address(sample, pc));

	if (pc == sample->code_address && sample->record.code.after)
		*code = sample->record.code;
	else
		*code = site ? site->code : (struct code_words){};
}

enum lookup code_sites_read(struct code_sites *sites, const struct deferred_sample *sample,
			    uint64_t pc, struct waiter *waiter, struct code_words *code)
{
	uint64_t key = key_of_address(sample, pc);
	struct site *site = map_get(&sites->by_key, key);

	code_sites_recall(sites, sample, pc, code);
	if (code->after)
		return LOOKUP_FOUND;
	if (!site) {
		site = create_site(sites, key, sample, pc);
		submit(site, &words_job);
	}
	return job_is_pending(&site->job) ? waiter_wait(waiter, &site->waiters) : LOOKUP_FAILED;
}

enum lookup code_sites_find_rule(struct code_sites *sites, const struct deferred_sample *sample,
				 uint64_t pc, struct waiter *waiter, struct rule *rule)
{
	struct code_words code;
	enum lookup lookup = code_sites_read(sites, sample, pc, waiter, &code);
	uint64_t key = generated_key(sample->record.walk.process, pc, &code);
	struct site *site = map_get(&sites->by_key, key);

	if (lookup != LOOKUP_FOUND || look_up(sites, key, rule))
		return lookup;
	if (!site) {
		site = create_site(sites, key, sample, pc);
		site->code = code;
		vec_for_each(page, &sample->pages)
			if ((*page)->address - (pc & -COPIED_PAGE_SIZE) <= COPIED_PAGE_SIZE)
				buffer_add(&site->pages, *page, sizeof(**page));
		submit(site, &memory_job);
	}
	*rule = site->rule;
	return job_is_pending(&site->job) ? waiter_wait(waiter, &site->waiters) : LOOKUP_FOUND;
}

static bool drop_if_old(void *value, void *time)
{
	struct site *site = value;
	bool is_old = !job_is_pending(&site->job) && site->finished < *(uint64_t *)time;

	if (is_old)
		destroy_site(site);
	return is_old;
}

void code_sites_expire(struct code_sites *sites)
{
	if (sites->by_key.count && clock_now() - sites->last_expiry > KEEP_SITES / 2) {
		sites->last_expiry = clock_now();
		map_remove_if(&sites->by_key, drop_if_old,
			      &(uint64_t){ clock_ago(KEEP_SITES / 2) });
	}
}

struct code_sites *code_sites_create(struct sandbox *sandbox, struct sampler *sampler)
{
	struct code_sites *sites = mem_new(struct code_sites);

	*sites = (struct code_sites){ .sandbox = sandbox, .sampler = sampler };
	return sites;
}

void code_sites_destroy(struct code_sites *sites)
{
	if (sites)
		map_deinit_with(&sites->by_key, destroy_site);
	free(sites);
}
