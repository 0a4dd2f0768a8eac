#include "script.h"

#define N 400

typedef long grid[N][N];

static grid a, b, c;

static void multiply(grid *product, grid *left, grid *right) {
  for (long i = 0; i < N; i++) {
    for (long j = 0; j < N; j++) {
      long sum = 0;
      for (long k = 0; k < N; k++) sum += (*left)[i][k] * (*right)[k][j];
      (*product)[i][j] = sum % 1009;
    }
  }
}

int main(void) {
  for (long i = 0; i < N; i++) {
    for (long j = 0; j < N; j++) {
      a[i][j] = (i * N + j) % 17;
      b[i][j] = (i * N + j) % 23;
    }
  }
  long total = 0;
  for (long round = readint(); round > 0; round--) {
    multiply(&c, &a, &b);
    multiply(&a, &b, &c);
    total += a[round % N][7];
  }
  print(total);
}
