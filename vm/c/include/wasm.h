// The standard C interface to WebAssembly, as libpatchpoint has it.
// Generated from vm/c/src.

#ifndef WASM_H
#define WASM_H

#include <assert.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

// Marks a pointer whose owner changes: a function takes over such an argument, and its caller such a result.
#ifndef PATCHPOINT_OWNED
#define PATCHPOINT_OWNED
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef void (*patchpoint_finalizer_t)(void *);
typedef char byte_t, wasm_byte_t;
typedef float float32_t;
typedef double float64_t;
typedef uint8_t wasm_mutability_t, wasm_valkind_t, wasm_externkind_t;
typedef uint32_t wasm_table_size_t, wasm_memory_pages_t;

enum wasm_mutability_enum { WASM_CONST = 0, WASM_VAR = 1 };
enum wasm_valkind_enum { WASM_I32 = 0, WASM_I64 = 1, WASM_F32 = 2, WASM_F64 = 3, WASM_EXTERNREF = 128, WASM_FUNCREF = 129 };
enum wasm_externkind_enum {
  WASM_EXTERN_FUNC = 0, WASM_EXTERN_GLOBAL = 1, WASM_EXTERN_TABLE = 2, WASM_EXTERN_MEMORY = 3, WASM_EXTERN_TAG = 4
};

static const size_t MEMORY_PAGE_SIZE = 65536;
static const uint32_t wasm_limits_max_default = UINT32_MAX;

typedef struct wasm_shared_module_t wasm_shared_module_t;
typedef struct wasm_ref_t wasm_ref_t;
typedef struct wasm_extern_t wasm_extern_t;
typedef struct wasm_foreign_t wasm_foreign_t;
typedef struct wasm_func_t wasm_func_t;
typedef struct wasm_global_t wasm_global_t;
typedef struct wasm_instance_t wasm_instance_t;
typedef struct wasm_memory_t wasm_memory_t;
typedef struct wasm_module_t wasm_module_t;
typedef struct wasm_table_t wasm_table_t;
typedef struct wasm_trap_t wasm_trap_t;
typedef struct wasm_config_t wasm_config_t;
typedef struct wasm_engine_t wasm_engine_t;
typedef struct wasm_store_t wasm_store_t;
typedef struct wasm_frame_t wasm_frame_t;
typedef struct wasm_valtype_t wasm_valtype_t;
typedef struct wasm_externtype_t wasm_externtype_t;
typedef struct wasm_importtype_t wasm_importtype_t;
typedef struct wasm_exporttype_t wasm_exporttype_t;
typedef struct wasm_functype_t wasm_functype_t;
typedef struct wasm_globaltype_t wasm_globaltype_t;
typedef struct wasm_memorytype_t wasm_memorytype_t;
typedef struct wasm_tabletype_t wasm_tabletype_t;
typedef struct wasm_tagtype_t wasm_tagtype_t;

typedef struct wasm_limits_t { uint32_t min, max; } wasm_limits_t;
typedef struct wasm_val_t {
  wasm_valkind_t kind;
  union { int32_t i32; int64_t i64; float32_t f32; float64_t f64; wasm_ref_t *ref; } of;
} wasm_val_t;

typedef struct wasm_extern_vec_t { size_t size; wasm_extern_t **data; } wasm_extern_vec_t;
typedef struct wasm_frame_vec_t { size_t size; wasm_frame_t **data; } wasm_frame_vec_t;
typedef struct wasm_valtype_vec_t { size_t size; wasm_valtype_t **data; } wasm_valtype_vec_t;
typedef struct wasm_externtype_vec_t { size_t size; wasm_externtype_t **data; } wasm_externtype_vec_t;
typedef struct wasm_importtype_vec_t { size_t size; wasm_importtype_t **data; } wasm_importtype_vec_t;
typedef struct wasm_exporttype_vec_t { size_t size; wasm_exporttype_t **data; } wasm_exporttype_vec_t;
typedef struct wasm_functype_vec_t { size_t size; wasm_functype_t **data; } wasm_functype_vec_t;
typedef struct wasm_globaltype_vec_t { size_t size; wasm_globaltype_t **data; } wasm_globaltype_vec_t;
typedef struct wasm_memorytype_vec_t { size_t size; wasm_memorytype_t **data; } wasm_memorytype_vec_t;
typedef struct wasm_tabletype_vec_t { size_t size; wasm_tabletype_t **data; } wasm_tabletype_vec_t;
typedef struct wasm_tagtype_vec_t { size_t size; wasm_tagtype_t **data; } wasm_tagtype_vec_t;
typedef struct wasm_val_vec_t { size_t size; wasm_val_t *data; } wasm_val_vec_t;
typedef struct wasm_byte_vec_t { size_t size; wasm_byte_t *data; } wasm_byte_vec_t;

typedef wasm_byte_vec_t wasm_name_t, wasm_message_t;
typedef wasm_trap_t *(*wasm_func_callback_t)(const wasm_val_vec_t *arguments, wasm_val_vec_t *results);
typedef wasm_trap_t *(*wasm_func_callback_with_env_t)(void *env, const wasm_val_vec_t *arguments, wasm_val_vec_t *results);

