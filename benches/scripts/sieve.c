#include "script.h"

static long count_primes(long limit) {
  bool *composite = calloc(limit, sizeof(bool));
  long count = 0;
  for (long n = 2; n < limit; n++) {
    if (!composite[n]) {
      count++;
      for (long multiple = n * n; multiple < limit; multiple += n) composite[multiple] = true;
    }
  }
  free(composite);
  return count;
}

int main(void) {
  long limit = readint(), total = 0;
  for (long round = 0; round < 50; round++) total += count_primes(limit + round);
  print(total);
}
