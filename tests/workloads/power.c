/* power MS: raises large numbers to a power with GMP, whose assembly has no unwind data. */
#include <gmp.h>
#include <stdlib.h>

#include "burn.h"

static NAMED void sign_token(mpz_t result, mpz_t number, mpz_t modulus)
{
	mpz_powm(result, number, number, modulus);
}

int main(int argc, char **argv)
{
	mpz_t result, number, modulus;

	mpz_inits(result, number, modulus, NULL);
	mpz_ui_pow_ui(number, 3, 1200);
	mpz_ui_pow_ui(modulus, 7, 730);
	FOR_MS(strtol(argv[1], NULL, 10))
		sign_token(result, number, modulus);
	return 0;
}
