//! `vm cache`, and where the cache is.

use std::path::PathBuf;

use clap::Subcommand;

use crate::failure::Failure;
use crate::terminal;

#[derive(Subcommand)]
pub enum Action {
    /// Print the folder that holds cached code
    Dir,
    /// Remove all cached code
    Clear,
}

/// By the XDG Base Directory Specification, which has a relative path ignored.
pub fn directory() -> Option<PathBuf> {
    let absolute = |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache"))).map(|base| base.join("patchpoint"))
}

pub fn run(action: &Action) -> Result<(), Failure> {
    let directory = directory().ok_or_else(|| Failure::input("there is no cache: set XDG_CACHE_HOME or HOME"))?;
    match action {
        Action::Dir => terminal::print(directory.display()),
        Action::Clear => patchpoint::clear_cache(&directory)
            .map_err(|error| Failure::input(format!("cannot clear {}: {error}", directory.display()))),
    }
}
