/* Preloaded, it makes the kernel seem to have the first version of Landlock. */
#define _GNU_SOURCE
#include <dlfcn.h>

long syscall(long number, long a, long b, long c, long d, long e, long f) {
  if (number == 444 && (c & 1)) return 1;
  return ((long (*)(long, ...))dlsym(RTLD_NEXT, "syscall"))(number, a, b, c, d, e, f);
}
