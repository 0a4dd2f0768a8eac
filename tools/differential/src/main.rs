//! Runs generated modules in tier 0 and in other settings, and compares their results, traps, memories and globals.
//!
//! ```text
//! differential FIRST..END
//! ```
//!
//! Each seed gives one module and its settings, so any range can be run again or resumed. A module that differs is made
//! smaller and written to `SEED.wasm`, and the passes are named without which it agrees.

mod generate;
mod observe;
mod setting;

use std::process::ExitCode;

use crate::generate::Random;
use crate::observe::observe;
use crate::setting::Setting;

fn main() -> ExitCode {
    let range = std::env::args().nth(1).and_then(|text| {
        let (first, end) = text.split_once("..")?;
        Some(first.parse::<u64>().ok()?..end.parse().ok()?)
    });
    let Some(range) = range else {
        eprintln!("usage: differential FIRST..END");
        return ExitCode::from(2);
    };
    let (mut compared, mut in_mid_loop, mut different) = (0, 0, 0);
    for seed in range {
        let mut random = Random(seed);
        let entropy = random.bytes();
        let Some(module) = generate::module(seed, &entropy) else { continue };
        let Some(reference) = observe(&module, &Setting::reference(seed)) else { continue };
        let mut entered = false;
        for setting in Setting::others(seed, &mut random) {
            let Some(seen) = observe(&module, &setting) else { continue };
            entered |= seen.moved_up_in_mid_loop;
            if seen.events != reference.events {
                report(seed, entropy, &setting);
                different += 1;
                break;
            }
        }
        (compared, in_mid_loop) = (compared + 1, in_mid_loop + u64::from(entered));
    }
    println!("{compared} modules compared, {in_mid_loop} moved up in mid-loop, {different} differed");
    if different == 0 && compared > 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// The first event in which a setting differs from tier 0, as each has it.
fn difference(seed: u64, module: &[u8], setting: &Setting) -> Option<[String; 2]> {
    let (expected, seen) = (observe(module, &Setting::reference(seed))?, observe(module, setting)?);
    expected.events.into_iter().zip(seen.events).find(|(expected, seen)| expected != seen).map(Into::into)
}

fn report(seed: u64, mut entropy: Vec<u8>, setting: &Setting) {
    let failing = |entropy: &[u8]| generate::module(seed, entropy).filter(|it| difference(seed, it, setting).is_some());
    let Some(mut module) = failing(&entropy) else { return println!("seed {seed} differed only once, with {setting}") };
    // Less entropy gives a smaller module.
    let mut length = entropy.len() / 2;
    while length >= 8 {
        for start in (0..entropy.len().saturating_sub(length)).rev().step_by(length) {
            let shorter = [&entropy[..start], &entropy[(start + length).min(entropy.len())..]].concat();
            if let Some(smaller) = failing(&shorter).filter(|smaller| smaller.len() <= module.len()) {
                (entropy, module) = (shorter, smaller);
            }
        }
        length /= 2;
    }
    let passes = patchpoint::passes().map(|pass| pass.name());
    let guilty: Vec<_> = passes.filter(|&pass| difference(seed, &module, &setting.without(pass)).is_none()).collect();
    let [expected, seen] = difference(seed, &module, setting).unwrap_or_default();
    println!(
        "seed {seed} with {setting}\n  tier 0: {expected}\n  here:   {seen}\n  it agrees without any of: {guilty:?}"
    );
    if let Err(error) = std::fs::write(format!("{seed}.wasm"), module) {
        eprintln!("cannot write {seed}.wasm: {error}");
    }
}
