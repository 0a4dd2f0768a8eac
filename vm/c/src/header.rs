//! Writes the headers from the declarations, and holds those in `include` to that. `BLESS=1` renews them.

use std::fmt::Write;

use crate::declare::Declaration;

/// What C can see into. The opaque types and the vectors are known by their `delete`.
const DEFINITIONS: &str = include_str!("definitions.h");

/// The constructors of common types, which are in the standard header and not in a library.
fn conveniences() -> String {
    let mut text = String::new();
    for kind in ["i32", "i64", "f32", "f64", "externref", "funcref"] {
        let constant = kind.to_uppercase();
        let _ = writeln!(
            text,
            "static inline wasm_valtype_t *wasm_valtype_new_{kind}(void) {{ return wasm_valtype_new(WASM_{constant}); }}"
        );
    }
    for (params, results) in (0..=2).flat_map(|results| (0..=3).map(move |params| (params, results))) {
        let names: Vec<_> = (0..params + results).map(|index| format!("t{index}")).collect();
        let listed: Vec<_> = names.iter().map(|name| format!("wasm_valtype_t *{name}")).collect();
        let _ = writeln!(
            text,
            "static inline wasm_functype_t *wasm_functype_new_{params}_{results}({}) {{\n  \
             wasm_valtype_t *types[] = {{{}}};\n  return patchpoint_functype_of(types, {params}, {results});\n}}",
            if listed.is_empty() { "void".into() } else { listed.join(", ") },
            [names, vec!["NULL".into()]].concat().join(", "),
        );
    }
    text
}

fn declarations(prefix: &str) -> Vec<&'static Declaration> {
    let mut all: Vec<_> = inventory::iter::<Declaration>.into_iter().filter(|it| it.name.starts_with(prefix)).collect();
    all.sort_by_key(|it| (it.place, it.position()));
    all
}

impl Declaration {
    /// Those that one macro declares have one place. Ours stand as they are in the source, and the standard's by name.
    fn position(&self) -> (Option<usize>, &str) {
        (include_str!("extension.rs").find(&format!("\"{}\"", self.name)), self.name)
    }
}

fn prototypes(prefix: &str) -> String {
    let mut text = String::new();
    for declaration in declarations(prefix) {
        let (parameters, result) = (declaration.signature)();
        let declare = |ty: &str, name: &str| format!("{ty} {}", name.trim_start_matches('_')).replace("* ", "*");
        let listed: Vec<_> = parameters.iter().map(|(name, ty)| declare(ty, name)).collect();
        let listed = if listed.is_empty() { "void".into() } else { listed.join(", ") };
        declaration.comment.iter().for_each(|line| _ = writeln!(text, "//{line}"));
        let _ = writeln!(text, "{}({listed});", declare(&result, declaration.name));
    }
    text
}

fn header(guard: &str, about: &str, includes: &str, body: &str) -> String {
    format!(
        "// {about}\n// Generated from vm/c/src.\n\n#ifndef {guard}\n#define {guard}\n\n{includes}\n\
         // Marks a pointer whose owner changes: a function takes over such an argument, and its caller such a result.\n\
         #ifndef PATCHPOINT_OWNED\n#define PATCHPOINT_OWNED\n#endif\n\n\
         #ifdef __cplusplus\nextern \"C\" {{\n#endif\n\n\
         typedef void (*patchpoint_finalizer_t)(void *);\n{body}\n#ifdef __cplusplus\n}}\n#endif\n\n#endif\n"
    )
}

fn standard() -> String {
    let (mut opaque, mut vectors) = (String::new(), String::new());
    for name in
        declarations("wasm_").iter().filter_map(|it| it.name.strip_suffix("_delete")).filter(|&name| name != "wasm_val")
    {
        let _ = match name.strip_suffix("_vec") {
            None => writeln!(opaque, "typedef struct {name}_t {name}_t;"),
            Some(item) => {
                let stars = if matches!(item, "wasm_byte" | "wasm_val") { "*" } else { "**" };
                writeln!(vectors, "typedef struct {name}_t {{ size_t size; {item}_t {stars}data; }} {name}_t;")
            }
        };
    }
    let includes =
        ["assert", "stdbool", "stddef", "stdint", "string"].map(|name| format!("#include <{name}.h>\n")).concat();
    let body = DEFINITIONS.replace("@OPAQUE@", &opaque).replace("@VECTORS@", &vectors);
    let body = body.replace("@FUNCTIONS@", &prototypes("wasm_")) + &conveniences();
    header("WASM_H", "The standard C interface to WebAssembly, as libpatchpoint has it.", &includes, &body)
}

#[test]
fn the_headers_are_those_of_the_declarations() {
    let body = format!("typedef struct patchpoint_wasi_t patchpoint_wasi_t;\n\n{}", prototypes("patchpoint_"));
    let extension =
        header("PATCHPOINT_H", "Patchpoint's extension to the standard interface.", "#include <wasm.h>\n", &body);
    for (path, text) in [("include/wasm.h", standard()), ("include/patchpoint.h", extension)] {
        if std::env::var_os("BLESS").is_some() {
            std::fs::write(path, &text).unwrap();
        }
        assert!(std::fs::read_to_string(path).unwrap() == text, "{path} is out of date");
    }
}

#[test]
fn pkg_config_has_the_version() {
    assert!(include_str!("../patchpoint.pc").contains(concat!("\nVersion: ", env!("CARGO_PKG_VERSION"), "\n")));
}
