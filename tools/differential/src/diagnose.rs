//! Makes a module that differs small, and finds the passes that it takes to show the difference.

use std::time::{Duration, Instant};

use patchpoint::text::assemble;
use patchpoint::{Engine, Module};

use crate::case::Case;
use crate::compare::{Coverage, Rival, is_cut_short, rivals};
use crate::isolate::{allow_seconds, isolate};
use crate::setting::Setting;
use crate::shrink::shrink;
use crate::tiers;
use crate::wasmtime::Wasmtime;

const TIME_TO_SHRINK: Duration = Duration::from_secs(60);

/// Prints what differs, and writes `SEED.wat`.
pub fn diagnose(seed: u64, case: &Case, wasmtime: Option<&Wasmtime>) {
    let differs = |rival: &Rival| difference(case, &case.module, rival).is_some();
    let text = match rivals(case, wasmtime).find(differs) {
        None => {
            let rivals: Vec<_> = rivals(case, wasmtime).map(|rival| rival.to_string()).collect();
            println!("seed {seed} differs only at times, with {}", rivals.join(" or "));
            case.text()
        }
        Some(rival) => {
            let (engine, deadline) = (Engine::default(), Instant::now() + TIME_TO_SHRINK);
            let still_differs = |text: &str| {
                let module = assemble(text.as_bytes()).ok().filter(|module| Module::validate(&engine, module).is_ok());
                module.is_some_and(|module| ends(case, &module) && difference(case, &module, &rival).is_some())
            };
            let text = shrink(&case.text(), deadline, still_differs);
            let module = assemble(text.as_bytes()).expect("only valid modules are kept");
            let difference = difference(case, &module, &rival).unwrap_or("it differs only at times".into());
            println!("seed {seed} with {rival}: {difference}");
            if let Rival::Setting(setting) = rival {
                println!("  {}", blame(case, &module, setting));
            }
            text
        }
    };
    match std::fs::write(format!("{seed}.wat"), &text) {
        Ok(()) => println!("  {seed}.wat has {} bytes, from {}", text.len(), case.text().len()),
        Err(error) => eprintln!("cannot write {seed}.wat: {error}"),
    }
}

/// A crash is a difference too.
fn difference(case: &Case, module: &[u8], rival: &Rival) -> Option<String> {
    let found = isolate(|| {
        allow_seconds(3);
        let reference = tiers::run(module, &case.reference).expect("the module is valid");
        rival.difference(module, &reference, &mut Coverage::default()).unwrap_or_default().into()
    });
    Some(found.map_or_else(|death| death, |text| String::from_utf8_lossy(&text).into())).filter(|it| !it.is_empty())
}

/// Shrinking may take out what ends a loop.
fn ends(case: &Case, module: &[u8]) -> bool {
    let is_endless = || tiers::run(module, &Setting::reference(Some(300_000))).is_ok_and(|run| is_cut_short(&run));
    case.features.fuel || isolate(|| vec![is_endless().into()]) != Ok(vec![1])
}

/// Switches off one pass after another, for as long as the difference stays. The guilty one is among those left.
fn blame(case: &Case, module: &[u8], mut setting: Setting) -> String {
    let mut needed = Vec::new();
    for pass in patchpoint::passes().map(|pass| pass.name()) {
        match difference(case, module, &Rival::Setting(setting.without(pass))) {
            Some(_) => setting = setting.without(pass),
            None => needed.push(pass),
        }
    }
    match needed.is_empty() {
        true => "it needs no pass, so the decoder, a back end or the runtime is guilty".into(),
        false => format!("it needs only these passes: {}", needed.join(", ")),
    }
}
