// cart MS: C++ names, with a call inlined into the hot function.
#include <cstdlib>
#include <string>

#include "burn.h"

namespace shop
{
static inline __attribute__((always_inline)) void add_tax()
{
	SPIN(ROUND); // the hot line
}

template <typename T> struct Cart {
	NAMED std::string price(T count, const char *currency) const
	{
		add_tax(); // the call site
		return currency + count;
	}
};
} // namespace shop

int main(int, char **argv)
{
	FOR_MS(strtol(argv[1], nullptr, 10))
		shop::Cart<long>().price(0, argv[0]);
}