PATCHPOINT_OWNED wasm_trap_t *wasm_func_call(const wasm_func_t *function, const wasm_val_vec_t *arguments, wasm_val_vec_t *results);
PATCHPOINT_OWNED wasm_func_t *wasm_func_new(wasm_store_t *store, const wasm_functype_t *ty, wasm_func_callback_t callback);
// The finalizer is called when the store is deleted.
PATCHPOINT_OWNED wasm_func_t *wasm_func_new_with_env(wasm_store_t *store, const wasm_functype_t *ty, wasm_func_callback_with_env_t callback, void *env, patchpoint_finalizer_t finalizer);
size_t wasm_func_param_arity(const wasm_func_t *function);
size_t wasm_func_result_arity(const wasm_func_t *function);
PATCHPOINT_OWNED wasm_functype_t *wasm_func_type(const wasm_func_t *function);
uint8_t wasm_extern_kind(const wasm_extern_t *item);
PATCHPOINT_OWNED wasm_externtype_t *wasm_extern_type(const wasm_extern_t *item);
// A vector is given as a null reference.
void wasm_global_get(const wasm_global_t *global, wasm_val_t *out);
PATCHPOINT_OWNED wasm_global_t *wasm_global_new(wasm_store_t *store, const wasm_globaltype_t *ty, const wasm_val_t *value);
// Changes nothing if the global is immutable, or the value has another type.
void wasm_global_set(wasm_global_t *global, const wasm_val_t *value);
PATCHPOINT_OWNED wasm_globaltype_t *wasm_global_type(const wasm_global_t *global);
wasm_byte_t *wasm_memory_data(wasm_memory_t *memory);
size_t wasm_memory_data_size(const wasm_memory_t *memory);
bool wasm_memory_grow(wasm_memory_t *memory, uint32_t pages);
PATCHPOINT_OWNED wasm_memory_t *wasm_memory_new(wasm_store_t *store, const wasm_memorytype_t *ty);
uint32_t wasm_memory_size(const wasm_memory_t *memory);
PATCHPOINT_OWNED wasm_memorytype_t *wasm_memory_type(const wasm_memory_t *memory);
PATCHPOINT_OWNED wasm_ref_t *wasm_table_get(const wasm_table_t *table, uint32_t index);
bool wasm_table_grow(wasm_table_t *table, uint32_t count, wasm_ref_t *fill);
PATCHPOINT_OWNED wasm_table_t *wasm_table_new(wasm_store_t *store, const wasm_tabletype_t *ty, wasm_ref_t *fill);
bool wasm_table_set(wasm_table_t *table, uint32_t index, wasm_ref_t *element);
uint32_t wasm_table_size(const wasm_table_t *table);
PATCHPOINT_OWNED wasm_tabletype_t *wasm_table_type(const wasm_table_t *table);
void wasm_shared_module_delete(PATCHPOINT_OWNED wasm_shared_module_t *owned);
void wasm_instance_exports(const wasm_instance_t *instance, wasm_extern_vec_t *out);
PATCHPOINT_OWNED wasm_instance_t *wasm_instance_new(wasm_store_t *store, const wasm_module_t *module, const wasm_extern_vec_t *imports, PATCHPOINT_OWNED wasm_trap_t **trap);
// The bytes hold native code, which no sandbox holds: give it only what `wasm_module_serialize` made.
PATCHPOINT_OWNED wasm_module_t *wasm_module_deserialize(wasm_store_t *store, const wasm_byte_vec_t *image);
void wasm_module_exports(const wasm_module_t *module, wasm_exporttype_vec_t *out);
void wasm_module_imports(const wasm_module_t *module, wasm_importtype_vec_t *out);
PATCHPOINT_OWNED wasm_module_t *wasm_module_new(wasm_store_t *store, const wasm_byte_vec_t *binary);
PATCHPOINT_OWNED wasm_module_t *wasm_module_obtain(wasm_store_t *store, const wasm_shared_module_t *shared);
// The result is empty if that fails.
void wasm_module_serialize(const wasm_module_t *module, wasm_byte_vec_t *out);
PATCHPOINT_OWNED wasm_shared_module_t *wasm_module_share(const wasm_module_t *module);
bool wasm_module_validate(wasm_store_t *store, const wasm_byte_vec_t *binary);
PATCHPOINT_OWNED wasm_ref_t *wasm_ref_copy(const wasm_ref_t *original);
void wasm_ref_delete(PATCHPOINT_OWNED wasm_ref_t *owned);
void *wasm_ref_get_host_info(const wasm_ref_t *reference);
bool wasm_ref_same(const wasm_ref_t *a, const wasm_ref_t *b);
void wasm_ref_set_host_info(wasm_ref_t *reference, void *info);
void wasm_ref_set_host_info_with_finalizer(wasm_ref_t *reference, void *info, patchpoint_finalizer_t finalizer);
wasm_func_t *wasm_extern_as_func(wasm_extern_t *any);
const wasm_func_t *wasm_extern_as_func_const(const wasm_extern_t *any);
wasm_global_t *wasm_extern_as_global(wasm_extern_t *any);
const wasm_global_t *wasm_extern_as_global_const(const wasm_extern_t *any);
wasm_memory_t *wasm_extern_as_memory(wasm_extern_t *any);
const wasm_memory_t *wasm_extern_as_memory_const(const wasm_extern_t *any);
wasm_ref_t *wasm_extern_as_ref(wasm_extern_t *own);
const wasm_ref_t *wasm_extern_as_ref_const(const wasm_extern_t *own);
wasm_table_t *wasm_extern_as_table(wasm_extern_t *any);
const wasm_table_t *wasm_extern_as_table_const(const wasm_extern_t *any);
PATCHPOINT_OWNED wasm_extern_t *wasm_extern_copy(const wasm_extern_t *original);
void wasm_extern_delete(PATCHPOINT_OWNED wasm_extern_t *owned);
void *wasm_extern_get_host_info(const wasm_extern_t *reference);
bool wasm_extern_same(const wasm_extern_t *a, const wasm_extern_t *b);
void wasm_extern_set_host_info(wasm_extern_t *reference, void *info);
void wasm_extern_set_host_info_with_finalizer(wasm_extern_t *reference, void *info, patchpoint_finalizer_t finalizer);
wasm_ref_t *wasm_foreign_as_ref(wasm_foreign_t *own);
const wasm_ref_t *wasm_foreign_as_ref_const(const wasm_foreign_t *own);
PATCHPOINT_OWNED wasm_foreign_t *wasm_foreign_copy(const wasm_foreign_t *original);
void wasm_foreign_delete(PATCHPOINT_OWNED wasm_foreign_t *owned);
void *wasm_foreign_get_host_info(const wasm_foreign_t *reference);
bool wasm_foreign_same(const wasm_foreign_t *a, const wasm_foreign_t *b);
void wasm_foreign_set_host_info(wasm_foreign_t *reference, void *info);
void wasm_foreign_set_host_info_with_finalizer(wasm_foreign_t *reference, void *info, patchpoint_finalizer_t finalizer);
wasm_extern_t *wasm_func_as_extern(wasm_func_t *own);
const wasm_extern_t *wasm_func_as_extern_const(const wasm_func_t *own);
wasm_ref_t *wasm_func_as_ref(wasm_func_t *own);
const wasm_ref_t *wasm_func_as_ref_const(const wasm_func_t *own);
PATCHPOINT_OWNED wasm_func_t *wasm_func_copy(const wasm_func_t *original);
void wasm_func_delete(PATCHPOINT_OWNED wasm_func_t *owned);
void *wasm_func_get_host_info(const wasm_func_t *reference);
bool wasm_func_same(const wasm_func_t *a, const wasm_func_t *b);
void wasm_func_set_host_info(wasm_func_t *reference, void *info);
void wasm_func_set_host_info_with_finalizer(wasm_func_t *reference, void *info, patchpoint_finalizer_t finalizer);
wasm_extern_t *wasm_global_as_extern(wasm_global_t *own);
const wasm_extern_t *wasm_global_as_extern_const(const wasm_global_t *own);
wasm_ref_t *wasm_global_as_ref(wasm_global_t *own);
const wasm_ref_t *wasm_global_as_ref_const(const wasm_global_t *own);
PATCHPOINT_OWNED wasm_global_t *wasm_global_copy(const wasm_global_t *original);
void wasm_global_delete(PATCHPOINT_OWNED wasm_global_t *owned);
void *wasm_global_get_host_info(const wasm_global_t *reference);
bool wasm_global_same(const wasm_global_t *a, const wasm_global_t *b);
void wasm_global_set_host_info(wasm_global_t *reference, void *info);
void wasm_global_set_host_info_with_finalizer(wasm_global_t *reference, void *info, patchpoint_finalizer_t finalizer);
wasm_ref_t *wasm_instance_as_ref(wasm_instance_t *own);
const wasm_ref_t *wasm_instance_as_ref_const(const wasm_instance_t *own);
PATCHPOINT_OWNED wasm_instance_t *wasm_instance_copy(const wasm_instance_t *original);
void wasm_instance_delete(PATCHPOINT_OWNED wasm_instance_t *owned);
void *wasm_instance_get_host_info(const wasm_instance_t *reference);
bool wasm_instance_same(const wasm_instance_t *a, const wasm_instance_t *b);
void wasm_instance_set_host_info(wasm_instance_t *reference, void *info);
void wasm_instance_set_host_info_with_finalizer(wasm_instance_t *reference, void *info, patchpoint_finalizer_t finalizer);
wasm_extern_t *wasm_memory_as_extern(wasm_memory_t *own);
const wasm_extern_t *wasm_memory_as_extern_const(const wasm_memory_t *own);
wasm_ref_t *wasm_memory_as_ref(wasm_memory_t *own);
const wasm_ref_t *wasm_memory_as_ref_const(const wasm_memory_t *own);
PATCHPOINT_OWNED wasm_memory_t *wasm_memory_copy(const wasm_memory_t *original);
void wasm_memory_delete(PATCHPOINT_OWNED wasm_memory_t *owned);
void *wasm_memory_get_host_info(const wasm_memory_t *reference);
bool wasm_memory_same(const wasm_memory_t *a, const wasm_memory_t *b);
void wasm_memory_set_host_info(wasm_memory_t *reference, void *info);
void wasm_memory_set_host_info_with_finalizer(wasm_memory_t *reference, void *info, patchpoint_finalizer_t finalizer);
wasm_ref_t *wasm_module_as_ref(wasm_module_t *own);
const wasm_ref_t *wasm_module_as_ref_const(const wasm_module_t *own);
PATCHPOINT_OWNED wasm_module_t *wasm_module_copy(const wasm_module_t *original);
void wasm_module_delete(PATCHPOINT_OWNED wasm_module_t *owned);
void *wasm_module_get_host_info(const wasm_module_t *reference);
bool wasm_module_same(const wasm_module_t *a, const wasm_module_t *b);
void wasm_module_set_host_info(wasm_module_t *reference, void *info);
void wasm_module_set_host_info_with_finalizer(wasm_module_t *reference, void *info, patchpoint_finalizer_t finalizer);
wasm_extern_t *wasm_ref_as_extern(wasm_ref_t *any);
const wasm_extern_t *wasm_ref_as_extern_const(const wasm_ref_t *any);
wasm_foreign_t *wasm_ref_as_foreign(wasm_ref_t *any);
const wasm_foreign_t *wasm_ref_as_foreign_const(const wasm_ref_t *any);
wasm_func_t *wasm_ref_as_func(wasm_ref_t *any);
const wasm_func_t *wasm_ref_as_func_const(const wasm_ref_t *any);
wasm_global_t *wasm_ref_as_global(wasm_ref_t *any);
const wasm_global_t *wasm_ref_as_global_const(const wasm_ref_t *any);
wasm_instance_t *wasm_ref_as_instance(wasm_ref_t *any);
const wasm_instance_t *wasm_ref_as_instance_const(const wasm_ref_t *any);
wasm_memory_t *wasm_ref_as_memory(wasm_ref_t *any);
const wasm_memory_t *wasm_ref_as_memory_const(const wasm_ref_t *any);
wasm_module_t *wasm_ref_as_module(wasm_ref_t *any);
const wasm_module_t *wasm_ref_as_module_const(const wasm_ref_t *any);
wasm_table_t *wasm_ref_as_table(wasm_ref_t *any);
const wasm_table_t *wasm_ref_as_table_const(const wasm_ref_t *any);
wasm_trap_t *wasm_ref_as_trap(wasm_ref_t *any);
const wasm_trap_t *wasm_ref_as_trap_const(const wasm_ref_t *any);
wasm_extern_t *wasm_table_as_extern(wasm_table_t *own);
const wasm_extern_t *wasm_table_as_extern_const(const wasm_table_t *own);
wasm_ref_t *wasm_table_as_ref(wasm_table_t *own);
const wasm_ref_t *wasm_table_as_ref_const(const wasm_table_t *own);
PATCHPOINT_OWNED wasm_table_t *wasm_table_copy(const wasm_table_t *original);
void wasm_table_delete(PATCHPOINT_OWNED wasm_table_t *owned);
void *wasm_table_get_host_info(const wasm_table_t *reference);
bool wasm_table_same(const wasm_table_t *a, const wasm_table_t *b);
void wasm_table_set_host_info(wasm_table_t *reference, void *info);
void wasm_table_set_host_info_with_finalizer(wasm_table_t *reference, void *info, patchpoint_finalizer_t finalizer);
wasm_ref_t *wasm_trap_as_ref(wasm_trap_t *own);
const wasm_ref_t *wasm_trap_as_ref_const(const wasm_trap_t *own);
PATCHPOINT_OWNED wasm_trap_t *wasm_trap_copy(const wasm_trap_t *original);
void wasm_trap_delete(PATCHPOINT_OWNED wasm_trap_t *owned);
void *wasm_trap_get_host_info(const wasm_trap_t *reference);
bool wasm_trap_same(const wasm_trap_t *a, const wasm_trap_t *b);
void wasm_trap_set_host_info(wasm_trap_t *reference, void *info);
void wasm_trap_set_host_info_with_finalizer(wasm_trap_t *reference, void *info, patchpoint_finalizer_t finalizer);
void wasm_extern_vec_copy(wasm_extern_vec_t *out, const wasm_extern_vec_t *vector);
void wasm_extern_vec_delete(wasm_extern_vec_t *vector);
void wasm_extern_vec_new(wasm_extern_vec_t *out, size_t size, PATCHPOINT_OWNED wasm_extern_t *const *items);
void wasm_extern_vec_new_empty(wasm_extern_vec_t *out);
void wasm_extern_vec_new_uninitialized(wasm_extern_vec_t *out, size_t size);
PATCHPOINT_OWNED wasm_foreign_t *wasm_foreign_new(wasm_store_t *store);
void wasm_config_delete(PATCHPOINT_OWNED wasm_config_t *owned);
void wasm_engine_delete(PATCHPOINT_OWNED wasm_engine_t *owned);
void wasm_store_delete(PATCHPOINT_OWNED wasm_store_t *owned);
PATCHPOINT_OWNED wasm_config_t *wasm_config_new(void);
PATCHPOINT_OWNED wasm_engine_t *wasm_engine_new(void);
PATCHPOINT_OWNED wasm_engine_t *wasm_engine_new_with_config(PATCHPOINT_OWNED wasm_config_t *config);
PATCHPOINT_OWNED wasm_store_t *wasm_store_new(wasm_engine_t *engine);
PATCHPOINT_OWNED wasm_frame_t *wasm_frame_copy(const wasm_frame_t *original);
void wasm_frame_delete(PATCHPOINT_OWNED wasm_frame_t *owned);
void wasm_frame_vec_copy(wasm_frame_vec_t *out, const wasm_frame_vec_t *vector);
void wasm_frame_vec_delete(wasm_frame_vec_t *vector);
void wasm_frame_vec_new(wasm_frame_vec_t *out, size_t size, PATCHPOINT_OWNED wasm_frame_t *const *items);
void wasm_frame_vec_new_empty(wasm_frame_vec_t *out);
void wasm_frame_vec_new_uninitialized(wasm_frame_vec_t *out, size_t size);
uint32_t wasm_frame_func_index(const wasm_frame_t *frame);
size_t wasm_frame_func_offset(const wasm_frame_t *frame);
// Always null: a backtrace knows a call's module, and not its instance.
wasm_instance_t *wasm_frame_instance(const wasm_frame_t *frame);
size_t wasm_frame_module_offset(const wasm_frame_t *frame);
void wasm_trap_message(const wasm_trap_t *trap, wasm_byte_vec_t *out);
PATCHPOINT_OWNED wasm_trap_t *wasm_trap_new(wasm_store_t *store, const wasm_byte_vec_t *message);
PATCHPOINT_OWNED wasm_frame_t *wasm_trap_origin(const wasm_trap_t *trap);
void wasm_trap_trace(const wasm_trap_t *trap, wasm_frame_vec_t *out);
PATCHPOINT_OWNED wasm_valtype_t *wasm_valtype_copy(const wasm_valtype_t *original);
void wasm_valtype_delete(PATCHPOINT_OWNED wasm_valtype_t *owned);
void wasm_valtype_vec_copy(wasm_valtype_vec_t *out, const wasm_valtype_vec_t *vector);
void wasm_valtype_vec_delete(wasm_valtype_vec_t *vector);
void wasm_valtype_vec_new(wasm_valtype_vec_t *out, size_t size, PATCHPOINT_OWNED wasm_valtype_t *const *items);
void wasm_valtype_vec_new_empty(wasm_valtype_vec_t *out);
void wasm_valtype_vec_new_uninitialized(wasm_valtype_vec_t *out, size_t size);
PATCHPOINT_OWNED wasm_externtype_t *wasm_externtype_copy(const wasm_externtype_t *original);
void wasm_externtype_delete(PATCHPOINT_OWNED wasm_externtype_t *owned);
void wasm_externtype_vec_copy(wasm_externtype_vec_t *out, const wasm_externtype_vec_t *vector);
void wasm_externtype_vec_delete(wasm_externtype_vec_t *vector);
void wasm_externtype_vec_new(wasm_externtype_vec_t *out, size_t size, PATCHPOINT_OWNED wasm_externtype_t *const *items);
void wasm_externtype_vec_new_empty(wasm_externtype_vec_t *out);
void wasm_externtype_vec_new_uninitialized(wasm_externtype_vec_t *out, size_t size);
PATCHPOINT_OWNED wasm_importtype_t *wasm_importtype_copy(const wasm_importtype_t *original);
void wasm_importtype_delete(PATCHPOINT_OWNED wasm_importtype_t *owned);
void wasm_importtype_vec_copy(wasm_importtype_vec_t *out, const wasm_importtype_vec_t *vector);
void wasm_importtype_vec_delete(wasm_importtype_vec_t *vector);
void wasm_importtype_vec_new(wasm_importtype_vec_t *out, size_t size, PATCHPOINT_OWNED wasm_importtype_t *const *items);
void wasm_importtype_vec_new_empty(wasm_importtype_vec_t *out);
void wasm_importtype_vec_new_uninitialized(wasm_importtype_vec_t *out, size_t size);
PATCHPOINT_OWNED wasm_exporttype_t *wasm_exporttype_copy(const wasm_exporttype_t *original);
void wasm_exporttype_delete(PATCHPOINT_OWNED wasm_exporttype_t *owned);
void wasm_exporttype_vec_copy(wasm_exporttype_vec_t *out, const wasm_exporttype_vec_t *vector);
void wasm_exporttype_vec_delete(wasm_exporttype_vec_t *vector);
void wasm_exporttype_vec_new(wasm_exporttype_vec_t *out, size_t size, PATCHPOINT_OWNED wasm_exporttype_t *const *items);
void wasm_exporttype_vec_new_empty(wasm_exporttype_vec_t *out);
void wasm_exporttype_vec_new_uninitialized(wasm_exporttype_vec_t *out, size_t size);
wasm_functype_t *wasm_externtype_as_functype(wasm_externtype_t *ty);
const wasm_functype_t *wasm_externtype_as_functype_const(const wasm_externtype_t *ty);
wasm_globaltype_t *wasm_externtype_as_globaltype(wasm_externtype_t *ty);
const wasm_globaltype_t *wasm_externtype_as_globaltype_const(const wasm_externtype_t *ty);
wasm_memorytype_t *wasm_externtype_as_memorytype(wasm_externtype_t *ty);
const wasm_memorytype_t *wasm_externtype_as_memorytype_const(const wasm_externtype_t *ty);
wasm_tabletype_t *wasm_externtype_as_tabletype(wasm_externtype_t *ty);
const wasm_tabletype_t *wasm_externtype_as_tabletype_const(const wasm_externtype_t *ty);
wasm_tagtype_t *wasm_externtype_as_tagtype(wasm_externtype_t *ty);
const wasm_tagtype_t *wasm_externtype_as_tagtype_const(const wasm_externtype_t *ty);
wasm_externtype_t *wasm_functype_as_externtype(wasm_functype_t *ty);
const wasm_externtype_t *wasm_functype_as_externtype_const(const wasm_functype_t *ty);
PATCHPOINT_OWNED wasm_functype_t *wasm_functype_copy(const wasm_functype_t *original);
void wasm_functype_delete(PATCHPOINT_OWNED wasm_functype_t *owned);
void wasm_functype_vec_copy(wasm_functype_vec_t *out, const wasm_functype_vec_t *vector);
void wasm_functype_vec_delete(wasm_functype_vec_t *vector);
void wasm_functype_vec_new(wasm_functype_vec_t *out, size_t size, PATCHPOINT_OWNED wasm_functype_t *const *items);
void wasm_functype_vec_new_empty(wasm_functype_vec_t *out);
void wasm_functype_vec_new_uninitialized(wasm_functype_vec_t *out, size_t size);
wasm_externtype_t *wasm_globaltype_as_externtype(wasm_globaltype_t *ty);
const wasm_externtype_t *wasm_globaltype_as_externtype_const(const wasm_globaltype_t *ty);
PATCHPOINT_OWNED wasm_globaltype_t *wasm_globaltype_copy(const wasm_globaltype_t *original);
void wasm_globaltype_delete(PATCHPOINT_OWNED wasm_globaltype_t *owned);
void wasm_globaltype_vec_copy(wasm_globaltype_vec_t *out, const wasm_globaltype_vec_t *vector);
void wasm_globaltype_vec_delete(wasm_globaltype_vec_t *vector);
void wasm_globaltype_vec_new(wasm_globaltype_vec_t *out, size_t size, PATCHPOINT_OWNED wasm_globaltype_t *const *items);
void wasm_globaltype_vec_new_empty(wasm_globaltype_vec_t *out);
void wasm_globaltype_vec_new_uninitialized(wasm_globaltype_vec_t *out, size_t size);
wasm_externtype_t *wasm_memorytype_as_externtype(wasm_memorytype_t *ty);
const wasm_externtype_t *wasm_memorytype_as_externtype_const(const wasm_memorytype_t *ty);
PATCHPOINT_OWNED wasm_memorytype_t *wasm_memorytype_copy(const wasm_memorytype_t *original);
void wasm_memorytype_delete(PATCHPOINT_OWNED wasm_memorytype_t *owned);
void wasm_memorytype_vec_copy(wasm_memorytype_vec_t *out, const wasm_memorytype_vec_t *vector);
void wasm_memorytype_vec_delete(wasm_memorytype_vec_t *vector);
void wasm_memorytype_vec_new(wasm_memorytype_vec_t *out, size_t size, PATCHPOINT_OWNED wasm_memorytype_t *const *items);
void wasm_memorytype_vec_new_empty(wasm_memorytype_vec_t *out);
void wasm_memorytype_vec_new_uninitialized(wasm_memorytype_vec_t *out, size_t size);
wasm_externtype_t *wasm_tabletype_as_externtype(wasm_tabletype_t *ty);
const wasm_externtype_t *wasm_tabletype_as_externtype_const(const wasm_tabletype_t *ty);
PATCHPOINT_OWNED wasm_tabletype_t *wasm_tabletype_copy(const wasm_tabletype_t *original);
void wasm_tabletype_delete(PATCHPOINT_OWNED wasm_tabletype_t *owned);
void wasm_tabletype_vec_copy(wasm_tabletype_vec_t *out, const wasm_tabletype_vec_t *vector);
void wasm_tabletype_vec_delete(wasm_tabletype_vec_t *vector);
void wasm_tabletype_vec_new(wasm_tabletype_vec_t *out, size_t size, PATCHPOINT_OWNED wasm_tabletype_t *const *items);
void wasm_tabletype_vec_new_empty(wasm_tabletype_vec_t *out);
void wasm_tabletype_vec_new_uninitialized(wasm_tabletype_vec_t *out, size_t size);
wasm_externtype_t *wasm_tagtype_as_externtype(wasm_tagtype_t *ty);
const wasm_externtype_t *wasm_tagtype_as_externtype_const(const wasm_tagtype_t *ty);
PATCHPOINT_OWNED wasm_tagtype_t *wasm_tagtype_copy(const wasm_tagtype_t *original);
void wasm_tagtype_delete(PATCHPOINT_OWNED wasm_tagtype_t *owned);
void wasm_tagtype_vec_copy(wasm_tagtype_vec_t *out, const wasm_tagtype_vec_t *vector);
void wasm_tagtype_vec_delete(wasm_tagtype_vec_t *vector);
void wasm_tagtype_vec_new(wasm_tagtype_vec_t *out, size_t size, PATCHPOINT_OWNED wasm_tagtype_t *const *items);
void wasm_tagtype_vec_new_empty(wasm_tagtype_vec_t *out);
void wasm_tagtype_vec_new_uninitialized(wasm_tagtype_vec_t *out, size_t size);
const wasm_valtype_vec_t *wasm_functype_params(const wasm_functype_t *ty);
const wasm_valtype_vec_t *wasm_functype_results(const wasm_functype_t *ty);
const wasm_valtype_t *wasm_globaltype_content(const wasm_globaltype_t *ty);
uint8_t wasm_globaltype_mutability(const wasm_globaltype_t *ty);
const wasm_limits_t *wasm_memorytype_limits(const wasm_memorytype_t *ty);
const wasm_valtype_t *wasm_tabletype_element(const wasm_tabletype_t *ty);
const wasm_limits_t *wasm_tabletype_limits(const wasm_tabletype_t *ty);
const wasm_functype_t *wasm_tagtype_functype(const wasm_tagtype_t *ty);
const wasm_byte_vec_t *wasm_exporttype_name(const wasm_exporttype_t *exported);
// Takes over the contents of the name.
PATCHPOINT_OWNED wasm_exporttype_t *wasm_exporttype_new(wasm_byte_vec_t *name, PATCHPOINT_OWNED wasm_externtype_t *ty);
const wasm_externtype_t *wasm_exporttype_type(const wasm_exporttype_t *exported);
uint8_t wasm_externtype_kind(const wasm_externtype_t *ty);
// Takes over the contents of both vectors.
PATCHPOINT_OWNED wasm_functype_t *wasm_functype_new(wasm_valtype_vec_t *params, wasm_valtype_vec_t *results);
PATCHPOINT_OWNED wasm_globaltype_t *wasm_globaltype_new(PATCHPOINT_OWNED wasm_valtype_t *content, uint8_t mutability);
const wasm_byte_vec_t *wasm_importtype_module(const wasm_importtype_t *import);
const wasm_byte_vec_t *wasm_importtype_name(const wasm_importtype_t *import);
// Takes over the contents of both names.
PATCHPOINT_OWNED wasm_importtype_t *wasm_importtype_new(wasm_byte_vec_t *module, wasm_byte_vec_t *name, PATCHPOINT_OWNED wasm_externtype_t *ty);
const wasm_externtype_t *wasm_importtype_type(const wasm_importtype_t *import);
PATCHPOINT_OWNED wasm_memorytype_t *wasm_memorytype_new(const wasm_limits_t *limits);
PATCHPOINT_OWNED wasm_tabletype_t *wasm_tabletype_new(PATCHPOINT_OWNED wasm_valtype_t *element, const wasm_limits_t *limits);
PATCHPOINT_OWNED wasm_tagtype_t *wasm_tagtype_new(PATCHPOINT_OWNED wasm_functype_t *function);
uint8_t wasm_valtype_kind(const wasm_valtype_t *ty);
PATCHPOINT_OWNED wasm_valtype_t *wasm_valtype_new(uint8_t kind);
void wasm_val_vec_copy(wasm_val_vec_t *out, const wasm_val_vec_t *vector);
void wasm_val_vec_delete(wasm_val_vec_t *vector);
void wasm_val_vec_new(wasm_val_vec_t *out, size_t size, wasm_val_t const *items);
void wasm_val_vec_new_empty(wasm_val_vec_t *out);
void wasm_val_vec_new_uninitialized(wasm_val_vec_t *out, size_t size);
void wasm_val_copy(wasm_val_t *out, const wasm_val_t *value);
void wasm_val_delete(wasm_val_t *value);
void wasm_byte_vec_copy(wasm_byte_vec_t *out, const wasm_byte_vec_t *vector);
void wasm_byte_vec_delete(wasm_byte_vec_t *vector);
void wasm_byte_vec_new(wasm_byte_vec_t *out, size_t size, wasm_byte_t const *items);
void wasm_byte_vec_new_empty(wasm_byte_vec_t *out);
void wasm_byte_vec_new_uninitialized(wasm_byte_vec_t *out, size_t size);

