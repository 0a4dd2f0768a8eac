#include <string.h>

#include "script.h"

#define BUCKETS (1 << 16)

struct entry {
  char *word;
  long length, count;
  struct entry *next;
};

static struct entry *buckets[BUCKETS];
static long distinct;

static struct entry *count(const char *word, long length) {
  unsigned long hash = 0;
  for (long i = 0; i < length; i++) hash = (hash ^ (unsigned char)word[i]) * 0x100000001b3;
  long at = hash >> 8 & (BUCKETS - 1);
  struct entry *found = buckets[at];
  while (found && (found->length != length || memcmp(found->word, word, length))) found = found->next;
  if (!found) {
    found = malloc(sizeof *found);
    *found = (struct entry){strndup(word, length), length, 0, buckets[at]};
    buckets[at] = found;
    distinct++;
  }
  found->count++;
  return found;
}

int main(void) {
  struct entry *best = &(struct entry){"", 0, 0, NULL};
  char *line = NULL;
  size_t room = 0;
  for (long length; (length = getline(&line, &room, stdin)) >= 0;) {
    for (long end = 0; end < length; end++) {
      long start = end;
      while (end < length && line[end] >= 'a' && line[end] <= 'z') end++;
      if (end > start) {
        struct entry *found = count(line + start, end - start);
        if (found->count > best->count) best = found;
      }
    }
  }
  printf("%ld words, and %ld times %s\n", distinct, best->count, best->word);
}
