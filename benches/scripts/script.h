/* BX's built-in procedures. */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

static long readint(void) {
  long n;
  if (scanf("%ld", &n) != 1) abort();
  return n;
}

static void print(long n) { printf("%ld\n", n); }
