//! The host's floating-point mode does not reach Wasm code, and is the host's again afterwards.

use patchpoint::{Config, Engine, Func, Module, Store, Tier};
use patchpoint_tests::Mode;

use self::processor::{MODES, STANDARD, mode, set_mode};
use crate::instantiate;

#[cfg(target_arch = "x86_64")]
mod processor {
    use std::arch::asm;

    const FLAGS: u32 = 0x3f;
    pub const STANDARD: u32 = 0x1f80;

    /// Subnormals as zeros, each other way of rounding, and a signal for division by zero and for an invalid operation.
    pub const MODES: [u32; 5] =
        [STANDARD | 0x8040, STANDARD | 0x2000, STANDARD | 0x4000, STANDARD | 0x6000, STANDARD & !0x280];

    pub fn mode() -> u32 {
        let mut bits = 0;
        // SAFETY: it writes only `bits`.
        unsafe { asm!("stmxcsr [{}]", in(reg) &mut bits) };
        bits & !FLAGS
    }

    pub fn set_mode(bits: u32) {
        // SAFETY: the tests do no arithmetic of their own meanwhile.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &bits) };
    }
}

#[cfg(target_arch = "aarch64")]
mod processor {
    use std::arch::asm;

    pub const STANDARD: u32 = 0;

    /// Subnormals as zeros, each other way of rounding, and the default NaN.
    pub const MODES: [u32; 5] = [1 << 24, 1 << 22, 2 << 22, 3 << 22, 1 << 25];

    pub fn mode() -> u32 {
        let bits: u64;
        // SAFETY: it only reads a register.
        unsafe { asm!("mrs {}, fpcr", out(reg) bits) };
        bits as u32
    }

    pub fn set_mode(bits: u32) {
        // SAFETY: the tests do no arithmetic of their own meanwhile.
        unsafe { asm!("msr fpcr, {}", in(reg) u64::from(bits)) };
    }
}

/// Each result would be another in one of the modes. `$one` is a constant, or a global that the optimizer cannot fold.
fn program(one: &str) -> String {
    format!(
        r#"(module (import "" "" (func $host)) (global $one (mut f64) (f64.const 1))
          (func (export "run") (result i64 i64 i64 i64 i64)
            (call $host)
            (i64.reinterpret_f64 (f64.mul (f64.const 0x1p-1022) (f64.div {one} (f64.const 2))))
            (i64.reinterpret_f64 (f64.div {one} (f64.const 10)))
            (i64.reinterpret_f64 (f64.div {one} (f64.const 3)))
            (i64.reinterpret_f64 (f64.div {one} (f64.const 0)))
            (i64.reinterpret_f64 (f64.const 0.3))))"#
    )
}

type Results = (u64, u64, u64, u64, u64);
const RIGHT: Results = (1 << 51, 0.1f64.to_bits(), (1.0f64 / 3.0).to_bits(), f64::INFINITY.to_bits(), 0.3f64.to_bits());

#[test]
fn neither_the_callers_mode_nor_a_host_functions_reaches_wasm() {
    let pairs = MODES.into_iter().flat_map(|odd| [(odd, odd), (STANDARD, odd)]);
    for (callers, set_by_host) in pairs {
        for (tiers, one) in
            Mode::tiers().iter().flat_map(|mode| ["(f64.const 1)", "(global.get $one)"].map(|it| (mode, it)))
        {
            let mut store = Store::new(&tiers.engine(), ());
            let host = Func::wrap(&mut store, move || {
                assert_eq!(mode(), callers);
                set_mode(set_by_host);
            });
            set_mode(callers);
            let run =
                instantiate(&mut store, &program(one), &[host.into()]).get_typed_func::<(), Results>(&store, "run");
            let results = [(); 10].map(|()| run.as_ref().unwrap().call(&mut store, ()).unwrap());
            let afterwards = mode();
            set_mode(STANDARD);
            assert_eq!((results, afterwards), ([RIGHT; 10], callers), "{tiers}, {callers:#x}, {set_by_host:#x}");
        }
    }
}

/// A thread starts in the mode of the one that made it.
#[test]
fn the_compilers_thread_folds_in_the_standard_mode() {
    let engine = Engine::new(Config::new().max_tier(Tier::Bytecode)).unwrap();
    let (module, mut store) = (Module::new(&engine, program("(f64.const 1)")).unwrap(), Store::new(&engine, ()));
    let host = Func::wrap(&mut store, || {});
    let instance = patchpoint::Instance::new(&mut store, &module, &[host.into()]).unwrap();
    let run = instance.get_typed_func::<(), Results>(&store, "run").unwrap();
    set_mode(MODES[0] | MODES[3]);
    let mut results = Vec::new();
    while module.stats().first().is_none_or(|function| function.tier == Tier::Stack) {
        results.push(run.call(&mut store, ()).unwrap());
        std::thread::yield_now();
    }
    set_mode(STANDARD);
    assert!(results.iter().all(|results| *results == RIGHT));
}
