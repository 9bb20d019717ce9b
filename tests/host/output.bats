#!/usr/bin/env bats
# Names from containers stay text. The unit tests try every format on many more of them.

load ../lib/helpers.sh

setup_file() {
	containers_begin
	image hostile "$W/hostile"
	CGROUP=$PARENT'/lxc.payload.c;<i>&\u001b[1m' RESOURCES='"cpu": {"quota": 40000, "period": 100000}' \
		container_start hostile hostile hostile 6000000
	raise_weight
	export OUT=$SCRATCH/out LOG=$SCRATCH/log
}

take() {
	"$CTRPROF" "$@" --cgroup "$PARENT" -F 499 -d 500ms --threads -v >"$OUT" 2>"$LOG"
	iconv -f UTF-8 -t UTF-8 "$OUT" "$LOG" >/dev/null
	run -1 env LC_ALL=C grep -P '[\x00-\x08\x0b-\x1f\x7f]' "$OUT" "$LOG"
}

@test "hostile container, thread and symbol names give valid folded text" {
	take folded
	run -1 grep -vE '^[^;]+(;[^;]+)+ [0-9]+$' "$OUT"
	grep -qF 'c:<i>&?[1m;a:b<&?[31m??"z;a:b<&?[31m??"z;_start;' "$OUT"
	grep -qE ';hostile;x:<b>&"\?\[2J\?\?\]\]>日本_123 [0-9]+$' "$OUT"
}

@test "they give a well-formed SVG in which they are only text" {
	take flame
	[[ $(xmllint --xpath 'count(//*[local-name() = "b" or local-name() = "i"])' "$OUT") == 0 ]]
	assert_has "$(xmllint --xpath 'string(//*[local-name() = "title"][starts-with(., "x:")])' "$OUT")" 'x:<b>&"?[2J??]]>日本 123 ('
}

@test "they give valid JSON" {
	take top --json
	assert_json '.[0] | .name == "c:<i>&?[1m" and .runtime == "lxc" and .functions[0].name == "x:<b>&\"?[2J??]]>日本 123"'
}
