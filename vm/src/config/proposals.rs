//! Switches for WebAssembly's proposals. A module that uses one which is off does not load.

use wasmparser::WasmFeatures;

use super::Config;

/// The features that every tier has.
pub(crate) const FEATURES: WasmFeatures = WasmFeatures::WASM3
    .union(WasmFeatures::LEGACY_EXCEPTIONS)
    .union(WasmFeatures::WIDE_ARITHMETIC)
    .union(WasmFeatures::CUSTOM_PAGE_SIZES)
    .union(WasmFeatures::COMPACT_IMPORTS);

impl Config {
    /// Whether components load, as they do by default.
    pub fn wasm_component_model(&mut self, enable: bool) -> &mut Self {
        self.component_model = enable;
        self
    }

    /// Whether they may have async functions, streams and futures, as they may by default.
    pub fn wasm_component_model_async(&mut self, enable: bool) -> &mut Self {
        self.component_model_async = enable;
        self
    }

    /// Whether a [`SharedMemory`](crate::SharedMemory) may be made, by the host or by an instance. By default none may, since code
    /// can wait on one for ever without using fuel.
    pub fn shared_memory(&mut self, enable: bool) -> &mut Self {
        self.shared_memory = enable;
        self
    }

    /// Whether modules may have any references but those to functions, as they may by default.
    pub fn gc_support(&mut self, enable: bool) -> &mut Self {
        self.features.set(WasmFeatures::GC_TYPES, enable);
        self
    }
}

macro_rules! switches {
    ($($method:ident, $name:literal: $own:ident $(| $dependent:ident)*;)*) => {
        impl Config {
            $(
                #[doc = concat!("Whether modules may use `", $name, "`, as they may by default. Those that build on it go off with it.")]
                pub fn $method(&mut self, enable: bool) -> &mut Self {
                    self.features.set(WasmFeatures::$own, enable);
                    $(self.features.set(WasmFeatures::$dependent, enable && self.features.contains(WasmFeatures::$dependent));)*
                    self
                }
            )*

            /// Each proposal's name, as `-W` takes it, and its switch.
            pub const PROPOSALS: &[(&str, fn(&mut Self, bool) -> &mut Self)] = &[$(($name, Self::$method)),*];
        }
    };
}

switches! {
    wasm_bulk_memory, "bulk-memory": BULK_MEMORY;
    wasm_multi_value, "multi-value": MULTI_VALUE;
    wasm_multi_memory, "multi-memory": MULTI_MEMORY;
    wasm_memory64, "memory64": MEMORY64;
    wasm_reference_types, "reference-types": REFERENCE_TYPES | FUNCTION_REFERENCES | GC;
    wasm_function_references, "function-references": FUNCTION_REFERENCES | GC;
    wasm_gc, "gc": GC;
    wasm_simd, "simd": SIMD | RELAXED_SIMD;
    wasm_relaxed_simd, "relaxed-simd": RELAXED_SIMD;
    wasm_tail_call, "tail-call": TAIL_CALL;
    wasm_threads, "threads": THREADS;
    wasm_extended_const, "extended-const": EXTENDED_CONST;
    wasm_exceptions, "exceptions": EXCEPTIONS | LEGACY_EXCEPTIONS;
    wasm_legacy_exceptions, "legacy-exceptions": LEGACY_EXCEPTIONS;
    wasm_wide_arithmetic, "wide-arithmetic": WIDE_ARITHMETIC;
    wasm_custom_page_sizes, "custom-page-sizes": CUSTOM_PAGE_SIZES;
    wasm_compact_imports, "compact-imports": COMPACT_IMPORTS;
}
