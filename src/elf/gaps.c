/*
 * Little code lacks unwind data, but a short job spends a visible share of its life there: .init
 * and the C runtime's stubs are the first code touched in each library, so they take its first
 * page faults. lld and mold describe no PLT, and musl describes nothing.
 */
#include "elf/gaps.h"

#include "base/text.h"
#include "elf/arch.h"

/* How far outside the window a shape that reaches into it may start. */
#define MARGIN 256

bool elf_section_is_plt(const struct elf_section *section)
{
	return (section->header.sh_flags & SHF_EXECINSTR) &&
	       (text_after(section->name, ".plt") || !strcmp(section->name, ".iplt"));
}

static void add_section_part(const struct elf_file *file, const struct elf_section *section,
			     uint64_t start, uint64_t end, struct rows *rows)
{
	struct cursor rest = elf_file_at(file, start);
	struct cursor code = cursor_take(&rest, end - start);
	bool whole =
		section && start == section->header.sh_addr && code.size == section->header.sh_size;

	if (!code.failed)
		arch_add_gap(&code, start, section, whole, rows);
}

/* The code section that holds `address`, if any; *end is lowered to where that changes. */
static const struct elf_section *section_at(const struct elf_file *file, uint64_t address,
					    uint64_t *end)
{
	const struct elf_section *found = NULL;

	vec_for_each(section, &file->sections) {
		const GElf_Shdr *header = &section->header;

		if (!(header->sh_flags & SHF_EXECINSTR) ||
		    header->sh_addr + header->sh_size <= address)
			continue;
		if (header->sh_addr <= address)
			found = section;
		*end = MIN(*end,
			   header->sh_addr + (header->sh_addr <= address ? header->sh_size : 0));
	}
	return found;
}

void gaps_add_rows(const struct elf_file *file, uint64_t start, uint64_t end, struct rows *rows)
{
	if (rows->start > MARGIN)
		start = MAX(start, rows->start - MARGIN);
	end = MIN(end, rows->end + MARGIN);

	for (uint64_t part_end; start < end; start = part_end) {
		part_end = end;

		const struct elf_section *section = section_at(file, start, &part_end);

		rows_add(rows, start, rule_of_kind(RULE_NONE));
		add_section_part(file, section, start, part_end, rows);
	}
}
