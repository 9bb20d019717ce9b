#!/usr/bin/env bats
# shellcheck disable=SC2016 # jq's variables
# A real dockerd whose data root has been moved. Only ever run in a guest.

load ../lib/helpers.sh
load ../lib/runtimes.sh

setup_file() {
	[[ -n ${IN_GUEST:-} ]] || fail "dockerd changes the machine: run this through tools/guest"
	containers_begin
	export PATH=$ROOT/build/full/docker/usr/bin:$ROOT/build/full/docker/usr/sbin:$PATH PATIENCE=300
	export WHOLE_GUEST=1 OUT=$SCRATCH/out LOG=$SCRATCH/log
	make_image shop/db:16 "$W"/job-10[12]
	start_daemon dockerd dockerd --bridge=none --iptables=false --data-root "$SCRATCH/docker" --exec-root "$SCRATCH/docker-run"
	eventually docker info &>/dev/null || fail "$(tail "$SCRATCH/dockerd.log")"
	docker load --input "$SCRATCH/db.tar"
}

@test "a running container has its name, image and runtime" {
	local id

	id=$(docker run --detach --network none --cpus 0.3 --name db shop/db:16 job-101 6000000)
	"$CTRPROF" top --json -F 499 --container db >"$OUT" 2>"$LOG"
	docker rm --force db
	assert_json 'map([.name, .id, .image, .runtime, .cpu_limit, .functions[0].name]) == [["db", $id, "shop/db:16", "docker", 0.3, "leaf_101"]]' --arg id "$id"
}

@test "a container with Docker Compose's or ECS's labels is listed, selected and grouped by its service" {
	local compose=--label=com.docker.compose ecs=--label=com.amazonaws.ecs n

	for n in 1 2; do
		docker run --detach --network none --cpus 0.2 --name shop-web-$n $compose.project=shop $compose.service=web shop/db:16 job-101 6000000
	done
	docker run --detach --network none --cpus 0.2 --name ecs-pay-7-app-0a1b $ecs.task-definition-family=pay $ecs.container-name=app shop/db:16 job-102 6000000
	run -0 "$CTRPROF" ps
	"$CTRPROF" ps --json >"$OUT.ps"
	"$CTRPROF" record -d 3s --container shop/web -o "$SCRATCH/web.pb.gz" 2>"$LOG"
	docker rm --force shop-web-1 shop-web-2 ecs-pay-7-app-0a1b
	[[ $output == *SERVICE*ecs-pay-7-app-0a1b*pay/app*shop-web-1*shop/web* ]]
	OUT=$OUT.ps assert_json 'map(.service) == ["pay/app", "shop/web", "shop/web"]'
	"$CTRPROF" folded -i "$SCRATCH/web.pb.gz" --by service >"$OUT" 2>"$LOG"
	assert_share 100 '^shop/web;job-101;' . 20
}

@test "docker run --rm is caught by name with --wait, and keeps its name when gone" {
	profile_start once folded --container once
	docker run --rm --network none --name once shop/db:16 job-102 2000
	profile_stop
	assert_share 100 '^once;' . 500
	assert_some "${MAIN}outer;leaf_102[; ]" 500
}
