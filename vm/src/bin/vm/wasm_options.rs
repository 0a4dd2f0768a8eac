//! `-W KEY=VALUE`, spelled as Wasmtime spells it, since build tools already pass it.

use std::time::Duration;

/// Proposals that cannot be switched off, so that asking for one changes nothing.
const ALWAYS_ON: &[&str] = &[
    "bulk-memory",
    "compact-imports",
    "custom-page-sizes",
    "exceptions",
    "extended-const",
    "legacy-exceptions",
    "multi-value",
    "reference-types",
    "relaxed-simd",
    "simd",
    "tail-call",
    "wide-arithmetic",
];

/// Proposals that are on too, and that build tools switch either way by habit. Both are accepted.
const EITHER_WAY: &[&str] = &["all-proposals", "function-references", "gc", "memory64", "multi-memory"];

#[derive(Clone)]
pub enum WasmOption {
    MaxWasmStack(usize),
    MaxMemorySize(u64),
    MaxHeapSize(u64),
    MaxTotalTableElements(u64),
    MaxStoreSize(u64),
    Fuel(u64),
    Timeout(Duration),
    UnknownImportsTrap(bool),
    Proposal,
}

/// What a list of options comes to. Of two with one key, the later counts.
#[derive(Default)]
pub struct Limits {
    pub max_wasm_stack: Option<usize>,
    pub max_memory_size: Option<u64>,
    pub max_heap_size: Option<u64>,
    pub max_total_table_elements: Option<u64>,
    pub max_store_size: Option<u64>,
    pub fuel: Option<u64>,
    pub timeout: Option<Duration>,
    pub unknown_imports_trap: bool,
}

impl Limits {
    pub fn of(options: &[WasmOption]) -> Self {
        let mut limits = Self::default();
        for option in options {
            match *option {
                WasmOption::MaxWasmStack(bytes) => limits.max_wasm_stack = Some(bytes),
                WasmOption::MaxMemorySize(bytes) => limits.max_memory_size = Some(bytes),
                WasmOption::MaxHeapSize(bytes) => limits.max_heap_size = Some(bytes),
                WasmOption::MaxTotalTableElements(count) => limits.max_total_table_elements = Some(count),
                WasmOption::MaxStoreSize(bytes) => limits.max_store_size = Some(bytes),
                WasmOption::Fuel(units) => limits.fuel = Some(units),
                WasmOption::Timeout(time) => limits.timeout = Some(time),
                WasmOption::UnknownImportsTrap(on) => limits.unknown_imports_trap = on,
                WasmOption::Proposal => {}
            }
        }
        limits
    }
}

impl WasmOption {
    pub fn parse(text: &str) -> Result<Self, String> {
        let (key, value) = text.split_once('=').map_or((text, None), |(key, value)| (key, Some(value)));
        let number = || value.and_then(parse_number);
        let count =
            |unit, example: u64| number().ok_or_else(|| format!("expected a number of {unit}, as in {key}={example}"));
        match key {
            "max-wasm-stack" => match number().and_then(|bytes| bytes.try_into().ok()) {
                Some(bytes @ 1..) => Ok(Self::MaxWasmStack(bytes)),
                _ => Err("expected a number of bytes, as in max-wasm-stack=8388608".into()),
            },
            "max-memory-size" => count("bytes", 64 << 20).map(Self::MaxMemorySize),
            "max-heap-size" => count("bytes", 64 << 20).map(Self::MaxHeapSize),
            "max-store-size" => count("bytes", 64 << 20).map(Self::MaxStoreSize),
            "max-total-table-elements" => count("elements", 100_000).map(Self::MaxTotalTableElements),
            "fuel" => count("instructions", 1_000_000).map(Self::Fuel),
            "timeout" => {
                value.and_then(parse_time).map(Self::Timeout).ok_or("expected a time, such as 2, 1.5s or 300ms".into())
            }
            "unknown-imports-trap" => parse_switch(value).map(Self::UnknownImportsTrap),
            _ if ALWAYS_ON.contains(&key) || EITHER_WAY.contains(&key) => match parse_switch(value)? {
                false if ALWAYS_ON.contains(&key) => Err(format!("{key} cannot be switched off")),
                _ => Ok(Self::Proposal),
            },
            _ => Err(format!(
                "the keys are timeout, fuel, max-store-size, max-memory-size, max-heap-size, max-total-table-elements, \
                 max-wasm-stack, unknown-imports-trap, {}",
                ALWAYS_ON.join(", ")
            )),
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

fn parse_number(text: &str) -> Option<u64> {
    let digits = text.replace('_', "");
    digits.strip_prefix("0x").map_or_else(|| digits.parse(), |digits| u64::from_str_radix(digits, 16)).ok()
}

/// A number of seconds, or of the unit that follows it.
pub fn parse_time(text: &str) -> Option<Duration> {
    const UNITS: [(&str, f64); 7] =
        [("", 1.0), ("s", 1.0), ("ms", 1e-3), ("us", 1e-6), ("ns", 1e-9), ("m", 60.0), ("h", 3600.0)];
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let (_, seconds) = UNITS.iter().find(|(name, _)| *name == unit)?;
    Duration::try_from_secs_f64(number.parse::<f64>().ok()? * seconds).ok()
}
