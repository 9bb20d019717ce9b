/* The certificate authorities that a server's certificate may come from. */
#pragma once

#include <mbedtls/x509_crt.h>

#include "base/error.h"

/*
 * Adds those of `ca_file`. If that is NULL, it adds those of SSL_CERT_FILE and SSL_CERT_DIR. If
 * neither is set, it adds the system's, or in a container that has none, the node's.
 */
int trust_load(mbedtls_x509_crt *authorities, const char *ca_file, struct error *err);
