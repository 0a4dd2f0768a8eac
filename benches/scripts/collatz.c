#include "script.h"

int main(void) {
  long limit = readint(), steps = 0;
  for (long start = 1; start < limit; start++) {
    for (long n = start; n != 1; steps++) {
      if (n % 2 == 0) n = n / 2; else n = 3 * n + 1;
    }
  }
  print(steps);
}
