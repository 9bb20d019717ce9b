#include "container/layout.h"
#include "container/memory_use.h"
#include "container/metadata.h"
#include "container/pod_logs.h"
#include "container/throttling.h"
#include "unit.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define OTHER "ffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff"
#define UUID "1b4e28ba-2fa1-11d2-883f-0016d3cca427"
#define POD "/kubepods/burstable/pod" UUID
#define SLICE                                                                                      \
	"/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod1b4e28ba_2fa1_11d2_883f_0016d3cca427.slice"
#define USER "/user.slice/user-1000.slice/user@1000.service"

TEST(every_layout_is_recognised_under_any_prefix_and_with_cgroups_below)
{
	static const struct {
		const char *path, *runtime, *name;
	} cases[] = {
		{ "/docker/" ID, "docker", NULL },
		{ "/system.slice/docker-" ID ".scope", "docker", NULL },
		{ POD "/" ID, NULL, NULL },
		{ "/kubepods/pod" UUID "/" ID, NULL, NULL },
		{ SLICE "/cri-containerd-" ID ".scope", "containerd", NULL },
		{ POD "/crio-" ID, "cri-o", NULL },
		{ SLICE "/crio-" ID ".scope", "cri-o", NULL },
		{ SLICE "/docker-" ID ".scope", "docker", NULL },
		{ "/default/" ID, NULL, NULL },
		{ "/system.slice/nerdctl-" ID ".scope", "containerd", NULL },
		{ "/libpod_parent/libpod-" ID, "podman", NULL },
		{ "/machine.slice/libpod-" ID ".scope", "podman", NULL },
		{ USER "/user.slice/libpod-" ID ".scope", "podman", NULL },
		{ "/system.slice/web.service/libpod-payload-" ID, "podman", NULL },
		{ "/ecs/0123abcd/" ID, NULL, NULL },
		{ "/ecstasks.slice/ecstasks-0123abcd.slice/docker-" ID ".scope", "docker", NULL },
		{ "/system.slice/containerd.service/kubepods-burstable-pod1.slice:cri-containerd:" ID,
		  "containerd", NULL },
		{ "/system.slice/docker-" OTHER
		  ".scope/kubelet.slice/kubelet-kubepods.slice/cri-containerd-" ID ".scope",
		  "containerd", NULL },
		{ "/lxc.payload.box", "lxc", "box" },
		{ "/lxc/box", "lxc", "box" },
		{ "/machine.slice/systemd-nspawn@my\\x2dbox.service", "nspawn", "my-box" },
		{ "/machine.slice/machine-my\\x2dbox.scope", "nspawn", "my-box" },
		{ "/nomad/" UUID ".web", "nomad", "web-1b4e28ba" },
		{ "/nomad.slice/share.slice/" UUID ".web.scope", "nomad", "web-1b4e28ba" },
	};
	struct layout layout;

	for (size_t i = 0; i < 4 * ARRAY_SIZE(cases); i++) {
		const char *prefix = i & 1 ? "/some/prefix" : "",
			   *below = i & 2 ? "/container/init.scope" : "";
		scoped_free char *path = mem_printf("%s%s%s", prefix, cases[i / 4].path, below);

		assert_true(layout_parse(path, &layout));
		assert_int_equal(layout.length, strlen(path) - strlen(below));
		assert_text(layout.runtime, cases[i / 4].runtime);
		assert_string_equal(layout.name, cases[i / 4].name ?: "");
		assert_string_equal(layout.id, cases[i / 4].name ? "" : ID);
	}
}

TEST(monitors_pods_and_services_are_no_containers)
{
	static const char *const paths[] = {
		"/",
		POD,
		SLICE,
		SLICE "/crio-conmon-" ID ".scope",
		POD "/crio-conmon-" ID,
		"/machine.slice/libpod-conmon-" ID ".scope",
		"/lxc.monitor.box",
		"/lxc",
		"/system.slice/nginx.service",
		"/docker/" ID "0",
		"/x.slice:",
	};
	struct layout layout;

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
		assert_false(layout_parse(paths[i], &layout));
}

#define CHOICE(first, second) layout_choose((const char *[]){ first, second }, 2)

TEST(the_hierarchy_that_says_most_is_chosen)
{
	assert_int_equal(CHOICE("/system.slice/docker.service", "/docker/" ID), 1);
	assert_int_equal(CHOICE("/docker/" ID, "/system.slice"), 0);
	assert_int_equal(CHOICE("/user.slice/session-1.scope", "/job"), 1);
	assert_int_equal(CHOICE("/system.slice/a.service", "/system.slice"), 0);
	assert_int_equal(CHOICE("/a", "/a/b"), 1);
	assert_int_equal(CHOICE("/a", "/b/c"), 0);
	assert_int_equal(CHOICE(NULL, "/"), 1);
	assert_int_equal(CHOICE(NULL, NULL), -1);
}

