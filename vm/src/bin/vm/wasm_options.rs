//! `-W KEY=VALUE`, spelled as Wasmtime spells it, since build tools already pass it.

/// Proposals that cannot be switched off, so that asking for one changes nothing.
const ALWAYS_ON: &[&str] = &[
    "bulk-memory",
    "exceptions",
    "extended-const",
    "legacy-exceptions",
    "multi-value",
    "reference-types",
    "relaxed-simd",
    "simd",
    "tail-call",
];

/// Proposals that build tools ask for whether or not the module needs them. One that does is refused when it is loaded,
/// with the feature's name.
const JUDGED_BY_USE: &[&str] = &["all-proposals", "function-references", "gc", "memory64", "multi-memory"];

/// Limits that would be dangerous to accept and ignore.
const NOT_BUILT: &[&str] = &["fuel", "max-memory-size", "timeout"];

#[derive(Clone)]
pub enum WasmOption {
    MaxWasmStack(usize),
    UnknownImportsTrap(bool),
    Proposal,
}

impl WasmOption {
    pub fn parse(text: &str) -> Result<Self, String> {
        let (key, value) = text.split_once('=').map_or((text, None), |(key, value)| (key, Some(value)));
        match key {
            "max-wasm-stack" => match value.and_then(|bytes| bytes.parse().ok()) {
                Some(bytes @ 1..) => Ok(Self::MaxWasmStack(bytes)),
                _ => Err("expected a number of bytes, as in max-wasm-stack=8388608".into()),
            },
            "unknown-imports-trap" => parse_switch(value).map(Self::UnknownImportsTrap),
            _ if ALWAYS_ON.contains(&key) || JUDGED_BY_USE.contains(&key) => match parse_switch(value)? {
                false if ALWAYS_ON.contains(&key) => Err(format!("{key} cannot be switched off")),
                _ => Ok(Self::Proposal),
            },
            _ if NOT_BUILT.contains(&key) => Err(format!("{key} is not supported yet")),
            _ => Err(format!("the keys are max-wasm-stack, unknown-imports-trap, {}", ALWAYS_ON.join(", "))),
        }
    }
}

fn parse_switch(value: Option<&str>) -> Result<bool, String> {
    match value {
        None | Some("y" | "yes" | "true") => Ok(true),
        Some("n" | "no" | "false") => Ok(false),
        Some(_) => Err("expected y or n".into()),
    }
}
