// Goes through the standard interface, and frees all that it is given.

#undef NDEBUG
#include <patchpoint.h>
#include <stdio.h>

static const char MODULE[] =
    "(module"
    "  (import \"host\" \"down\" (func $down (param i64) (result i64)))"
    "  (import \"host\" \"scale\" (global $scale (mut f64)))"
    "  (func $sum (export \"sum\") (param i64) (result i64) (i64.add (local.get 0) (call $down (local.get 0))))"
    "  (func (export \"pair\") (param f32 externref) (result externref f64)"
    "    (local.get 1) (f64.mul (f64.promote_f32 (local.get 0)) (global.get $scale)))"
    "  (table (export \"table\") 2 3 funcref) (elem (i32.const 0) $sum)"
    "  (memory (export \"memory\") 1 2) (data (i32.const 7) \"!\")"
    "  (tag (export \"tag\") (param i32)))";

static wasm_store_t *store;
static wasm_func_t *sum;
static int finalized;

static void finalize(void *amount) { finalized += (int)(intptr_t)amount; }

// Calls back into the store, and fails below 0.
static wasm_trap_t *down(const wasm_val_vec_t *arguments, wasm_val_vec_t *results) {
  int64_t n = arguments->data[0].of.i64;
  if (n < 0) {
    wasm_message_t message;
    wasm_name_new_from_string_nt(&message, "negative");
    wasm_trap_t *trap = wasm_trap_new(store, &message);
    wasm_name_delete(&message);
    return trap;
  }
  wasm_val_t next[] = {WASM_I64_VAL(n - 1)};
  wasm_val_vec_t list = WASM_ARRAY_VEC(next);
  return n == 0 ? NULL : wasm_func_call(sum, &list, results);
}

static void calls(wasm_func_t *pair, wasm_global_t *scale) {
  wasm_val_t in[2] = {WASM_I64_VAL(100)}, out[2] = {WASM_INIT_VAL, WASM_INIT_VAL};
  wasm_val_vec_t arguments = {1, in}, results = {1, out};
  assert(!wasm_func_call(sum, &arguments, &results) && out[0].kind == WASM_I64 && out[0].of.i64 == 5050);

  in[0].of.i64 = -1;
  wasm_trap_t *trap = wasm_func_call(sum, &arguments, &results);
  wasm_message_t message;
  wasm_frame_vec_t frames;
  wasm_trap_message(trap, &message);
  wasm_trap_trace(trap, &frames);
  assert(message.size == 9 && !strcmp(message.data, "negative") && frames.size == 1);
  assert(wasm_frame_func_index(frames.data[0]) == 1 && wasm_frame_func_offset(frames.data[0]) == 5);
  wasm_frame_vec_delete(&frames);
  wasm_name_delete(&message);
  wasm_trap_delete(trap);
  assert((trap = wasm_func_call(pair, &arguments, &results)));
  wasm_trap_delete(trap);

  wasm_foreign_t *foreign = wasm_foreign_new(store);
  wasm_foreign_set_host_info_with_finalizer(foreign, (void *)1, finalize);
  wasm_global_set(scale, &(wasm_val_t)WASM_F64_VAL(4.0));
  in[0] = (wasm_val_t)WASM_F32_VAL(1.5f);
  in[1] = (wasm_val_t)WASM_REF_VAL(wasm_foreign_as_ref(foreign));
  arguments.size = results.size = 2;
  assert(!wasm_func_call(pair, &arguments, &results) && out[1].of.f64 == 6.0);
  assert(wasm_foreign_same(wasm_ref_as_foreign(out[0].of.ref), foreign) && !wasm_ref_as_func(out[0].of.ref));
  wasm_val_delete(&out[0]);
  wasm_foreign_delete(foreign);
}

static void parts(wasm_table_t *table, wasm_memory_t *memory) {
  wasm_func_set_host_info_with_finalizer(sum, (void *)10, finalize);
  wasm_ref_t *first = wasm_table_get(table, 0);
  assert(wasm_func_same(wasm_ref_as_func(first), sum) && wasm_ref_get_host_info(first) == (void *)10);
  assert(!wasm_table_get(table, 1) && wasm_table_set(table, 1, first) && !wasm_table_set(table, 2, first));
  assert(wasm_table_grow(table, 1, NULL) && !wasm_table_grow(table, 1, NULL) && wasm_table_size(table) == 3);
  wasm_ref_delete(first);
  assert(wasm_memory_data(memory)[7] == '!' && wasm_memory_grow(memory, 1) && !wasm_memory_grow(memory, 1));
  assert(wasm_memory_size(memory) == 2 && wasm_memory_data_size(memory) == 2 * MEMORY_PAGE_SIZE);

  wasm_tabletype_t *type = wasm_table_type(table);
  wasm_table_t *other = wasm_table_new(store, type, wasm_func_as_ref(sum));
  assert(wasm_table_size(other) == 3 && !wasm_table_same(other, table) && wasm_tabletype_limits(type)->max == 3);
  wasm_table_delete(other);
  wasm_tabletype_delete(type);
  wasm_memorytype_t *too_large = wasm_memorytype_new(&(wasm_limits_t){70000, wasm_limits_max_default});
  assert(!wasm_memory_new(store, too_large));
  wasm_memorytype_delete(too_large);
}