#define wasm_name wasm_byte_vec
#define wasm_name_new wasm_byte_vec_new
#define wasm_name_new_empty wasm_byte_vec_new_empty
#define wasm_name_new_uninitialized wasm_byte_vec_new_uninitialized
#define wasm_name_copy wasm_byte_vec_copy
#define wasm_name_delete wasm_byte_vec_delete

#define PATCHPOINT_VALUE(KIND, field, value) {.kind = KIND, .of = {.field = value}}
#define WASM_I32_VAL(value) PATCHPOINT_VALUE(WASM_I32, i32, value)
#define WASM_I64_VAL(value) PATCHPOINT_VALUE(WASM_I64, i64, value)
#define WASM_F32_VAL(value) PATCHPOINT_VALUE(WASM_F32, f32, value)
#define WASM_F64_VAL(value) PATCHPOINT_VALUE(WASM_F64, f64, value)
#define WASM_REF_VAL(value) PATCHPOINT_VALUE(WASM_EXTERNREF, ref, value)
#define WASM_INIT_VAL WASM_REF_VAL(NULL)
#define WASM_EMPTY_VEC {0, NULL}
#define WASM_ARRAY_VEC(items) {sizeof(items) / sizeof((items)[0]), items}

static inline void wasm_name_new_from_string(wasm_name_t *out, const char *text) { wasm_byte_vec_new(out, strlen(text), text); }
static inline void wasm_name_new_from_string_nt(wasm_name_t *out, const char *text) { wasm_byte_vec_new(out, 1 + strlen(text), text); }
static inline bool wasm_valkind_is_ref(wasm_valkind_t kind) { return kind >= WASM_EXTERNREF; }
static inline bool wasm_valkind_is_num(wasm_valkind_t kind) { return !wasm_valkind_is_ref(kind); }
static inline bool wasm_valtype_is_ref(const wasm_valtype_t *type) { return wasm_valkind_is_ref(wasm_valtype_kind(type)); }
static inline bool wasm_valtype_is_num(const wasm_valtype_t *type) { return !wasm_valtype_is_ref(type); }

