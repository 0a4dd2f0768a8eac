//! Which function `--function` means.

use patchpoint::{Module, inspect};

use crate::code::Code;
use crate::failure::Failure;

/// Those of some modules that have such a function. If none has, the largest gives the advice.
pub fn modules_with(code: &Code, mut positions: Vec<usize>, name: &str) -> Result<Vec<usize>, Failure> {
    let largest = positions
        .iter()
        .map(|&position| &code.modules()[position])
        .max_by_key(|module| inspect::functions(module).count());
    positions.retain(|&position| find(&code.modules()[position], name).is_ok());
    largest.filter(|_| positions.is_empty()).map(|module| find(module, name)).transpose()?;
    Ok(positions)
}

/// The functions that `name` means, of which there is at least one.
pub fn find(module: &Module, name: &str) -> Result<Vec<u32>, Failure> {
    const SUGGESTED: usize = 5;
    let named = |wanted: &str| {
        let is_meant = |&(index, own): &(u32, Option<&str>)| {
            own.is_some_and(|own| own == wanted || inspect::label(module, index) == wanted)
        };
        inspect::functions(module).filter(is_meant).map(|(index, _)| index).collect::<Vec<_>>()
    };
    let number = name.trim_start_matches("function ").trim_start_matches('#').parse::<u32>().ok();
    let numbered = inspect::functions(module).map(|(index, _)| index).filter(|&index| Some(index) == number).collect();
    if let Some(found) =
        [name, name.trim_start_matches('$')].into_iter().map(named).chain([numbered]).find(|found| !found.is_empty())
    {
        return Ok(found);
    }

    let wanted = name.to_lowercase();
    let likeness = |own: &str| strsim::jaro_winkler(&wanted, own) + if own.contains(&wanted) { 1.0 } else { 0.0 };
    let names = inspect::functions(module).filter_map(|(_, own)| own);
    let mut close: Vec<_> =
        names.map(|own| (likeness(&own.to_lowercase()), own)).filter(|&(score, _)| score > 0.8).collect();
    close.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)));
    close.dedup();
    let close: Vec<_> = close.iter().take(SUGGESTED).map(|(_, own)| format!("`{own}`")).collect();
    let mut indices = inspect::functions(module).map(|(index, _)| index);
    let advice = match (indices.next(), indices.last()) {
        _ if !close.is_empty() => format!("did you mean {}?", close.join(", ")),
        (Some(first), last) => format!("give a name, or an index from {first} to {}", last.unwrap_or(first)),
        (None, _) => "it defines none".into(),
    };
    Err(Failure::usage(format!("the module has no function `{name}`; {advice}")))
}

/// C's static functions may share a name. The one that got furthest in the run is the likeliest to be meant.
pub fn likeliest(module: &Module, candidates: &[u32]) -> u32 {
    let ran = module.stats().into_iter().filter(|function| candidates.contains(&function.index));
    ran.max_by_key(|function| function.tier).map_or(candidates[0], |function| function.index)
}
