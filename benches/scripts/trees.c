#include "script.h"

typedef struct node { struct node *left, *right; } node;

static node *build(long depth) {
  node *tree = malloc(sizeof(node));
  *tree = (node){0};
  if (depth > 0) {
    tree->left = build(depth - 1);
    tree->right = build(depth - 1);
  }
  return tree;
}

static long size(node *tree) {
  if (tree->left == NULL) return 1;
  return 1 + size(tree->left) + size(tree->right);
}

static void release(node *tree) {
  if (tree->left != NULL) {
    release(tree->left);
    release(tree->right);
  }
  free(tree);
}

int main(void) {
  long deepest = readint(), total = 0;
  node *lasting = build(deepest);
  for (long depth = 4; depth <= deepest; depth += 4) {
    for (long count = 1L << (deepest - depth + 4); count > 0; count--) {
      node *tree = build(depth);
      total += size(tree);
      release(tree);
    }
  }
  print(total + size(lasting));
}
