#include "container/settings.h"

#include "base/hash.h"

/* About this many files are read again in each round, or all if there are fewer. */
#define READS_IN_A_ROUND 64
/* A runtime makes a cgroup first and sets its limits later, so a new file does not wait its turn.
 */
#define NEW_ROUNDS 2

struct setting {
	char text[48];
	uint64_t first_round, last_round;
};

void settings_deinit(struct settings *settings)
{
	map_deinit_with(&settings->by_file, free);
}

static bool is_due(const struct settings *settings, const struct setting *setting, uint64_t key)
{
	uint64_t rounds = 1 + settings->by_file.count / READS_IN_A_ROUND;

	return setting->last_round != settings->round &&
	       (settings->round - setting->first_round < NEW_ROUNDS ||
		(key + settings->round) % rounds == 0);
}

const char *settings_read(struct settings *settings, const struct hierarchy *hierarchy,
			  const char *path, const char *file)
{
	uint64_t key = hash_u64(hash_string(path), hash_string(file));
	struct setting *setting = map_get(&settings->by_file, key);
	scoped_buffer text = {};

	if (!setting) {
		setting = mem_new(struct setting);
		setting->first_round = settings->round;
		setting->last_round = UINT64_MAX;
		map_set(&settings->by_file, key, setting);
	}
	if (is_due(settings, setting, key))
		snprintf(setting->text, sizeof(setting->text), "%s",
			 hierarchy_read(hierarchy, path, file, &text));
	setting->last_round = settings->round;
	return setting->text;
}

static bool drop_if_unused(void *setting, void *round)
{
	if (((struct setting *)setting)->last_round == *(uint64_t *)round)
		return false;
	free(setting);
	return true;
}

void settings_begin_round(struct settings *settings)
{
	map_remove_if(&settings->by_file, drop_if_unused, &settings->round);
	settings->round++;
}
