//! Which parts of WebAssembly run, and what to say of a module that needs another.

use wasmparser::{Parser, WasmFeatures};

use super::validation::validate_module;
use crate::error::Printable;
use crate::{Error, InvalidModule, Result, Unsupported};

/// The features that every tier has. The validator counts threads as part of 3.0, which the specification does not.
pub(crate) const FEATURES: WasmFeatures =
    WasmFeatures::WASM3.difference(WasmFeatures::THREADS).union(WasmFeatures::LEGACY_EXCEPTIONS);

/// The features that compilers emit and no tier has.
const MISSING: [(WasmFeatures, &str, &str); 3] = [
    (WasmFeatures::THREADS, "threads", "build it for wasm32-wasip1, without -pthread and the atomics feature"),
    (WasmFeatures::WIDE_ARITHMETIC, "wide arithmetic", "build it without the wide-arithmetic feature"),
    (WasmFeatures::CUSTOM_PAGE_SIZES, "custom page sizes", "link it without --page-size"),
];

/// The validator's words for the limits that it does not name, and ours.
const LIMITS: [(&str, &str); 7] = [
    ("too many locals", "a function's locals, 50000"),
    ("function params size is out of bounds", "a function's parameters, 1000"),
    ("function returns size is out of bounds", "a function's results, 1000"),
    ("struct fields size is out of bounds", "a struct's fields, 10000"),
    ("catches size is out of bounds", "the clauses of a `try_table`, 10000"),
    ("string size out of bounds", "a name's length, 100000 bytes"),
    ("number of elements is out of bounds", "a segment's elements, 10000000"),
];

/// Refuses what is plainly not a core module, in better words than the parser's.
pub(super) fn check_header(bytes: &[u8]) -> Result<()> {
    if bytes.is_empty() {
        Err(InvalidModule("the module is empty (at offset 0x0)".into()).into())
    } else if !b"\0asm".starts_with(&bytes[..bytes.len().min(4)]) {
        Err(InvalidModule("magic header not detected: this is not a binary module (at offset 0x0)".into()).into())
    } else if Parser::is_component(bytes) {
        let advice = "this is a component, and only core modules run: build for WASI preview 1 (wasm32-wasip1)";
        Err(Unsupported(advice.into()).into())
    } else {
        check_size(bytes.len() as u64)
    }
}

/// Offsets in a module have 32 bits.
pub(super) fn check_size(bytes: u64) -> Result<()> {
    if bytes > u32::MAX.into() {
        return Err(InvalidModule("the module is larger than the limit of 4 GiB".into()).into());
    }
    Ok(())
}

pub(super) fn explain_module(error: wasmparser::Error, bytes: &[u8]) -> Error {
    explain(error, |features| validate_module(bytes, features))
}

/// Tells invalid code from code that needs a missing feature, by validating it again with more features.
pub(super) fn explain(error: wasmparser::Error, validate: impl Fn(WasmFeatures) -> wasmparser::Result<()>) -> Error {
    let all = MISSING.iter().fold(FEATURES, |all, (feature, ..)| all | *feature);
    if let Err(error) = validate(all) {
        return invalid(&error);
    }
    let mut features = FEATURES;
    for (feature, name, advice) in MISSING {
        features |= feature;
        let named = error.missing_wasm_feature().map(|missing| missing.intersects(feature));
        if named.unwrap_or_else(|| validate(features).err().is_none_or(|later| later.offset() > error.offset())) {
            let offset = error.offset();
            return Unsupported(format!(
                "the module uses {name}, which is not supported (at offset {offset:#x}): {advice}"
            ))
            .into();
        }
    }
    invalid(&error)
}

/// A call of two bytes may push a thousand operands, and the validator keeps each.
pub(crate) const MOST_OPERANDS: u32 = 1 << 24;
pub(crate) const OPERAND_LIMIT: &str = "operands, 16,777,216 at once";

/// The error for a function that is past one of our own limits.
pub(crate) fn past_limit(function: u32, limit: &str) -> Error {
    InvalidModule(format!("function {function} exceeds the limit on {limit}")).into()
}

fn invalid(error: &wasmparser::Error) -> Error {
    let limit = LIMITS.iter().find(|(words, _)| error.message().starts_with(words));
    let limit = limit.map(|(_, limit)| format!(": it exceeds the limit on {limit}")).unwrap_or_default();
    InvalidModule(format!("{}{limit} (at offset {:#x})", Printable(error.message()), error.offset())).into()
}
