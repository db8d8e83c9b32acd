// Leaks from two functions, three to one, until it is killed. The argument is the rate in MiB a second.

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

// The kernel charges pages in batches of a power of two, and a prime keeps those from always starting in the same function.
#define PART (37 * 8192)

// Each function touches its own pages. memset has no frame, so a stack from it would leave out its caller.
static inline __attribute__((always_inline)) void leak(size_t size)
{
	volatile char *block = malloc(size);
	if (block == NULL)
		abort();
	for (size_t i = 0; i < size; i += 4096)
		block[i] = 1;
}

__attribute__((noinline)) void cache_image(void) { leak(3 * PART); }

__attribute__((noinline)) void keep_session(void) { leak(PART); }

__attribute__((noinline)) void handle_request(void)
{
	cache_image();
	keep_session();
}

int main(int argc, char **argv)
{
	double rate = argc == 2 ? atof(argv[1]) : 0;
	if (rate <= 0) {
		fputs("usage: leak-c MIB_PER_SECOND\n", stderr);
		return 2;
	}
	long long interval = 4.0 * PART / (rate * (1 << 20)) * 1e9;
	struct timespec next;
	clock_gettime(CLOCK_MONOTONIC, &next);
	for (;;) {
		handle_request();
		next.tv_sec += (next.tv_nsec + interval) / 1000000000;
		next.tv_nsec = (next.tv_nsec + interval) % 1000000000;
		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &next, NULL);
	}
}
