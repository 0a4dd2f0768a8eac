//! What Emscripten's standalone output imports from `env`, beside WASI.

use patchpoint::{ExternType, Linker, Module, Result, Store, Val, ValType};

/// A failed system call gives its error number negated. This is `ENOSYS`, in WASI's numbering, which Emscripten shares.
const NO_SUCH_CALL: i32 = -52;

/// Defines those of the module's imports that are Emscripten's, and that nothing else has defined.
pub fn define<T: 'static>(linker: &mut Linker<T>, store: &mut Store<T>, module: &Module) -> Result<()> {
    for import in module.imports().filter(|import| import.module() == "env") {
        let (name, ExternType::Func(ty)) = (import.name(), import.ty()) else { continue };
        let is_known = match ty.results().collect::<Vec<_>>()[..] {
            // JavaScript must make new views of a memory that has grown. We have none.
            [] => name == "emscripten_notify_memory_growth",
            // A standalone program has no file system. Its C library fails `stat` and `mkdir` in this way by itself, but
            // still imports `unlink`, `getcwd` and others, whether or not the program comes to call them.
            [ValType::I32] => name.starts_with("__syscall_"),
            _ => false,
        };
        if is_known && linker.get(&mut *store, "env", name).is_err() {
            linker.func_new("env", name, ty, |_, _, results| {
                results.fill(Val::I32(NO_SUCH_CALL));
                Ok(())
            })?;
        }
    }
    Ok(())
}
