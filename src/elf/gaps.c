/*
 * musl, busybox and much assembly have no unwind data. Other files lack it only for a little code,
 * but a short job spends a visible share of its life there: .init and the C runtime's stubs are the
 * first code touched in each library, so they take its first page faults. lld and mold describe no
 * PLT.
 */
#include "elf/gaps.h"

#include "base/list.h"
#include "base/text.h"
#include "elf/plt.h"

/* How much is read around the window: to fall into step, and to see what calls into it. */
#define MARGIN (4 * KIB)

static struct gaps *gaps_of(struct code_source *source)
{
	return container_of(source, struct gaps, source);
}

bool elf_section_is_plt(const struct elf_section *section)
{
	return (section->header.sh_flags & SHF_EXECINSTR) &&
	       (text_after(section->name, ".plt") || !strcmp(section->name, ".iplt"));
}

/* Narrows `gap` to one side of a range that does not hold `address`. */
static void leave_out(struct gap *gap, uint64_t address, uint64_t start, uint64_t end)
{
	if (end <= address)
		gap->start = MAX(gap->start, end);
	else
		gap->end = MIN(gap->end, start);
}

/* The code section that holds `address`, if any. Narrows `gap` to where that stays so. */
static const struct elf_section *section_at(const struct elf_file *file, uint64_t address,
					    struct gap *gap)
{
	const struct elf_section *found = NULL;

	vec_for_each(section, &file->sections) {
		uint64_t start = section->header.sh_addr, end = start + section->header.sh_size;

		if (!(section->header.sh_flags & SHF_EXECINSTR))
			continue;
		if (address - start >= end - start) {
			leave_out(gap, address, start, end);
			continue;
		}
		found = section;
		*gap = (struct gap){ MAX(gap->start, start), MIN(gap->end, end) };
	}
	return found;
}

/* The run of code around an address that is to be analysed. It may be empty. */
static struct gap gap_at(const struct gaps *gaps, uint64_t address)
{
	const struct cfi *cfi = gaps->cfi;
	const struct cfi_function *next = cfi_function_from(cfi, address);
	size_t before = next ? (size_t)(next - cfi->functions.items) : cfi->functions.count;
	struct gap gap = {};

	vec_for_each(segment, &gaps->file->segments)
		if (elf_segment_is_code(segment) && address - segment->p_vaddr < segment->p_filesz)
			gap = (struct gap){ segment->p_vaddr,
					    segment->p_vaddr + segment->p_filesz };
	if (next)
		leave_out(&gap, address, next->start, next->end);
	if (before)
		gap.start = MAX(gap.start, cfi->functions.items[before - 1].end);
	leave_out(&gap, address, gaps->go->start, gaps->go->end);
	if (address >= gap.end)
		return (struct gap){};

	bool is_padding = gap.end - gap.start < MIN_GAP_SIZE;
	const struct elf_section *section = section_at(gaps->file, address, &gap);

	/* Data may share a segment with the code. */
	if (section ? elf_section_is_plt(section) ||
			      (is_padding && gap.end - gap.start != section->header.sh_size)
		    : is_padding || gaps->file->sections.count)
		return (struct gap){};
	return gap;
}

static struct cursor read_code(struct code_source *source, uint64_t address)
{
	struct gaps *gaps = gaps_of(source);

	if (address - gaps->last.start >= gaps->last.end - gaps->last.start)
		gaps->last = gap_at(gaps, address);

	struct cursor rest = elf_file_at(gaps->file, address);

	return cursor_take(&rest, gaps->last.end ? gaps->last.end - address : 0);
}

static struct cursor read_data(struct code_source *source, uint64_t address)
{
	return elf_file_at(gaps_of(source)->file, address);
}

static bool starts_function(struct code_source *source, uint64_t address)
{
	struct gaps *gaps = gaps_of(source);
	const struct elf_section *section = section_at(gaps->file, address, &(struct gap){});
	const struct cfi_function *function = cfi_function_from(gaps->cfi, address);

	return (section && elf_section_is_plt(section)) || (function && function->start == address);
}

static bool is_never_returning(const char *name)
{
	static const char *const names[] = {
		"abort",
		"exit",
		"_exit",
		"_Exit",
		"quick_exit",
		"pthread_exit",
		"longjmp",
		"_longjmp",
		"siglongjmp",
		"__longjmp_chk",
		"__assert_fail",
		"__stack_chk_fail",
		"__chk_fail",
		"err",
		"errx",
		"verr",
		"verrx",
		"_Unwind_Resume",
		"__cxa_throw",
		"__cxa_rethrow",
		"__cxa_bad_cast",
		"__cxa_bad_typeid",
		"_ZSt9terminatev",
		"__cxa_call_unexpected",
		"__cxa_throw_bad_array_new_length",
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (!strcmp(name, names[i]))
			return true;
	return text_after(name, "_ZSt") && strstr(name, "__throw_");
}

static void note_import(void *data, uint64_t address, const char *name)
{
	struct gaps *gaps = data;

	if (is_never_returning(name))
		map_set(&gaps->never_returning, address, gaps);
}

static bool never_returns(struct code_source *source, uint64_t address)
{
	struct gaps *gaps = gaps_of(source);

	if (!gaps->has_imports)
		plt_visit_imports(gaps->file, note_import, gaps);
	gaps->has_imports = true;
	return map_get(&gaps->never_returning, address);
}

void gaps_init(struct gaps *gaps, const struct elf_file *file, const struct cfi *cfi,
	       const struct go_table *go)
{
	*gaps = (struct gaps){
		.source = { elf_file_word(file), file->header.e_entry, read_code, read_data,
			    starts_function, never_returns },
		.file = file,
		.cfi = cfi,
		.go = go,
	};
}

void gaps_deinit(struct gaps *gaps)
{
	flow_destroy(gaps->flow);
	map_deinit(&gaps->never_returning);
}

static void add_code_rows(struct gaps *gaps, struct gap code, struct rows *rows)
{
	if (!gaps->infers) {
		rows_add(rows, code.start, rule_of_kind(RULE_GAP));
		return;
	}
	gaps->flow = gaps->flow ?: flow_create(&gaps->source);
	flow_add_rows(gaps->flow, code.start, code.end, rows);
}

void gaps_add_rows(struct gaps *gaps, uint64_t start, uint64_t end, struct rows *rows)
{
	if (rows->start > MARGIN)
		start = MAX(start, rows->start - MARGIN);
	end = MIN(end, rows->end + MARGIN);

	for (struct gap part; start < end; start = part.end) {
		part = (struct gap){ start, end };

		const struct elf_section *section = section_at(gaps->file, start, &part);

		rows_add(rows, start, rule_of_kind(RULE_NONE));
		if (part.end <= rows->start || start >= rows->end)
			continue;
		if (section && elf_section_is_plt(section))
			arch_add_stub_rows(section, gaps->source.word, rows);
		else if (gap_at(gaps, start).end)
			add_code_rows(gaps, part, rows);
	}
}
