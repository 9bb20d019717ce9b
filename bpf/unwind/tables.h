/* Finds the rule for an offset in a file, in the tables that userspace has loaded. */
#pragma once

#include "bpf/abi/config.h"
#include "bpf/unwind/scratch.h"

#define CACHED_RULES 512

const volatile struct config config;
volatile __u64 table_version;  /* changes when userspace forgets a file */
volatile __u32 runtime_styles; /* of the runtimes whose programs are loaded */

struct cached_rule {
	__u64 tag;
	struct rule rule;
};

struct pool_page {
	__u32 words[POOL_PAGE_WORDS];
};

DEFINE_MAP(rule_cache, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, struct cached_rule, CACHED_RULES, 0);
DEFINE_MAP(chunks, BPF_MAP_TYPE_HASH, struct chunk_key, struct chunk, 1, 0);
DEFINE_MAP(pool, BPF_MAP_TYPE_ARRAY, __u32, struct pool_page, 1, BPF_F_MMAPABLE);

__noinline __u64 pool_word(__u32 index)
{
	struct pool_page *page = array_at(&pool, index >> POOL_PAGE_SHIFT);

	return page ? page->words[index & (POOL_PAGE_WORDS - 1)] : 0;
}

#define unwind_word(words, index) pool_word(index)

#include "bpf/unwind/search.h"

/* Fills in an entry of this CPU's cache. Returns an enum chunk_kind. */
__noinline int cache_rule(__u64 file, __u64 offset, __u64 tag)
{
	struct cached_rule *cached = array_at(&rule_cache, tag & (CACHED_RULES - 1));
	struct chunk_key key = { file, offset >> CHUNK_SHIFT };
	struct chunk *found = bpf_map_lookup_elem(&chunks, &key);

	if (!cached || !found)
		return CHUNK_ABSENT;

	/* A deleted element is reused at once, so it is read once. */
	struct chunk chunk = *found;

	if (chunk.kind != CHUNK_ROWS)
		return (int)chunk.kind;

	__u32 word = unwind_search(NULL, &chunk, offset);
	struct pool_page *page = array_at(&pool, word >> POOL_PAGE_SHIFT);

	if (!page)
		return CHUNK_NO_FILE;
	cached->rule = *(struct rule *)&page->words[word & (POOL_PAGE_WORDS - RULE_WORDS)];
	cached->tag = tag;
	return CHUNK_ROWS;
}

static __always_inline enum chunk_kind walk_find_rule(struct walk *w, __u64 offset)
{
	__u64 tag = rule_tag(w->vma.file, table_version, offset);
	struct cached_rule *cached = array_at(&rule_cache, tag & (CACHED_RULES - 1));

	if (!cached)
		return CHUNK_ABSENT;

	enum chunk_kind kind =
		cached->tag == tag ? CHUNK_ROWS : cache_rule(w->vma.file, offset, tag);

	if (kind == CHUNK_ROWS && cached->rule.kind == RULE_GAP)
		kind = cache_rule(w->vma.file, offset | OFFSET_IN_GAP, tag);
	w->rule = cached->rule;
	return kind;
}
