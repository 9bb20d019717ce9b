/* seal CIPHER MS: encrypts records of 16 KiB, as a TLS server does. */
#include <openssl/evp.h>
#include <stdlib.h>

#include "burn.h"

static NAMED void seal_record(EVP_CIPHER_CTX *context)
{
	static unsigned char record[16384], sealed[sizeof(record) + 64], nonce[16];
	int size;

	EVP_EncryptInit_ex(context, NULL, NULL, NULL, nonce);
	EVP_EncryptUpdate(context, sealed, &size, record, sizeof(record));
	EVP_EncryptFinal_ex(context, sealed + size, &size);
}

int main(int argc, char **argv)
{
	static const unsigned char key[64] = { 1, 2, 3 };
	EVP_CIPHER_CTX *context = EVP_CIPHER_CTX_new();

	if (!EVP_EncryptInit_ex(context, EVP_get_cipherbyname(argv[1]), NULL, key, NULL))
		return 1;
	FOR_MS(strtol(argv[2], NULL, 10))
		for (int i = 0; i < 100; i++)
			seal_record(context);
	return 0;
}
