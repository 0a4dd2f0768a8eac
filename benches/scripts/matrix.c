#include "script.h"

static void multiply(long *product, long *a, long *b, long n) {
  for (long i = 0; i < n; i++) {
    for (long j = 0; j < n; j++) {
      long sum = 0;
      for (long k = 0; k < n; k++) sum += a[i * n + k] * b[k * n + j];
      product[i * n + j] = sum % 1009;
    }
  }
}

int main(void) {
  long n = readint(), total = 0;
  long *a = calloc(n * n, sizeof(long)), *b = calloc(n * n, sizeof(long)), *c = calloc(n * n, sizeof(long));
  for (long i = 0; i < n * n; i++) {
    a[i] = i % 17;
    b[i] = i % 23;
  }
  for (long i = 0; i < 10; i++) {
    multiply(c, a, b, n);
    multiply(a, b, c, n);
    total += a[i];
  }
  print(total);
}
