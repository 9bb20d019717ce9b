#include "container/metadata.h"

#include "base/fs.h"
#include "base/json_read.h"
#include "base/text.h"
#include "container/layout.h"

void metadata_deinit(struct metadata *metadata)
{
	free(metadata->name);
	free(metadata->pod);
	free(metadata->kube_namespace);
	free(metadata->service);
	free(metadata->image);
	*metadata = (struct metadata){};
}

static struct json_object *read_json(int root, const char *directory, const char *id,
				     const char *file)
{
	scoped_fd fd = fs_open_in_root(root, "%s/%s/%s", directory, id, file);
	scoped_buffer text = {};

	return fd < 0 || fs_read_fd(fd, MAX_METADATA_FILE, &text) ? NULL
								  : json_tokener_parse(text.items);
}

/* These take NULL, or a value of another type, and give NULL. */
static struct json_object *member(struct json_object *object, const char *key)
{
	return json_object_is_type(object, json_type_object) ? json_object_object_get(object, key)
							     : NULL;
}

static const char *text_of(struct json_object *value)
{
	bool usable =
		json_object_is_type(value, json_type_string) && *json_object_get_string(value);

	return usable ? json_object_get_string(value) : NULL;
}

void metadata_fill(char **field, const char *text)
{
	if (!*field && text && *text)
		*field = mem_strndup(text, MAX_METADATA_VALUE);
}

/* Each field's key as containerd's CRI, and as CRI-O and cri-dockerd, spell it. */
static void read_kubernetes(struct json_object *labels, struct metadata *metadata)
{
	const struct {
		char **field;
		const char *keys[2];
	} fields[] = {
		{ &metadata->name,
		  { "io.kubernetes.cri.container-name", "io.kubernetes.container.name" } },
		{ &metadata->pod, { "io.kubernetes.cri.sandbox-name", "io.kubernetes.pod.name" } },
		{ &metadata->kube_namespace,
		  { "io.kubernetes.cri.sandbox-namespace", "io.kubernetes.pod.namespace" } },
		{ &metadata->image,
		  { "io.kubernetes.cri.image-name", "io.kubernetes.cri-o.ImageName" } },
	};
	const char *type = text_of(member(labels, "io.kubernetes.cri.container-type")) ?: "";
	const char *name = text_of(member(labels, "io.kubernetes.container.name")) ?: "";

	metadata->is_pause = !strcmp(type, "sandbox") || !strcmp(name, "POD");
	if (metadata->is_pause)
		metadata_fill(&metadata->name, "pause");
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		for (size_t key = 0; key < ARRAY_SIZE(fields[i].keys); key++)
			metadata_fill(fields[i].field,
				      text_of(member(labels, fields[i].keys[key])));
}