TEST(a_kubepods_path_has_a_systemd_twin)
{
	const char *id;
	scoped_free char *twin = layout_systemd_twin(POD "/" ID, &id);

	assert_string_equal(twin, SLICE);
	assert_string_equal(id, ID);
	assert_null(layout_systemd_twin("/kubepodsx", &id));
}

/* `expected` is "RUNTIME NAMESPACE POD NAME IMAGE", with " pause" after it for one; or NULL. */
static void check_store(const struct scratch *scratch, enum store_kind kind, const char *directory,
			const char *expected)
{
	scoped(metadata_deinit) struct metadata m = {};
	bool found = metadata_read(kind, scratch->fd, directory, ID, &m);
	scoped_free char *got =
		mem_printf("%s %s %s %s %s%s", m.runtime ?: "-", m.kube_namespace ?: "-",
			   m.pod ?: "-", m.name ?: "-", m.image ?: "-", m.is_pause ? " pause" : "");

	assert_int_equal(found, expected != NULL);
	assert_string_equal(got, expected ?: "- - - - -");
}

/* JSON with ' for ". */
static void write_json(const struct scratch *scratch, const char *path, const char *text)
{
	scoped_free char *json = mem_strdup(text);

	for (char *quote = json; (quote = strchr(quote, '\''));)
		*quote = '"';
	scratch_write(scratch, path, json);
}

#define KUBERNETES_LABELS(name)                                                                    \
	"'io.kubernetes.container.name': '" name                                                   \
	"', 'io.kubernetes.pod.name': 'web', 'io.kubernetes.pod.namespace': 'shop'"

TEST(each_runtimes_files_give_names)
{
	scoped_scratch s = scratch_create();

	write_json(&s, "data/containers/" ID "/config.v2.json",
		   "{'Name': '/db', 'Config': {'Image': 'pg:16', 'Labels': null}}");
	check_store(&s, STORE_DOCKER, "/data/containers", "docker - - db pg:16");
	write_json(&s, "moby/" ID "/config.json",
		   "{'mounts': [7, {'source': '/data/containers/" OTHER "/hostname'}]}");
	check_store(&s, STORE_CONTAINERD, "/moby", "docker - - db pg:16");
	write_json(&s, "cri/" ID "/config.v2.json",
		   "{'Name': '/k8s_POD', 'Config': {'Labels': {" KUBERNETES_LABELS("POD") "}}}");
	check_store(&s, STORE_DOCKER, "/cri", "docker shop web pause - pause");

	write_json(&s, "default/" ID "/config.json", "{'annotations': {'nerdctl/name': 'cache'}}");
	check_store(&s, STORE_CONTAINERD, "/default", "containerd - - cache -");
	write_json(&s, "crio/" ID "/userdata/config.json",
		   "{'annotations': {" KUBERNETES_LABELS(
			   "app") ", 'io.kubernetes.cri-o.ImageName': 'web:1'}}");
	check_store(&s, STORE_CONTAINERS, "/crio", "cri-o shop web app web:1");
	write_json(&s, "podman/containers.json", "[{'id': '" OTHER "', 'names': ['no']}]");
	write_json(&s, "podman/volatile-containers.json",
		   "[{'id': '" ID
		   "', 'names': ['job'], 'metadata': '{\\'image-name\\': \\'job:2\\'}'}]");
	check_store(&s, STORE_CONTAINERS, "/podman", "podman - - job job:2");

	scratch_write(&s, "logs/other_shop_app-" OTHER ".log", "");
	scratch_write(&s, "logs/web-1_shop_my-app-0123456789abcdef01.log", "");
	check_store(&s, STORE_KUBELET, "/logs", "- shop web-1 my-app -");
}

static void check_service(const char *labels, const char *service, bool is_pause)
{
	scoped_scratch s = scratch_create();
	scoped_free char *json = mem_printf("{'Name': '/own', 'Config': {'Labels': {%s}}}", labels);
	scoped(metadata_deinit) struct metadata m = {};

	write_json(&s, ID "/config.v2.json", json);
	assert_true(metadata_read(STORE_DOCKER, s.fd, "/", ID, &m));
	assert_text(m.name, "own");
	assert_text(m.service, service);
	assert_int_equal(m.is_pause, is_pause);
}

#define ECS_LABELS(name)                                                                                     \
	"'com.amazonaws.ecs.task-definition-family': 'checkout', 'com.amazonaws.ecs.container-name': '" name \
	"'"

