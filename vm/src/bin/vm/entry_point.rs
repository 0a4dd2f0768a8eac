//! Which export a run calls, and with what.

use std::ffi::OsString;

use patchpoint::{ExternType, FuncType, Module, Val};

use crate::failure::Failure;
use crate::input_file::InputFile;
use crate::invoke;

/// The export that sets a reactor up, and is called before any other.
pub const INITIALIZE: &str = "_initialize";

/// The exports that run a command, of which the first that is there is called.
const COMMANDS: [&str; 2] = ["_start", ""];

pub struct EntryPoint<'a> {
    pub name: &'a str,
    pub arguments: Vec<Val>,
}

impl<'a> EntryPoint<'a> {
    /// The export that `--invoke` names, with `words` as its arguments, or else that of a command if there is one.
    pub fn of(
        file: &InputFile,
        module: &Module,
        invoked: Option<&'a str>,
        words: &[OsString],
    ) -> Result<Option<Self>, Failure> {
        let Some(name) = invoked else {
            let name = COMMANDS.into_iter().find(|name| signature(module, name).is_some());
            return Ok(name.map(|name| Self { name, arguments: Vec::new() }));
        };
        let signature = signature(module, name).ok_or_else(|| {
            Failure::input(format!("{file}: no function is exported as `{name}`; it exports {}", list(module)))
        })?;
        Ok(Some(Self { name, arguments: invoke::parse_arguments(name, &signature, words)? }))
    }
}

/// For a module that has no entry point: fails unless setting it up is all that can have been meant.
pub fn check_absence(file: &InputFile, module: &Module, words: &[OsString]) -> Result<(), Failure> {
    let is_misplaced = words.iter().any(|word| word == "--invoke" || word.as_encoded_bytes().starts_with(b"--invoke="));
    let advice =
        if is_misplaced { "put --invoke and all other options before the file" } else { "name one with --invoke" };
    if !module.has_start_function() && signature(module, INITIALIZE).is_none() {
        let advice = if functions(module).next().is_some() { format!("; {advice}") } else { String::new() };
        let problem = "there is nothing to run: it has no `_start`, `_initialize` or start function";
        Err(Failure::input(format!("{file}: {problem}. Of functions, it exports {}{advice}", list(module))))
    } else if is_misplaced {
        Err(Failure::usage(format!("{file} has no `_start` to give the arguments to: {advice}")))
    } else {
        Ok(())
    }
}

fn functions(module: &Module) -> impl Iterator<Item = (&str, FuncType)> {
    module.exports().filter_map(|export| match export.ty() {
        ExternType::Func(signature) => Some((export.name(), signature)),
        _ => None,
    })
}

fn signature(module: &Module, name: &str) -> Option<FuncType> {
    match module.exports().find(|export| export.name() == name)?.ty() {
        ExternType::Func(signature) => Some(signature),
        _ => None,
    }
}

/// The names of the exported functions, for a message.
fn list(module: &Module) -> String {
    listed(functions(module).map(|(name, _)| name.into()).collect())
}

pub fn listed(names: Vec<String>) -> String {
    const NAMES_SHOWN: usize = 10;
    match names.len() {
        0 => "none".into(),
        1..=NAMES_SHOWN => names.join(", "),
        count => format!("{} and {} more", names[..NAMES_SHOWN].join(", "), count - NAMES_SHOWN),
    }
}
