#include "container/naming.h"

#include "base/hash.h"
#include "container/process.h"

static void add_stores(struct message *message, const struct stores *stores)
{
	vec_for_each(store, &stores->learnt) {
		message_add(message, store->kind);
		message_add_string(message, store->directory);
	}
}

static void read_stores(struct cursor *c, struct stores *stores)
{
	while (cursor_left(c)) {
		enum store_kind kind = cursor_u32(c);

		stores_learn(stores, kind, cursor_string(c));
	}
}

static void prepare_naming(struct job *job, struct message *request)
{
	struct container *container = container_of(job, struct container, naming);

	message_add(request, container->pid);
	message_add_string(request, container->cgroup);
	message_add_string(request, container->id);
	add_stores(request, &container->all->stores);
}

static void run_naming(struct job_call *call)
{
	pid_t pid = (pid_t)cursor_u32(&call->request);
	scoped_free char *cgroup = mem_strdup(cursor_string(&call->request));
	const char *id = cursor_string(&call->request);
	scoped(stores_deinit) struct stores stores = {};
	scoped(metadata_deinit) struct metadata metadata = {};
	size_t length = strlen(cgroup);

	read_stores(&call->request, &stores);

	scoped_free char *task = *id ? NULL : stores_find_task(&stores, cgroup, pid, &length);

	if (task)
		cgroup[length] = '\0';
	id = task ?: id;

	enum store_answer read =
		*id ? stores_read(&stores, cgroup, id, pid, &metadata) : STORE_UNREADABLE;
	bool found = read == STORE_FOUND;
	uint64_t age = read == STORE_UNCLAIMED ? process_age(pid) : 0;
	const char *texts[] = { cgroup,		  id,
				metadata.runtime, metadata.name,
				metadata.pod,	  metadata.kube_namespace,
				metadata.service, metadata.image };

	message_add(&call->answer, found);
	message_add(&call->answer, age);
	message_add(&call->answer, metadata.is_pause);
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		message_add_string(&call->answer, texts[i]);
	add_stores(&call->answer, &stores);
}

static void fill(char **field, struct cursor *answer)
{
	metadata_fill(field, cursor_string(answer));
}

static void complete_naming(struct job *job, struct job_outcome *outcome)
{
	struct container *container = container_of(job, struct container, naming);
	struct metadata *metadata = &container->metadata;
	struct cursor *answer = &outcome->answer;
	bool found = cursor_u8(answer);
	uint64_t age = cursor_u64(answer);

	metadata->is_pause |= cursor_u8(answer);

	size_t length = strlen(cursor_string(answer));

	if (length && length < strlen(container->cgroup))
		container->cgroup[length] = '\0';
	fill(&container->id, answer);

	const char *runtime = cursor_string(answer);

	if (*runtime)
		metadata->runtime = intern_string(&container->all->strings, runtime);
	fill(&metadata->name, answer);
	fill(&metadata->pod, answer);
	fill(&metadata->kube_namespace, answer);
	fill(&metadata->service, answer);
	fill(&metadata->image, answer);
	read_stores(answer, &container->all->stores);
	container_end_try(container, found, age);
}

static const struct job_type naming_job = { HELPER_OPENER, prepare_naming, run_naming, NULL,
					    complete_naming };

void naming_start(struct containers *containers, struct container *container, pid_t pid)
{
	container->pid = pid;
	container->naming = (struct job){ .type = &naming_job,
					  .priority = container->tries ? JOB_OPTIONAL : JOB_URGENT,
					  .subject = hash_string(container->cgroup) };
	if (containers->sandbox)
		sandbox_submit(containers->sandbox, &container->naming, container->owner);
	else
		job_run_here(&container->naming);
}
