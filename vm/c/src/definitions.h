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

@OPAQUE@
typedef struct wasm_limits_t { uint32_t min, max; } wasm_limits_t;
typedef struct wasm_val_t {
  wasm_valkind_t kind;
  union { int32_t i32; int64_t i64; float32_t f32; float64_t f64; wasm_ref_t *ref; } of;
} wasm_val_t;

@VECTORS@
typedef wasm_byte_vec_t wasm_name_t, wasm_message_t;
typedef wasm_trap_t *(*wasm_func_callback_t)(const wasm_val_vec_t *arguments, wasm_val_vec_t *results);
typedef wasm_trap_t *(*wasm_func_callback_with_env_t)(void *env, const wasm_val_vec_t *arguments, wasm_val_vec_t *results);

@FUNCTIONS@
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
