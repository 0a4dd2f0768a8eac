//! Modules from `wasm-smith`, with every feature that runs but atomics.

use arbitrary::Unstructured;
use fastrand::Rng;
use wasm_smith::{Config, Module};

use crate::case::Features;

/// Unless the engine's fuel ends its loops, it counts for itself.
pub fn module(random: &mut Rng, features: Features) -> Option<Vec<u8>> {
    let Features { objects: gc, vectors: simd, handlers: exceptions, far_memories: far, .. } = features;
    let may_trap = random.u8(..3) == 0;
    let config = Config {
        gc_enabled: gc,
        simd_enabled: simd,
        relaxed_simd_enabled: simd && features.beyond_wasmtime,
        exceptions_enabled: exceptions,
        memory64_enabled: far,
        max_memories: if far { 3 } else { 1 },
        disallow_traps: !may_trap && !gc,
        // Tiers may differ in the payloads of NaNs.
        canonicalize_nans: true,
        export_everything: true,
        // It would share memories, so only our own modules have atomics.
        threads_enabled: false,
        wide_arithmetic_enabled: features.wide_arithmetic,
        custom_page_sizes_enabled: features.byte_pages,
        compact_imports_enabled: false,
        max_imports: 0,
        min_types: 3,
        max_types: 12,
        min_funcs: 3,
        max_funcs: 8,
        min_memories: 1,
        max_tables: 3,
        max_globals: 8,
        max_tags: 3,
        max_data_segments: 2,
        max_element_segments: 3,
        max_elements: 8,
        max_instructions: 400,
        max_memory32_bytes: 2 << 16,
        max_memory64_bytes: 2 << 16,
        memory_max_size_required: true,
        max_table_elements: 100,
        table_max_size_required: true,
        allow_start_export: false,
        ..Config::default()
    };
    let mut entropy = vec![0; random.usize(4000..24_000)];
    random.fill(&mut entropy);
    let mut module = Module::new(config, &mut Unstructured::new(&entropy)).ok()?;
    if !features.fuel {
        module.ensure_termination(2000).ok()?;
    }
    Some(module.to_bytes())
}