TEST(compose_and_ecs_containers_have_a_service_beside_their_name)
{
	check_service("'com.docker.compose.project': 'shop', 'com.docker.compose.service': 'web'",
		      "shop/web", false);
	check_service("'com.docker.compose.project': 'shop'", NULL, false);
	check_service(ECS_LABELS("app"), "checkout/app", false);
	check_service(ECS_LABELS("~internal~ecs~pause"), "checkout/~internal~ecs~pause", true);
}

static void check_pod(const struct scratch *scratch, const char *cgroup, const char *pod)
{
	scoped(metadata_deinit) struct metadata m = {};

	assert_int_equal(pod_logs_read(scratch->fd, cgroup, 0, &m), pod != NULL);
	assert_text(m.pod, pod);
	assert_text(m.kube_namespace, pod ? "shop" : NULL);
	assert_null(m.name);
}

TEST(the_kubelets_log_directories_name_a_pod_by_the_uid_in_its_cgroup)
{
	scoped_scratch s = scratch_create();
	scoped_free char *name = pod_container_in_mounts(
		"9 8 8:1 /var/lib/kubelet/pods/" UUID "/etc-hosts /etc/hosts rw\n"
		"10 8 8:1 /var/lib/kubelet/pods/" UUID
		"/containers/my-app/0a1b2c3d /dev/termination-log rw\n",
		UUID);

	assert_text(name, "my-app");
	assert_null(pod_container_in_mounts("9 8 0:5 / /dev rw\n", UUID));

	check_pod(&s, POD "/" ID, NULL);
	scratch_write(&s, "var/log/pods/" UUID "/", NULL);
	scratch_write(&s, "var/log/pods/shop_web-1_" UUID "/", NULL);
	scratch_write(&s, "var/log/pods/shop_static_0123456789abcdef0123456789abcdef/", NULL);
	check_pod(&s, POD "/" ID, "web-1");
	check_pod(&s, SLICE "/crio-" ID ".scope", "web-1");
	check_pod(&s, POD "/" OTHER "/kubepods/pod0123456789abcdef0123456789abcdef/" ID, "static");
	check_pod(&s, "/kubepods/podffffffff-2fa1-11d2-883f-0016d3cca427/" ID, NULL);
	check_pod(&s, "/docker/" ID, NULL);
}

TEST(odd_files_give_nothing_and_no_error)
{
	static const char *const odd[] = { "",
					   "{'Name': '/d",
					   "[]",
					   "null",
					   "7",
					   "{'Name': 7, 'Config': []}",
					   "[[], {'id': 1}]" };
	scoped_scratch s = scratch_create();

	for (size_t i = 0; i < ARRAY_SIZE(odd); i++) {
		write_json(&s, "moby/" ID "/config.v2.json", odd[i]);
		write_json(&s, "moby/" ID "/config.json", odd[i]);
		write_json(&s, "moby/containers.json", odd[i]);
		for (enum store_kind kind = STORE_CONTAINERD; kind <= STORE_KUBELET; kind++)
			check_store(&s, kind, "/moby", NULL);
	}
	scratch_write(&s, "fifo/" ID "/", NULL);
	assert_int_equal(mkfifoat(s.fd, "fifo/" ID "/config.json", 0600), 0);
	check_store(&s, STORE_CONTAINERD, "/fifo", NULL);
}

TEST(throttling_counts_from_the_last_reading_even_after_a_container_was_idle)
{
	scoped_scratch s = scratch_create();
	struct hierarchies hierarchies = { .slots[SLOT_V2] = { s.path, s.fd, 0, "/", false } };
	scoped_map contexts = {};
	struct context context = { .cpu_cgroup = "/app" };
	scoped(limits_deinit) struct limits limits = {};

	scratch_write(&s, "app/cpu.max", "20000 100000\n");
	scratch_write(&s, "app/cpu.stat", "nr_periods 500\nnr_throttled 400\n");
	map_set(&contexts, 1, &context);
	limits_measure(&limits, &hierarchies, &contexts);

	map_remove(&contexts, 1);
	limits_measure(&limits, &hierarchies, &contexts);

	scratch_write(&s, "app/cpu.stat", "nr_periods 510\nnr_throttled 403\n");
	map_set(&contexts, 1, &context);
	limits_measure(&limits, &hierarchies, &contexts);
	assert_int_equal(context.limit.periods, 10);
	assert_int_equal(context.limit.throttled_periods, 3);
}

