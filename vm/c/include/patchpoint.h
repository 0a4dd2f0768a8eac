// Patchpoint's extension to the standard interface.
// Generated from vm/c/src.

#ifndef PATCHPOINT_H
#define PATCHPOINT_H

#include <wasm.h>

// Marks a pointer whose owner changes: a function takes over such an argument, and its caller such a result.
#ifndef PATCHPOINT_OWNED
#define PATCHPOINT_OWNED
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef void (*patchpoint_finalizer_t)(void *);
typedef struct patchpoint_wasi_t patchpoint_wasi_t;

// Whether code uses fuel, which a store starts without.
void patchpoint_config_consume_fuel(wasm_config_t *config, bool enable);
// Whether code checks its store's deadline, which has passed until it is set.
void patchpoint_config_epoch_interruption(wasm_config_t *config, bool enable);
// Whether arithmetic makes only the canonical NaN, so that every run gives the same bits.
void patchpoint_config_nan_canonicalization(wasm_config_t *config, bool enable);
// The most bytes that a store may take in all.
void patchpoint_config_max_store_size(wasm_config_t *config, uint64_t bytes);
// The folder from which modules take compiled code, and to which `patchpoint_module_save_to_cache` writes it.
void patchpoint_config_cache_directory(wasm_config_t *config, const char *directory);
// Brings the deadlines of all the engine's stores one tick closer. Any thread may call it.
void patchpoint_engine_increment_epoch(const wasm_engine_t *engine);
// Makes the store's code trap after so many more ticks.
void patchpoint_store_set_epoch_deadline(wasm_store_t *store, uint64_t ticks);
// These two fail unless the engine consumes fuel.
bool patchpoint_store_set_fuel(wasm_store_t *store, uint64_t fuel);
bool patchpoint_store_get_fuel(wasm_store_t *store, uint64_t *out);
// Why the last function that gave null or false for this store did so. The text ends in a zero.
void patchpoint_store_last_error(const wasm_store_t *store, wasm_byte_vec_t *out);
// Loads a module in the text format.
PATCHPOINT_OWNED wasm_module_t *patchpoint_module_new_from_text(wasm_store_t *store, const char *text);
// Says whether it wrote anything, which it does only if enough has been compiled.
bool patchpoint_module_save_to_cache(const wasm_module_t *module);
// What a WASI program may see. At first that is nothing.
PATCHPOINT_OWNED patchpoint_wasi_t *patchpoint_wasi_new(void);
void patchpoint_wasi_delete(PATCHPOINT_OWNED patchpoint_wasi_t *wasi);
// Appends an argument. The first is the program's name.
void patchpoint_wasi_arg(patchpoint_wasi_t *wasi, const char *argument);
void patchpoint_wasi_env(patchpoint_wasi_t *wasi, const char *name, const char *value);
void patchpoint_wasi_inherit_stdio(patchpoint_wasi_t *wasi);
// Grants the directory `host`, which the program knows as `guest`. Fails if that cannot be opened.
bool patchpoint_wasi_preopen(patchpoint_wasi_t *wasi, const char *host, const char *guest, bool is_writable);
// Gives all that to the store's programs, in place of what they had.
void patchpoint_store_set_wasi(wasm_store_t *store, PATCHPOINT_OWNED patchpoint_wasi_t *wasi);
// As `wasm_instance_new`, but it supplies the imports of WASI preview 1 itself. `imports` has the others, in order.
PATCHPOINT_OWNED wasm_instance_t *patchpoint_instance_new_with_wasi(wasm_store_t *store, const wasm_module_t *module, const wasm_extern_vec_t *imports, PATCHPOINT_OWNED wasm_trap_t **trap);
// Whether a trap is a WASI program's own end, whose status it then gives.
bool patchpoint_trap_exit_status(const wasm_trap_t *trap, int32_t *out);

#ifdef __cplusplus
}
#endif

#endif
