//! Modules from `wasm-smith`, with every feature that runs.

use arbitrary::Unstructured;
use wasm_smith::{Config, Module};

/// SplitMix64.
pub struct Random(pub u64);

impl Random {
    pub fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    pub fn below(&mut self, bound: u64) -> u64 {
        self.next() % bound
    }

    pub fn bytes(&mut self) -> Vec<u8> {
        (0..500 + self.below(2500)).flat_map(|_| self.next().to_le_bytes()).collect()
    }
}

/// Whether fuel ends this seed's loops. The others count for themselves, and so run the code that has no fuel checks.
pub fn uses_fuel(seed: u64) -> bool {
    seed.is_multiple_of(4)
}

/// The seed chooses the features, since a module with all of them has little of each.
pub fn module(seed: u64, entropy: &[u8]) -> Option<Vec<u8>> {
    let mut random = Random(!seed);
    let [gc, simd, exceptions, far, may_trap] = [2, 3, 2, 4, 3].map(|one_in| random.below(one_in) == 0);
    let config = Config {
        gc_enabled: gc,
        simd_enabled: simd,
        relaxed_simd_enabled: simd,
        exceptions_enabled: exceptions,
        memory64_enabled: far,
        max_memories: if far { 3 } else { 1 },
        disallow_traps: !may_trap && !gc,
        // Tiers may differ in the payloads of NaNs.
        canonicalize_nans: true,
        export_everything: true,
        threads_enabled: false,
        wide_arithmetic_enabled: false,
        custom_page_sizes_enabled: false,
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
        max_memory32_bytes: 4 << 16,
        max_memory64_bytes: 4 << 16,
        memory_max_size_required: true,
        max_table_elements: 100,
        table_max_size_required: true,
        allow_start_export: false,
        ..Config::default()
    };
    let mut module = Module::new(config, &mut Unstructured::new(entropy)).ok()?;
    if !uses_fuel(seed) {
        module.ensure_termination(2000).ok()?;
    }
    Some(module.to_bytes())
}
