/* A library, to be preloaded, that reports from each place where C's exit would run its code. With PLUGIN it
 * opens that library as it starts. With ALLOCATOR it replaces malloc. NAME starts each line. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

static void at_exit(void)
{
    puts(NAME ": atexit");
}

static void with_status(int status, void *text)
{
    printf(NAME ": %s %d\n", (char *)text, status);
}

__attribute__((constructor)) static void start(void)
{
    atexit(at_exit);
    on_exit(with_status, "on_exit");
#ifdef PLUGIN
    dlopen(PLUGIN, RTLD_NOW);
#endif
}

__attribute__((destructor)) static void plain(void)
{
    puts(NAME ": destructor");
}

__attribute__((destructor(101))) static void with_priority(void)
{
    puts(NAME ": priority");
}

/* The linker's option -fini names this. */
void last(void)
{
    puts(NAME ": fini");
}

#ifdef ALLOCATOR
extern void *__libc_malloc(size_t);

void *malloc(size_t size)
{
    return __libc_malloc(size);
}
#endif
