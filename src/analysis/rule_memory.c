/* What comes of too little memory: kills, and reclaim. */
#include "analysis/memory_evidence.h"
#include "base/clock.h"

#define RECLAIM_PERCENT_OF_WORK 10
#define RECLAIM_PERCENT_OF_LIFE 5
#define AT_LIMIT_PERCENT 85

/* ---- Kills ---- */

/* Of kills that come together, only the first has the stacks. */
static const struct profile_reading *first_of_last_burst(const reading_vec *kills)
{
	const struct profile_reading *first = kills->items;

	vec_for_each(kill, kills)
		if (kill->time - first->time > SECOND)
			first = kill;
	return first;
}

void rule_oom(struct why *why, struct group *group)
{
	scoped_vec weighted_path_vec paths = {};
	const reading_vec kills = group->kills;
	char when[CLOCK_TEXT_SIZE];

	if (!kills.count)
		return;

	const struct profile_reading *kill = first_of_last_burst(&kills);
	struct finding *finding = finding_add(why, group, CAUSE_OOM, 0);

	if (kills.count == 1)
		finding_say(why, finding, "was killed for memory at %s",
			    clock_format(kill->time, when));
	else
		finding_say(why, finding,
			    "had %zu processes killed for memory, most recently at %s", kills.count,
			    clock_format(kill->time, when));
	vec_for_each(each, &kills)
		vec_push(&finding->times, (struct range){ each->time, each->time });
	finding_add_detail(why, finding, "victim", "%s, pid %lu", kill->victim, kill->victim_pid);
	if (kill->limit)
		finding_add_limit(why, finding, kill);
	else
		finding_add_detail(why, finding, "limit", "none was reached: the machine ran out");
	finding_add_split(why, finding, "held", kill);
	memory_list_held(why, kill, kill->time, &paths);
	finding_add_heaviest(why, finding, &paths, kill->usage - kill->split[MEMORY_FILE]);
	finding_suggest_memory(why, finding);
}

/* ---- Reclaim ---- */

/* In microseconds: its waits for pages of its own to be read back in. */
static uint64_t refault_time(const struct group *group)
{
	uint64_t time = 0;

	for_each_doing(doing, group) if (doing->state == STATE_DISK &&
					 path_has_kernel_frame(doing->path, "handle_mm_fault"))
		time += doing->time;
	return time;
}

void rule_reclaim(struct why *why, struct group *group)
{
	const struct profile_reading *last = NULL;
	scoped_vec weighted_path_vec paths = {};
	uint64_t time = 0;

	vec_for_each(reading, &group->readings) {
		time += reading->reclaim_time / MICROSECOND;
		last = reading->reclaim_time && reading->is_measured ? reading : last;
	}
	if (!time || group->kills.count)
		return;

	uint64_t refaults = refault_time(group), working = working_time(group->times);

	time += refaults;
	if (100 * time < RECLAIM_PERCENT_OF_WORK * working ||
	    100 * time < RECLAIM_PERCENT_OF_LIFE * group->life)
		return;

	struct finding *finding = finding_add(why, group, CAUSE_MEMORY, time);
	bool is_at_limit =
		last && last->limit && 100 * last->limit_usage >= AT_LIMIT_PERCENT * last->limit;

	/* Its waits for the disk may be an effect of this, and so come after it. */
	finding->severity += refaults ? 1 : 0;
	finding_say(why, finding, "is %s, and lost %s to reclaim in %s",
		    is_at_limit ? "at its memory limit" : "short of memory",
		    why_duration(why, time), why_duration(why, group->life));
	if (refaults)
		finding_add_detail(why, finding, "refaults",
				   "%s of that in reading its pages back in",
				   why_duration(why, refaults));
	if (is_at_limit)
		finding_add_limit(why, finding, last);
	if (last)
		finding_add_split(why, finding, "holds", last);
	if (last && 2 * reading_unreclaimable(last) > last->usage) {
		memory_list_held(why, last, UINT64_MAX, &paths);
		finding_add_heaviest(why, finding, &paths, reading_unreclaimable(last));
	}
	finding_suggest_memory(why, finding);
}

void memory_describe_earlier_kills(const struct group *group, struct buffer *text)
{
	uint64_t kills = 0;

	vec_for_each(reading, &group->readings)
		kills = MAX(kills, reading->kills);
	if (kills && !group->kills.count)
		buffer_printf(
			text,
			"%s%s had %lu process%s killed for memory at another time, of which only a recorder that ran then can tell.",
			text->count ? " " : "", group->name, kills, kills == 1 ? "" : "es");
}
