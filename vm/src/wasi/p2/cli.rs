//! The standard streams.

use super::streams::{InputStream, OutputStream};
use crate::Result;
use crate::wasi::WasiView;
use crate::wasi::common::interface::Interfaces;

pub fn add<T: WasiView + 'static>(all: &mut Interfaces<T>) -> Result<()> {
    let mut input = all.named("cli/stdin")?;
    functions! { input, host: "get-stdin"() -> InputStream { host.input(host.standard_stream(0))? } }
    let mut output = all.named("cli/stdout")?;
    functions! { output, host: "get-stdout"() -> OutputStream { host.output(host.standard_stream(1))? } }
    let mut error = all.named("cli/stderr")?;
    functions! { error, host: "get-stderr"() -> OutputStream { host.output(host.standard_stream(2))? } }
    Ok(())
}
