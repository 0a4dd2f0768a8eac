/* Host functions for `vm run --plugin LIBRARY`. See docs/plugins.md. */
#ifndef PATCHPOINT_PLUGIN_H
#define PATCHPOINT_PLUGIN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Every later release of `vm` loads a plug-in of this version. */
#define PATCHPOINT_PLUGIN_VERSION 1

typedef union {
    int32_t i32;
    int64_t i64;
    float f32;
    double f64;
} patchpoint_value;

/* One call from the program. It is good until the function returns, on the calling thread. */
typedef struct patchpoint_call patchpoint_call;
struct patchpoint_call {
    /* These copy from and to the memory that the caller exports as "memory". If any byte is outside it, they copy none
       and give false, and the program traps when the function returns. */
    bool (*read)(patchpoint_call *call, uint64_t address, void *buffer, size_t length);
    bool (*write)(patchpoint_call *call, uint64_t address, const void *buffer, size_t length);
    /* Makes the program trap with this message, which is copied, when the function returns. */
    void (*trap)(patchpoint_call *call, const char *message);
};

typedef struct {
    /* The names that the program imports it by, in UTF-8. */
    const char *module;
    const char *name;
    /* The parameters and the results, each i32, i64, f32 or f64: "i32 i32 -> i64", or "->" for none of either. */
    const char *signature;
    void (*body)(patchpoint_call *call, const patchpoint_value *arguments, patchpoint_value *results);
} patchpoint_function;

typedef struct {
    /* PATCHPOINT_PLUGIN_VERSION. */
    uint32_t version;
    uint32_t function_count;
    const patchpoint_function *functions;
} patchpoint_plugin;

/* The one function that a plug-in exports. It gives NULL if it cannot work. */
__attribute__((visibility("default"))) const patchpoint_plugin *patchpoint_describe(void);

#ifdef __cplusplus
}
#endif

#endif
