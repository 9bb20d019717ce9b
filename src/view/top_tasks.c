#include "view/top_tasks.h"

#include "base/text.h"

#define MOST_TASKS 5 /* unless a filter asks for others */

struct task {
	uint64_t count; /* first, to sort by */
	const struct profile_sample *sample;
	struct map pids;
};

typedef VEC(struct task) task_vec;

static uint64_t key_of(enum line_kind kind, const struct profile_sample *sample)
{
	return kind == LINE_PROCESS ? map_key(sample->process)
	       : kind == LINE_PID   ? sample->pid
				    : sample->tid;
}

/* The busiest comes last. */
static void list_tasks(const struct profile *profile, enum line_kind kind, task_vec *sorted)
{
	struct map tasks = {};
	struct task *task;

	vec_for_each(entry, &profile->samples) {
		const struct profile_sample *sample = *entry;

		if (!sample->stack)
			continue;
		task = map_get(&tasks, key_of(kind, sample)) ?: mem_new(struct task);
		map_set(&tasks, key_of(kind, sample), task);
		map_set(&task->pids, sample->pid, task);
		task->count += sample->count;
		if (!task->sample || !task->sample->command)
			task->sample = sample;
	}
	map_for_each(task, &tasks)
		vec_push(sorted, *task);
	map_deinit_with(&tasks, free);
	vec_sort(sorted, vec_compare_first_u64);
}

static void free_tasks(task_vec *tasks)
{
	vec_for_each(task, tasks)
		map_deinit(&task->pids);
	vec_free(tasks);
}

/* Processes of one name are one line at first: a server's workers, or a thousand runs of a job. */
static void add_task(line_vec *lines, enum line_kind kind, const struct task *task, double percent)
{
	const struct profile_sample *sample = task->sample;
	uint64_t id = kind == LINE_THREAD ? sample->tid : sample->pid;
	scoped_free char *number = task->pids.count > 1 ? mem_printf("(%zu)", task->pids.count)
				   : id			? mem_printf("%lu", id)
							: mem_strdup("-");
	scoped_buffer name = {};
	scoped_buffer text = {};

	text_add_name(&name, (kind == LINE_THREAD ? sample->thread : sample->process) ?: "?");
	buffer_printf(&text, "%6.1f %7s  %s", percent, number, name.items);
	if (sample->command && task->pids.count == 1 && kind != LINE_THREAD) {
		buffer_add_string(&text, "  ");
		text_add_printable(&text, sample->command);
	}
	lines_add_entry(lines, kind, 'p', kind == LINE_PROCESS ? name.items : number,
			mem_strdup(text.items));
	vec_last(lines).id = id;
}

static void write_tasks(struct page *page, enum line_kind kind, const task_vec *tasks,
			const struct table_row *row, const char *filter)
{
	size_t shown = 0;

	lines_add_text(&page->lines, LINE_HEADING,
		       kind == LINE_THREAD ? "TOTAL%     TID  THREAD" : "TOTAL%     PID  PROCESS");
	for (size_t i = tasks->count; i--;) {
		add_task(&page->lines, kind, &tasks->items[i],
			 table_percent(row, tasks->items[i].count));
		if (!filter_passes(filter, vec_last(&page->lines).text + strlen("TOTAL%")) ||
		    shown++ >= MOST_TASKS)
			lines_drop_last(&page->lines);
	}
	if (shown > MOST_TASKS) {
		scoped_free char *rest =
			mem_printf("%16sand %zu more: / finds them", "", shown - MOST_TASKS);

		lines_add_text(&page->lines, LINE_TEXT, rest);
	}
	lines_add_text(&page->lines, LINE_TEXT, "");
}

void top_tasks_write(struct page *page, const struct level *level, const struct table_row *row)
{
	enum line_kind kind = level->process ? LINE_PID : LINE_PROCESS;
	scoped(free_tasks) task_vec tasks = {};

	if (level->tid)
		return;
	list_tasks(page->profile, kind, &tasks);
	if (kind == LINE_PID && tasks.count == 1) {
		const struct profile_sample *sample = tasks.items[0].sample;
		scoped_buffer text = {};

		if (!sample->tid)
			return;
		buffer_printf(&text, "Process %lu: ", sample->pid);
		text_add_printable(&text, sample->command ?: level->process);
		lines_add_text(&page->lines, LINE_TEXT, text.items);
		free_tasks(&tasks);
		list_tasks(page->profile, kind = LINE_THREAD, &tasks);
	}
	write_tasks(page, kind, &tasks, row, level->filter.items);
}
