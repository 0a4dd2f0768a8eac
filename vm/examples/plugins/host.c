/* A plug-in in C, for greeting.wat. */
#include <ctype.h>

#include "patchpoint_plugin.h"

/* Turns the text at an address, of some length, into capitals. */
static void shout(patchpoint_call *call, const patchpoint_value *arguments, patchpoint_value *results) {
    (void)results;
    unsigned char text[256];
    uint32_t address = (uint32_t)arguments[0].i32, length = (uint32_t)arguments[1].i32;
    if (length > sizeof text) {
        call->trap(call, "the text is too long to shout");
    } else if (call->read(call, address, text, length)) {
        for (uint32_t i = 0; i < length; i++) text[i] = (unsigned char)toupper(text[i]);
        call->write(call, address, text, length);
    }
}

static void mean(patchpoint_call *call, const patchpoint_value *arguments, patchpoint_value *results) {
    (void)call;
    results[0].f64 = ((double)arguments[0].i64 + arguments[1].f32) / 2;
}

const patchpoint_plugin *patchpoint_describe(void) {
    static const patchpoint_function functions[] = {
        {"host", "shout", "i32 i32 ->", shout},
        {"host", "mean", "i64 f32 -> f64", mean},
    };
    static const patchpoint_plugin plugin = {PATCHPOINT_PLUGIN_VERSION, sizeof functions / sizeof *functions, functions};
    return &plugin;
}
