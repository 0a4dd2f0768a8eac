/* A plug-in for QEMU 7.2 that counts the instructions which a process with one busy thread runs, and prints that as it exits.
 * Debian ships no header for it. */
#include <inttypes.h>
#include <stdio.h>

enum { ADD_64_BITS = 0 };

void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t, void (*)(uint64_t, void *));
void qemu_plugin_register_vcpu_tb_exec_inline(void *, int, void *, uint64_t);
void qemu_plugin_register_atexit_cb(uint64_t, void (*)(uint64_t, void *), void *);
size_t qemu_plugin_tb_n_insns(void *);

int qemu_plugin_version = 1;
static uint64_t count;

static void translated(uint64_t id, void *block) {
  (void)id;
  qemu_plugin_register_vcpu_tb_exec_inline(block, ADD_64_BITS, &count, qemu_plugin_tb_n_insns(block));
}

static void ended(uint64_t id, void *data) {
  (void)id, (void)data;
  fprintf(stderr, "\n%" PRIu64 "\n", count);
}

int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv) {
  (void)info, (void)argc, (void)argv;
  qemu_plugin_register_vcpu_tb_trans_cb(id, translated);
  qemu_plugin_register_atexit_cb(id, ended, NULL);
  return 0;
}