TEST(a_key_that_a_memory_file_lacks_counts_as_zero)
{
	scoped_scratch scratch = scratch_create();
	struct hierarchies hierarchies = { .slots[SLOT_V2] = { scratch.path, scratch.fd,
							       .root = "/" } };
	scoped(settings_deinit) struct settings settings = {};
	scoped_buffer limit_cgroup = {};

	scratch_write(&scratch, "a/memory.current", "100\n");
	scratch_write(&scratch, "a/memory.stat", "anon_thp 1\n\nanon 60\nfile 30");

	struct profile_reading reading =
		memory_use_read(&hierarchies, &settings, "/a", NULL, &limit_cgroup);

	assert_int_equal(reading.split[MEMORY_ANON], 60);
	assert_int_equal(reading.split[MEMORY_FILE], 30);
	assert_int_equal(reading.split[MEMORY_SHMEM], 0);
	assert_int_equal(reading.kills, 0);
}

TEST(the_split_is_read_again_unless_the_usage_is_the_same_and_far_from_the_limit)
{
	static const struct {
		const char *usage, *stat;
		uint64_t anon;
	} steps[] = { { "100", "anon 60", 60 },
		      { "100", "anon 61", 60 },
		      { "101", "anon 62", 62 },
		      { "990", "anon 63", 63 },
		      { "990", "anon 64", 64 } };
	scoped_scratch s = scratch_create();
	struct hierarchies hierarchies = { .slots[SLOT_V2] = { s.path, s.fd, .root = "/" } };
	scoped(settings_deinit) struct settings settings = {};
	scoped_buffer limit_cgroup = {};
	struct profile_reading last = {};

	scratch_write(&s, "a/memory.max", "1000\n");
	for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
		scratch_write(&s, "a/memory.current", steps[i].usage);
		scratch_write(&s, "a/memory.stat", steps[i].stat);
		last = memory_use_read(&hierarchies, &settings, "/a", &last, &limit_cgroup);
		assert_int_equal(last.split[MEMORY_ANON], steps[i].anon);
	}
}

/* Begins a round, and returns how many of the cgroups seem to have that limit. */
static size_t count_limits(struct settings *settings, const struct hierarchy *hierarchy,
			   size_t cgroups, const char *limit)
{
	size_t count = 0;

	settings_begin_round(settings);
	for (size_t i = 0; i < cgroups; i++) {
		scoped_free char *path = mem_printf("/c%zu", i);

		count += !strcmp(settings_read(settings, hierarchy, path, "memory.max"), limit);
	}
	return count;
}

static void set_limits(struct scratch *s, size_t cgroups, const char *limit)
{
	for (size_t i = 0; i < cgroups; i++) {
		scoped_free char *file = mem_printf("c%zu/memory.max", i);

		scratch_write(s, file, limit);
	}
}

TEST(a_changed_limit_shows_at_once_among_few_cgroups_and_in_turn_among_many)
{
	scoped_scratch s = scratch_create();
	struct hierarchy hierarchy = { s.path, s.fd, .root = "/" };

	for (size_t cgroups = 50; cgroups <= 500; cgroups *= 10) {
		scoped(settings_deinit) struct settings settings = {};

		set_limits(&s, cgroups, "max");
		assert_int_equal(count_limits(&settings, &hierarchy, cgroups, "max"), cgroups);
		set_limits(&s, cgroups, "1");
		assert_int_equal(count_limits(&settings, &hierarchy, cgroups, "1"), cgroups);
		set_limits(&s, cgroups, "2");
		assert_in_range(count_limits(&settings, &hierarchy, cgroups, "2"),
				cgroups == 50 ? 50 : 32, 128);
		for (int round = 0; round < 6; round++)
			count_limits(&settings, &hierarchy, cgroups, "2");
		assert_int_equal(count_limits(&settings, &hierarchy, cgroups, "2"), cgroups);
	}
}

RUN_TESTS(T(the_split_is_read_again_unless_the_usage_is_the_same_and_far_from_the_limit),
	  T(a_changed_limit_shows_at_once_among_few_cgroups_and_in_turn_among_many),
	  T(a_key_that_a_memory_file_lacks_counts_as_zero),
	  T(every_layout_is_recognised_under_any_prefix_and_with_cgroups_below),
	  T(monitors_pods_and_services_are_no_containers),
	  T(the_hierarchy_that_says_most_is_chosen), T(a_kubepods_path_has_a_systemd_twin),
	  T(each_runtimes_files_give_names),
	  T(compose_and_ecs_containers_have_a_service_beside_their_name),
	  T(the_kubelets_log_directories_name_a_pod_by_the_uid_in_its_cgroup),
	  T(odd_files_give_nothing_and_no_error),
	  T(throttling_counts_from_the_last_reading_even_after_a_container_was_idle))
