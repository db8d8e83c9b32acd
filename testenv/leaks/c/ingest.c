// Leaks small strings through the C library until it is killed. It is built as people build, with gcc -O2 and nothing else.
//
// Usage: ingest MIB_PER_SECOND [scratch|realloc]
//
// With scratch, another function maps, touches and unmaps three times as much. With realloc, one block grows
// by moving, in place of the strings, and another function grows and frees one that is three times as large.

#define _GNU_SOURCE
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

// A prime number of pages keeps the kernel's batches from always starting in the same function.
#define ROUND (37 * 4096)
#define LINE 240

static char line[LINE];
static char *volatile kept;
static volatile size_t work;

__attribute__((noinline)) void remember_line(void)
{
	kept = strdup(line);
	work++;
}

__attribute__((noinline)) void render_page(void)
{
	char *page = mmap(NULL, 3 * ROUND, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (page == MAP_FAILED)
		abort();
	memset(page, 1, 3 * ROUND);
	work += munmap(page, 3 * ROUND);
}

static inline __attribute__((always_inline)) char *extend(char *block, size_t size)
{
	if (!(block = realloc(block, size + ROUND)))
		abort();
	memset(block + size, 1, ROUND);
	return block;
}

__attribute__((noinline)) void append_log(void)
{
	static size_t size;
	kept = extend(kept, size);
	size += ROUND;
}

__attribute__((noinline)) void read_body(void)
{
	char *volatile body = NULL;
	for (size_t size = 0; size < 3 * ROUND; size += ROUND)
		body = extend(body, size);
	free(body);
	work++;
}

__attribute__((noinline)) void handle_batch(const char *mode)
{
	if (strcmp(mode, "realloc") == 0) {
		read_body();
		append_log();
	} else {
		if (strcmp(mode, "scratch") == 0)
			render_page();
		for (int i = 0; i < ROUND / (LINE + 16); i++)
			remember_line();
	}
	work++;
}

int main(int argc, char **argv)
{
	double rate = argc > 1 ? atof(argv[1]) : 0;
	if (rate <= 0) {
		fputs("usage: ingest MIB_PER_SECOND [scratch|realloc]\n", stderr);
		return 2;
	}
	// Otherwise the first free has malloc keep such blocks in its heap, and nothing would be moved or given back.
	mallopt(M_MMAP_THRESHOLD, 128 << 10);
	memset(line, 'x', LINE - 1);
	long long interval = ROUND / (rate * (1 << 20)) * 1e9;
	struct timespec next;
	clock_gettime(CLOCK_MONOTONIC, &next);
	for (;;) {
		handle_batch(argc > 2 ? argv[2] : "");
		next.tv_sec += (next.tv_nsec + interval) / 1000000000;
		next.tv_nsec = (next.tv_nsec + interval) % 1000000000;
		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &next, NULL);
	}
}
