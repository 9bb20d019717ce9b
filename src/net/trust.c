#include "net/trust.h"

#include "base/fs.h"
#include "base/host.h"

#define MAX_BUNDLE (16 * MIB)
#define SYSTEM_DIRECTORY "/etc/ssl/certs"

static const char *const system_bundles[] = {
	"/etc/ssl/certs/ca-certificates.crt",		     /* Debian, Alpine, Arch, Flatcar */
	"/etc/pki/tls/certs/ca-bundle.crt",		     /* RHEL, Amazon Linux, Bottlerocket */
	"/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", /* Fedora */
	"/etc/ssl/ca-bundle.pem",			     /* SUSE */
	"/etc/ssl/cert.pem",				     /* LibreSSL */
};

/* Takes the descriptor. Certificates that Mbed TLS cannot use are skipped. */
static bool add_file(mbedtls_x509_crt *authorities, int opened)
{
	scoped_fd fd = opened;
	scoped_buffer text = {};

	if (fd < 0 || fs_read_fd(fd, MAX_BUNDLE, &text))
		return false;
	/* PEM is recognised only with its NUL. */
	int failure = mbedtls_x509_crt_parse(authorities, (uint8_t *)text.items, text.count + 1);

	errno = 0;
	return failure >= 0;
}

static bool add_directory(mbedtls_x509_crt *authorities, int root, const char *path)
{
	scoped_dir directory = fs_list_in_root(root, path);
	bool has_any = false;

	for (const struct dirent *entry; directory && (entry = readdir(directory));)
		has_any |=
			add_file(authorities, fs_open_in_root(root, "%s/%s", path, entry->d_name));
	return has_any;
}

static bool add_system(mbedtls_x509_crt *authorities, int opened_root)
{
	scoped_fd root = opened_root;

	for (size_t i = 0; i < ARRAY_SIZE(system_bundles); i++)
		if (add_file(authorities, fs_open_in_root(root, "%s", system_bundles[i])))
			return true;
	return add_directory(authorities, root, SYSTEM_DIRECTORY);
}

static int add_given_file(mbedtls_x509_crt *authorities, const char *path, struct error *err)
{
	if (add_file(authorities, fs_open(O_RDONLY, "%s", path)))
		return 0;
	return errno ? error_errno(err, "read the CA certificates in %s", path)
		     : error_set(err, "%s has no CA certificate", path);
}

static int add_given_directories(mbedtls_x509_crt *authorities, const char *paths,
				 struct error *err)
{
	scoped_free char *list = mem_strdup(paths);
	scoped_fd root = fs_open(O_PATH | O_DIRECTORY, "/");

	for (char *rest = list, *path; (path = strsep(&rest, ":"));) {
		scoped_free char *absolute = realpath(path, NULL);

		if (absolute)
			add_directory(authorities, root, absolute);
	}
	return authorities->raw.len ? 0 : error_set(err, "%s has no CA certificate", paths);
}

int trust_load(mbedtls_x509_crt *authorities, const char *ca_file, struct error *err)
{
	const char *file = ca_file ?: getenv("SSL_CERT_FILE") ?: "";
	const char *directories = ca_file ? "" : getenv("SSL_CERT_DIR") ?: "";

	if (*file && add_given_file(authorities, file, err))
		return -1;
	if (*directories)
		return add_given_directories(authorities, directories, err);
	if (*file || add_system(authorities, fs_open(O_PATH | O_DIRECTORY, "/")) ||
	    add_system(authorities, host_open_other_root()))
		return 0;
	return error_set(err,
			 "found no CA certificates: install ca-certificates, or set SSL_CERT_FILE");
}
