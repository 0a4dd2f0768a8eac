//! Which parts of WebAssembly run, and what to say of a module that needs another.

use wasmparser::{Parser, Payload, WasmFeatures};

use super::validation::validate_module;
use super::{COMPONENT_IMAGE_MAGIC, IMAGE_MAGIC};
use crate::config::FEATURES;
use crate::error::Printable;
use crate::{Error, InvalidModule, Result, Unsupported};

/// Every other proposal for core modules that the validator knows.
const MISSING: [(WasmFeatures, &str); 6] = [
    (WasmFeatures::SHARED_EVERYTHING_THREADS, "shared-everything threads"),
    (WasmFeatures::STACK_SWITCHING, "stack switching"),
    (WasmFeatures::MEMORY_CONTROL, "memory control"),
    (WasmFeatures::CUSTOM_DESCRIPTORS, "custom descriptors"),
    (WasmFeatures::ACQUIRE_RELEASE_ATOMICS, "acquire-release atomics"),
    (WasmFeatures::MULTIBYTE_ARRAY_ACCESS, "multibyte array access"),
];

/// A compact import section writes a module's name once for many imports, and each import gets a copy. The copies may
/// exceed the section's own size by this many bytes, which is 64 for each of the most imports that a module can have.
const MOST_REPEATED_NAMES: u64 = 64_000_000;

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

const IMAGE_REFUSED: &str = "this is a precompiled image, whose native code no sandbox holds: if you trust where it came from, \
                             load it with `vm run --allow-precompiled` or `Module::deserialize`";

pub(crate) fn check_not_an_image(bytes: &[u8]) -> Result<()> {
    if bytes.starts_with(IMAGE_MAGIC) || bytes.starts_with(COMPONENT_IMAGE_MAGIC) {
        return Err(InvalidModule(IMAGE_REFUSED.into()).into());
    }
    Ok(())
}

/// Refuses what is plainly not a core module, in better words than the parser's.
pub(super) fn check_header(bytes: &[u8]) -> Result<()> {
    check_not_an_image(bytes)?;
    if bytes.is_empty() {
        Err(InvalidModule("the module is empty (at offset 0x0)".into()).into())
    } else if !b"\0asm".starts_with(&bytes[..bytes.len().min(4)]) {
        Err(InvalidModule("magic header not detected: this is not a binary module (at offset 0x0)".into()).into())
    } else if Parser::is_component(bytes) {
        Err(Unsupported::component().into())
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

/// Why a module's sections were not read to their end.
pub(super) enum Refusal {
    /// They are not valid with [`FEATURES`].
    Invalid(wasmparser::Error),
    /// The imports up to this offset are past [`MOST_REPEATED_NAMES`].
    RepeatedNames(u64),
}

impl From<wasmparser::Error> for Refusal {
    fn from(error: wasmparser::Error) -> Self {
        Self::Invalid(error)
    }
}

impl Refusal {
    /// What to tell the user of the module `bytes`.
    pub fn explain(self, bytes: &[u8]) -> Error {
        match self {
            Self::Invalid(error) => explain_module(error, bytes),
            Self::RepeatedNames(offset) => InvalidModule(format!(
                "the imports exceed the limit on repeated module names, {MOST_REPEATED_NAMES} bytes (at offset {offset:#x})"
            ))
            .into(),
        }
    }
}

/// Whatever validates a section asks this first, since the validator makes the copies too.
pub(super) fn check_repeated_names(section: &Payload) -> Result<(), Refusal> {
    let Payload::ImportSection(imports) = section else { return Ok(()) };
    let mut room = MOST_REPEATED_NAMES + (imports.range().end - imports.range().start);
    for (offset, import) in imports.clone().into_imports_with_offsets().map_while(Result::ok) {
        room = room.checked_sub(import.module.len() as u64).ok_or(Refusal::RepeatedNames(offset))?;
    }
    Ok(())
}

/// Refuses a module that is valid only with proposals which the engine has switched off.
pub(super) fn check_switches(bytes: &[u8], features: WasmFeatures) -> Result<()> {
    let Err(error) = validate_module(bytes, features) else { return Ok(()) };
    validate_module(bytes, FEATURES).map_err(|error| explain_module(error, bytes))?;
    let (cause, offset) = (Printable(error.message()), error.offset());
    Err(InvalidModule(format!("the module uses a proposal that is switched off: {cause} (at offset {offset:#x})"))
        .into())
}

pub(super) fn explain_module(error: wasmparser::Error, bytes: &[u8]) -> Error {
    explain(error, |features| validate_module(bytes, features))
}

/// Tells invalid code from code that needs a missing feature, by validating it again with more features.
pub(super) fn explain(error: wasmparser::Error, validate: impl Fn(WasmFeatures) -> wasmparser::Result<()>) -> Error {
    if let Err(error) = validate(all_features()) {
        return invalid(&error);
    }
    let mut features = FEATURES;
    let is_cure = |&(feature, _): &(WasmFeatures, &str)| {
        features |= feature;
        let named = error.missing_wasm_feature().map(|missing| missing.intersects(feature));
        named.unwrap_or_else(|| validate(features).err().is_none_or(|later| later.offset() > error.offset()))
    };
    match MISSING.into_iter().find(is_cure) {
        Some((_, name)) => unsupported(name, error.offset()),
        None => invalid(&error),
    }
}

fn all_features() -> WasmFeatures {
    MISSING.iter().fold(FEATURES, |all, (feature, _)| all | *feature)
}

fn unsupported(name: &str, offset: u64) -> Error {
    Unsupported(format!(
        "the module uses {name}, which is not supported (at offset {offset:#x}): build it without that feature"
    ))
    .into()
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