static void types(const wasm_module_t *module) {
  wasm_importtype_vec_t imports;
  wasm_exporttype_vec_t exports, copy;
  wasm_module_imports(module, &imports);
  wasm_module_exports(module, &exports);
  wasm_exporttype_vec_copy(&copy, &exports);
  wasm_exporttype_vec_delete(&exports);
  const wasm_externtype_t *scale = wasm_importtype_type(imports.data[1]);
  assert(imports.size == 2 && !memcmp(wasm_importtype_name(imports.data[1])->data, "scale", 5));
  assert(wasm_globaltype_mutability(wasm_externtype_as_globaltype_const(scale)) == WASM_VAR);
  assert(!wasm_externtype_as_functype_const(scale) && wasm_externtype_kind(wasm_exporttype_type(copy.data[4])) == WASM_EXTERN_TAG);
  const wasm_valtype_vec_t *results = wasm_functype_results(wasm_externtype_as_functype_const(wasm_exporttype_type(copy.data[1])));
  assert(results->size == 2 && wasm_valtype_is_ref(results->data[0]) && wasm_valtype_kind(results->data[1]) == WASM_F64);
  wasm_importtype_vec_delete(&imports);
  wasm_exporttype_vec_delete(&copy);
}

int main(void) {
  wasm_engine_t *engine = wasm_engine_new();
  store = wasm_store_new(engine);
  wasm_byte_vec_t empty = {8, "\0asm\1\0\0\0"}, cut = {7, empty.data}, image;
  assert(wasm_module_validate(store, &empty) && !wasm_module_validate(store, &cut) && !wasm_module_new(store, &cut));
  wasm_module_t *text = patchpoint_module_new_from_text(store, MODULE);
  wasm_module_serialize(text, &image);
  wasm_module_t *loaded = wasm_module_deserialize(store, &image);
  wasm_shared_module_t *shared = wasm_module_share(loaded);
  wasm_module_t *module = wasm_module_obtain(store, shared);
  types(module);

  wasm_functype_t *signature = wasm_functype_new_1_1(wasm_valtype_new_i64(), wasm_valtype_new_i64());
  wasm_globaltype_t *variable = wasm_globaltype_new(wasm_valtype_new_f64(), WASM_VAR);
  wasm_extern_t *given[] = {wasm_func_as_extern(wasm_func_new(store, signature, down)),
                            wasm_global_as_extern(wasm_global_new(store, variable, &(wasm_val_t)WASM_F64_VAL(1.0)))};
  wasm_extern_vec_t imports, too_few = {1, given}, exports;
  wasm_extern_vec_new(&imports, 2, given);
  wasm_trap_t *trap;
  assert(!wasm_instance_new(store, module, &too_few, &trap) && trap);
  wasm_trap_delete(trap);
  wasm_instance_t *instance = wasm_instance_new(store, module, &imports, &trap);
  assert(instance && !trap);
  wasm_instance_exports(instance, &exports);
  sum = wasm_extern_as_func(exports.data[0]);
  calls(wasm_extern_as_func(exports.data[1]), wasm_extern_as_global(given[1]));
  parts(wasm_extern_as_table(exports.data[2]), wasm_extern_as_memory(exports.data[3]));

  // A store may go before the references to what it had.
  wasm_store_delete(store);
  wasm_engine_delete(engine);
  wasm_extern_vec_delete(&exports);
  wasm_extern_vec_delete(&imports);
  wasm_instance_delete(instance);
  wasm_globaltype_delete(variable);
  wasm_functype_delete(signature);
  wasm_module_delete(module);
  wasm_shared_module_delete(shared);
  wasm_module_delete(loaded);
  wasm_module_delete(text);
  wasm_byte_vec_delete(&image);
  printf("finalized %d\n", finalized);
}