/* Docker Compose and ECS say in labels what a container is one replica of. */
static void read_service(struct json_object *labels, struct metadata *metadata)
{
	static const char *const keys[][2] = {
		{ "com.docker.compose.project", "com.docker.compose.service" },
		{ "com.amazonaws.ecs.task-definition-family", "com.amazonaws.ecs.container-name" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		const char *group = text_of(member(labels, keys[i][0]));
		const char *part = text_of(member(labels, keys[i][1]));
		scoped_free char *service = group && part ? mem_printf("%s/%s", group, part) : NULL;

		metadata_fill(&metadata->service, service);
		metadata->is_pause |= service && !strcmp(part, "~internal~ecs~pause");
	}
}

static bool read_docker(int root, const char *directory, const char *id, struct metadata *metadata)
{
	scoped_json json = read_json(root, directory, id, "config.v2.json");
	struct json_object *labels = member(member(json, "Config"), "Labels");
	const char *name = text_of(member(json, "Name"));

	if (!name)
		return false;
	read_kubernetes(labels, metadata);
	read_service(labels, metadata);
	metadata_fill(&metadata->name, name + (*name == '/'));
	metadata_fill(&metadata->image, text_of(member(member(json, "Config"), "Image")));
	metadata->runtime = "docker";
	return true;
}

/*
 * Docker mounts a few files from DATA-ROOT/containers/ID, wherever that root was moved to. The id
 * is another container's if the two share a network.
 */
static char *docker_store_of(struct json_object *spec)
{
	static const char store[] = "/containers";
	struct json_object *mounts = member(spec, "mounts");

	for (size_t i = 0; i < json_length(mounts); i++) {
		scoped_free char *path =
			mem_strdup(text_of(member(json_object_array_get_idx(mounts, i), "source")));

		if (path && fs_path_up(path) &&
		    strlen(text_basename(path)) == CONTAINER_ID_LENGTH && fs_path_up(path) &&
		    text_ends_with(path, store))
			return take_ptr(path);
	}
	return NULL;
}

static bool read_containerd(int root, const char *directory, const char *id,
			    struct metadata *metadata)
{
	scoped_json spec = read_json(root, directory, id, "config.json");
	struct json_object *annotations = member(spec, "annotations");

	if (!json_object_is_type(spec, json_type_object))
		return false;

	scoped_free char *docker_store = docker_store_of(spec);

	if (docker_store && read_docker(root, docker_store, id, metadata))
		return true;
	if (!strcmp(text_basename(directory), "moby"))
		return false; /* Docker's, and only Docker knows its name */
	read_kubernetes(annotations, metadata);
	metadata_fill(&metadata->name, text_of(member(annotations, "nerdctl/name")));
	metadata->runtime = "containerd";
	return true;
}

static bool read_crio(int root, const char *directory, const char *id, struct metadata *metadata)
{
	scoped_json spec = read_json(root, directory, id, "userdata/config.json");
	struct json_object *annotations = member(spec, "annotations");

	if (!text_of(member(annotations, "io.kubernetes.pod.namespace")))
		return false;
	read_kubernetes(annotations, metadata);
	metadata->runtime = "cri-o";
	return true;
}

static bool read_podman(int root, const char *directory, const char *file, const char *id,
			struct metadata *metadata)
{
	scoped_json list = read_json(root, directory, ".", file);

	for (size_t i = 0; i < json_length(list); i++) {
		struct json_object *entry = json_object_array_get_idx(list, i);
		struct json_object *names = member(entry, "names");

		if (strcmp(text_of(member(entry, "id")) ?: "", id) != 0 || !json_length(names))
			continue;

		scoped_json details = json_tokener_parse(text_of(member(entry, "metadata")) ?: "");

		/* CRI-O keeps the same list, but its real names are in the container's own file. */
		if (member(details, "pod-name"))
			return false;
		metadata_fill(&metadata->name, text_of(json_object_array_get_idx(names, 0)));
		metadata_fill(&metadata->image, text_of(member(details, "image-name")));
		metadata->is_pause =
			metadata->name &&
			!strcmp(metadata->name + strspn(metadata->name, "0123456789abcdef"),
				"-infra");
		metadata->runtime = "podman";
		return true;
	}
	return false;
}

/* The kubelet cuts a name to 255 bytes, which may take the end of the id. */
static bool read_log_name(char *name, const char *id, struct metadata *metadata)
{
	const size_t shortest_id = 8;
	char *dash = strrchr(name, '-');

	if (!dash || !text_ends_with(dash, ".log"))
		return false;

	size_t digits = strlen(dash + 1) - strlen(".log");

	if (digits < shortest_id || strncmp(dash + 1, id, digits) != 0)
		return false;
	*dash = '\0';

	const char *pod = strsep(&name, "_"), *kube_namespace = strsep(&name, "_");

	if (!name)
		return false;
	metadata_fill(&metadata->pod, pod);
	metadata_fill(&metadata->kube_namespace, kube_namespace);
	metadata_fill(&metadata->name, name);
	return true;
}

static bool read_kubelet(int root, const char *directory, const char *id, struct metadata *metadata)
{
	scoped_dir logs = fs_list_in_root(root, directory);

	for (struct dirent *entry; logs && (entry = readdir(logs));)
		if (read_log_name(entry->d_name, id, metadata))
			return true;
	return false;
}

bool metadata_read(enum store_kind kind, int root, const char *directory, const char *id,
		   struct metadata *metadata)
{
	switch (kind) {
	case STORE_CONTAINERD:
		return read_containerd(root, directory, id, metadata);
	case STORE_DOCKER:
		return read_docker(root, directory, id, metadata);
	case STORE_CONTAINERS:
		return read_crio(root, directory, id, metadata) ||
		       read_podman(root, directory, "containers.json", id, metadata) ||
		       read_podman(root, directory, "volatile-containers.json", id, metadata);
	default:
		return read_kubelet(root, directory, id, metadata);
	}
}

size_t metadata_task_cgroup(int root, const char *directory, const char *id, const char *cgroup)
{
	scoped_json spec = read_json(root, directory, id, "config.json");
	const char *given = text_of(member(member(spec, "linux"), "cgroupsPath"));
	scoped_free char *scope = mem_printf("-%s.scope", id);

	scoped_free char *level = mem_strdup(cgroup);

	/* The systemd driver turns "SLICE:PREFIX:ID" into PREFIX-ID.scope. */
	while (given && !text_ends_with(level, strchr(given, ':') ? scope : given))
		if (!fs_path_up(level))
			return 0;
	return given ? strlen(level) : 0;
}
