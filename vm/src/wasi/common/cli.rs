//! `wasi:cli`: arguments, variables, terminals and exiting.

use std::ffi::OsStr;
use std::sync::Arc;

use super::file_streams::{FileStream, Position};
use super::interface::{Host, Interfaces};
use crate::component::Resource;
use crate::wasi::host::Direction;
use crate::wasi::{I32Exit, WasiView};
use crate::{Error, Result, format_err};

/// The two have no functions.
#[derive(Default)]
struct TerminalInput;
#[derive(Default)]
struct TerminalOutput;

impl Host<'_> {
    pub fn standard_stream(&self, number: usize) -> Arc<FileStream> {
        FileStream::new(
            &self.ctx.streams[number],
            if number == 0 { Direction::Read } else { Direction::Write },
            Position::Shared,
        )
    }

    fn terminal<T: Default + Send + 'static>(&mut self, number: usize) -> Result<Option<Resource<T>>> {
        Ok(self.ctx.streams[number].is_terminal().then(|| self.table.push(T::default())).transpose()?)
    }
}

/// `about` names it in a message, which must not show a variable's value.
pub fn text(value: &OsStr, about: &OsStr) -> Result<String> {
    value
        .to_str()
        .map(String::from)
        .ok_or_else(|| format_err!("a component cannot be given {about:?}, since that is not UTF-8"))
}

fn exit(status: u8) -> Result<()> {
    Err(Error::new(I32Exit(status.into())))
}

pub fn add<T: WasiView + 'static>(all: &mut Interfaces<T>) -> Result<()> {
    let mut environment = all.named("cli/environment")?;
    functions! { environment, host:
        "get-environment"() -> Vec<(String, String)> {
            host.ctx.environment.iter().map(|(name, value)| Ok((text(name, name)?, text(value, name)?))).collect::<Result<_>>()?
        }
        "get-arguments"() -> Vec<String> { host.ctx.arguments.iter().map(|word| text(word, word)).collect::<Result<_>>()? }
        "(get-)initial-cwd"() -> Option<String> { host.ctx.initial_directory.clone() }
    }
    let mut ending = all.named("cli/exit")?;
    functions! { ending, host:
        "exit"(status: Result<(), ()>) { exit(status.is_err().into())? }
        "exit-with-code"(status: u8) { exit(status)? }
    }

    all.named("cli/terminal-input")?.resource::<TerminalInput>("terminal-input")?;
    all.named("cli/terminal-output")?.resource::<TerminalOutput>("terminal-output")?;
    let mut input = all.named("cli/terminal-stdin")?;
    functions! { input, host: "get-terminal-stdin"() -> Option<Resource<TerminalInput>> { host.terminal(0)? } }
    let mut output = all.named("cli/terminal-stdout")?;
    functions! { output, host: "get-terminal-stdout"() -> Option<Resource<TerminalOutput>> { host.terminal(1)? } }
    let mut error = all.named("cli/terminal-stderr")?;
    functions! { error, host: "get-terminal-stderr"() -> Option<Resource<TerminalOutput>> { host.terminal(2)? } }
    Ok(())
}