// A pointer of the host's, as an integer of its size.
static inline void wasm_val_init_ptr(wasm_val_t *out, void *pointer) {
  out->kind = sizeof pointer == 8 ? WASM_I64 : WASM_I32;
  memcpy(&out->of, &pointer, sizeof pointer);
}
static inline void *wasm_val_ptr(const wasm_val_t *value) {
  void *pointer;
  memcpy(&pointer, &value->of, sizeof pointer);
  return pointer;
}

static inline wasm_functype_t *patchpoint_functype_of(wasm_valtype_t *const *types, size_t params, size_t results) {
  wasm_valtype_vec_t takes, gives;
  wasm_valtype_vec_new(&takes, params, types);
  wasm_valtype_vec_new(&gives, results, types + params);
  return wasm_functype_new(&takes, &gives);
}
static inline wasm_valtype_t *wasm_valtype_new_i32(void) { return wasm_valtype_new(WASM_I32); }
static inline wasm_valtype_t *wasm_valtype_new_i64(void) { return wasm_valtype_new(WASM_I64); }
static inline wasm_valtype_t *wasm_valtype_new_f32(void) { return wasm_valtype_new(WASM_F32); }
static inline wasm_valtype_t *wasm_valtype_new_f64(void) { return wasm_valtype_new(WASM_F64); }
static inline wasm_valtype_t *wasm_valtype_new_externref(void) { return wasm_valtype_new(WASM_EXTERNREF); }
static inline wasm_valtype_t *wasm_valtype_new_funcref(void) { return wasm_valtype_new(WASM_FUNCREF); }
static inline wasm_functype_t *wasm_functype_new_0_0(void) {
  wasm_valtype_t *types[] = {NULL};
  return patchpoint_functype_of(types, 0, 0);
}
static inline wasm_functype_t *wasm_functype_new_1_0(wasm_valtype_t *t0) {
  wasm_valtype_t *types[] = {t0, NULL};
  return patchpoint_functype_of(types, 1, 0);
}
static inline wasm_functype_t *wasm_functype_new_2_0(wasm_valtype_t *t0, wasm_valtype_t *t1) {
  wasm_valtype_t *types[] = {t0, t1, NULL};
  return patchpoint_functype_of(types, 2, 0);
}
static inline wasm_functype_t *wasm_functype_new_3_0(wasm_valtype_t *t0, wasm_valtype_t *t1, wasm_valtype_t *t2) {
  wasm_valtype_t *types[] = {t0, t1, t2, NULL};
  return patchpoint_functype_of(types, 3, 0);
}
static inline wasm_functype_t *wasm_functype_new_0_1(wasm_valtype_t *t0) {
  wasm_valtype_t *types[] = {t0, NULL};
  return patchpoint_functype_of(types, 0, 1);
}
static inline wasm_functype_t *wasm_functype_new_1_1(wasm_valtype_t *t0, wasm_valtype_t *t1) {
  wasm_valtype_t *types[] = {t0, t1, NULL};
  return patchpoint_functype_of(types, 1, 1);
}
static inline wasm_functype_t *wasm_functype_new_2_1(wasm_valtype_t *t0, wasm_valtype_t *t1, wasm_valtype_t *t2) {
  wasm_valtype_t *types[] = {t0, t1, t2, NULL};
  return patchpoint_functype_of(types, 2, 1);
}
static inline wasm_functype_t *wasm_functype_new_3_1(wasm_valtype_t *t0, wasm_valtype_t *t1, wasm_valtype_t *t2, wasm_valtype_t *t3) {
  wasm_valtype_t *types[] = {t0, t1, t2, t3, NULL};
  return patchpoint_functype_of(types, 3, 1);
}
static inline wasm_functype_t *wasm_functype_new_0_2(wasm_valtype_t *t0, wasm_valtype_t *t1) {
  wasm_valtype_t *types[] = {t0, t1, NULL};
  return patchpoint_functype_of(types, 0, 2);
}
static inline wasm_functype_t *wasm_functype_new_1_2(wasm_valtype_t *t0, wasm_valtype_t *t1, wasm_valtype_t *t2) {
  wasm_valtype_t *types[] = {t0, t1, t2, NULL};
  return patchpoint_functype_of(types, 1, 2);
}
static inline wasm_functype_t *wasm_functype_new_2_2(wasm_valtype_t *t0, wasm_valtype_t *t1, wasm_valtype_t *t2, wasm_valtype_t *t3) {
  wasm_valtype_t *types[] = {t0, t1, t2, t3, NULL};
  return patchpoint_functype_of(types, 2, 2);
}
static inline wasm_functype_t *wasm_functype_new_3_2(wasm_valtype_t *t0, wasm_valtype_t *t1, wasm_valtype_t *t2, wasm_valtype_t *t3, wasm_valtype_t *t4) {
  wasm_valtype_t *types[] = {t0, t1, t2, t3, t4, NULL};
  return patchpoint_functype_of(types, 3, 2);
}

#ifdef __cplusplus
}
#endif

#endif
