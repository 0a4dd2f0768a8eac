// A host in C. It gives a WASI program a function, limits its fuel, and passes it a reference to an object of its own.
//
//   cc example.c $(pkg-config --cflags --libs patchpoint)

#include <patchpoint.h>
#include <stdio.h>
#include <stdlib.h>

static const char PROGRAM[] =
    "(module"
    "  (import \"wasi_snapshot_preview1\" \"proc_exit\" (func $exit (param i32)))"
    "  (import \"host\" \"greet\" (func $greet (param externref i32 i32)))"
    "  (memory (export \"memory\") 1)"
    "  (data (i32.const 16) \"Hello\")"
    "  (func (export \"greet\") (param $whom externref) (call $greet (local.get $whom) (i32.const 16) (i32.const 5)))"
    "  (func (export \"spin\") (loop (br 0)))"
    "  (func (export \"_start\") (call $exit (i32.const 3))))";

enum { MEMORY, GREET, SPIN, START };

// `env` is the instance's exports. What a program passes is not to be trusted, so its range is checked.
static wasm_trap_t *greet(void *env, const wasm_val_vec_t *arguments, wasm_val_vec_t *results) {
  (void)results;
  wasm_memory_t *memory = wasm_extern_as_memory(((wasm_extern_vec_t *)env)->data[MEMORY]);
  const char *name = wasm_ref_get_host_info(arguments->data[0].of.ref);
  size_t start = (uint32_t)arguments->data[1].of.i32, length = (uint32_t)arguments->data[2].of.i32;
  if (name && start + length <= wasm_memory_data_size(memory)) {
    fwrite(wasm_memory_data(memory) + start, 1, length, stdout);
    printf(", %s\n", name);
  }
  return NULL;
}

static void call(wasm_extern_t *function, wasm_val_vec_t arguments) {
  wasm_val_vec_t results = WASM_EMPTY_VEC;
  wasm_trap_t *trap = wasm_func_call(wasm_extern_as_func(function), &arguments, &results);
  int32_t status;
  if (trap && patchpoint_trap_exit_status(trap, &status)) {
    printf("exit status %d\n", status);
  } else if (trap) {
    wasm_message_t message;
    wasm_trap_message(trap, &message);
    printf("trap: %s\n", message.data);
    wasm_byte_vec_delete(&message);
  }
  wasm_trap_delete(trap);
}

static void require(wasm_store_t *store, bool has_worked) {
  if (has_worked) return;
  wasm_message_t message;
  patchpoint_store_last_error(store, &message);
  fprintf(stderr, "error: %s\n", message.data);
  exit(1);
}

int main(void) {
  wasm_config_t *config = wasm_config_new();
  patchpoint_config_consume_fuel(config, true);
  wasm_engine_t *engine = wasm_engine_new_with_config(config);
  wasm_store_t *store = wasm_store_new(engine);
  patchpoint_wasi_t *wasi = patchpoint_wasi_new();
  patchpoint_wasi_arg(wasi, "example");
  patchpoint_wasi_inherit_stdio(wasi);
  patchpoint_store_set_wasi(store, wasi);
  wasm_module_t *module = patchpoint_module_new_from_text(store, PROGRAM);
  require(store, module && patchpoint_store_set_fuel(store, 1000));

  wasm_extern_vec_t exports = WASM_EMPTY_VEC;
  wasm_functype_t *type = wasm_functype_new_3_0(wasm_valtype_new_externref(), wasm_valtype_new_i32(), wasm_valtype_new_i32());
  wasm_func_t *function = wasm_func_new_with_env(store, type, greet, &exports, NULL);
  wasm_extern_t *given[] = {wasm_func_as_extern(function)};
  wasm_extern_vec_t imports = WASM_ARRAY_VEC(given);
  wasm_instance_t *instance = patchpoint_instance_new_with_wasi(store, module, &imports, NULL);
  require(store, instance);
  wasm_instance_exports(instance, &exports);

  wasm_foreign_t *world = wasm_foreign_new(store);
  wasm_foreign_set_host_info(world, "world");
  wasm_val_t whom[] = {WASM_REF_VAL(wasm_foreign_as_ref(world))};
  call(exports.data[GREET], (wasm_val_vec_t)WASM_ARRAY_VEC(whom));
  call(exports.data[START], (wasm_val_vec_t)WASM_EMPTY_VEC);
  call(exports.data[SPIN], (wasm_val_vec_t)WASM_EMPTY_VEC);

  wasm_foreign_delete(world);
  wasm_extern_vec_delete(&exports);
  wasm_instance_delete(instance);
  wasm_func_delete(function);
  wasm_functype_delete(type);
  wasm_module_delete(module);
  wasm_store_delete(store);
  wasm_engine_delete(engine);
}
