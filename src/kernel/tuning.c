#include "kernel/tuning.h"

#include "base/fs.h"
#include "base/text.h"

static const struct {
	const char *key;
	size_t offset;
	uint64_t least, most;
} keys[] = {
	{ "counts", offsetof(struct tuning, counts), 1, 1 << 22 },
	{ "containers", offsetof(struct tuning, containers), 1, 1 << 20 },
	{ "threads", offsetof(struct tuning, threads), 1, 1 << 22 },
	{ "pages", offsetof(struct tuning, pages), 64, 1 << 22 },
	{ "ring-kib", offsetof(struct tuning, ring_kib), 4, 1 << 20 },
	{ "pool-kib", offsetof(struct tuning, pool_kib), 4, 1 << 20 },
	{ "sideband-kib", offsetof(struct tuning, sideband_kib), 8, 1 << 16 },
	{ "sight-pages", offsetof(struct tuning, copy_pages), 1, 1 << 20 },
	{ "parse-seconds", offsetof(struct tuning, parse_seconds), 1, 3600 },
	{ "fetch-seconds", offsetof(struct tuning, fetch_seconds), 1, 3600 },
	{ "fetch-cache-mib", offsetof(struct tuning, fetch_cache_mib), 1, 1 << 24 },
	{ "mmap-build-ids", offsetof(struct tuning, mmap_build_ids), 0, 1 },
	{ "native-only", offsetof(struct tuning, native_only), 0, 1 },
};

int tuning_parse(struct tuning *tuning, const char *text, struct error *err)
{
	scoped_buffer known = {};

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		const char *rest = text_after(text, keys[i].key);
		uint64_t *value = (uint64_t *)((char *)tuning + keys[i].offset);

		buffer_printf(&known, "%s%s", i ? ", " : "", keys[i].key);
		if (!rest || *rest != '=')
			continue;
		if (text_to_u64(rest + 1, value) && *value >= keys[i].least &&
		    *value <= keys[i].most)
			return 0;
		return error_set(err, "%s takes a number from %lu to %lu", keys[i].key,
				 keys[i].least, keys[i].most);
	}
	return error_set(err, "expected KEY=NUMBER, where KEY is one of %s", known.items);
}

static uint64_t power_of_two_above(uint64_t value)
{
	return value > 1 ? 1UL << (64 - __builtin_clzl(value - 1)) : 1;
}

/* Of the largest hierarchy. Each line has a controller, its hierarchy, and this number. */
static uint64_t count_cgroups(void)
{
	scoped_buffer text = {};
	uint64_t most = 0;

	fs_read(&text, "/proc/cgroups");
	for (char *rest = text.items, *line; (line = strsep(&rest, "\n"));) {
		strsep(&line, "\t");
		strsep(&line, "\t");
		most = MAX(most, line ? strtoull(line, NULL, 10) : 0);
	}
	return most;
}

void tuning_complete(struct tuning *tuning, unsigned int cpus, unsigned int frequency)
{
	uint64_t each_second = (uint64_t)cpus * frequency;

	/* Room for two seconds in which every sample has a stack of its own, of 30 frames or so. */
	tuning->counts = tuning->counts ?: MIN(MAX(2 * each_second, 4096), 1 << 18);
	/* A container has several task contexts as it starts and ends. */
	tuning->containers =
		tuning->containers
			?: MIN(MAX(MAX(4 * count_cgroups(), 64UL * cpus), 2048), 1 << 16);
	tuning->ring_kib =
		power_of_two_above(tuning->ring_kib ?: MIN(MAX(each_second, 2048), 1 << 15));
	tuning->threads = tuning->threads ?: MAX(1024 * cpus, 16384U);
	tuning->pages = tuning->pages ?: 1 << 16;
	tuning->pool_kib = roundup(tuning->pool_kib ?: 8192, 4);
	tuning->sideband_kib = power_of_two_above(tuning->sideband_kib ?: cpus <= 16 ? 256 : 64);
	/* Both rings are whole pages, which on arm64 may be of 64 KiB. */
	tuning->ring_kib = MAX(tuning->ring_kib, getpagesize() / KIB);
	tuning->sideband_kib = MAX(tuning->sideband_kib, getpagesize() / KIB);
	tuning->copy_pages = tuning->copy_pages ?: 4096;
	tuning->parse_seconds = tuning->parse_seconds ?: 10;
	tuning->fetch_seconds = tuning->fetch_seconds ?: 10;
	tuning->fetch_cache_mib = tuning->fetch_cache_mib ?: 2048;
}
