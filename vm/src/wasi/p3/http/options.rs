//! The limits that a component sets on its requests.

use crate::Result;
use crate::component::{ComponentType, Lift, Lower, Resource};
use crate::wasi::common::http::client::RequestOptions;
use crate::wasi::common::interface::{Code, Failure, Host, Interfaces};
use crate::wasi::{WasiView, host};

#[derive(Default)]
pub struct Options {
    pub limits: RequestOptions,
    /// Those that a request has are.
    pub is_frozen: bool,
}

#[derive(ComponentType, Lift, Lower)]
#[component(variant)]
enum OptionsError {
    NotSupported,
    Immutable,
    Other(Option<String>),
}

impl Code for OptionsError {
    fn of(_: host::Error) -> Self {
        Self::Other(None)
    }
}

type Handle = Resource<Options>;

fn change<'h>(host: &'h mut Host, handle: &Handle) -> Result<&'h mut RequestOptions, Failure<OptionsError>> {
    let options = host.table.get_mut(handle)?;
    if options.is_frozen { Err(OptionsError::Immutable.into()) } else { Ok(&mut options.limits) }
}

pub fn add<T: WasiView + 'static>(all: &mut Interfaces<T>) -> Result<()> {
    let mut types = all.named("http/types")?;
    types.resource::<Options>("request-options")?;
    functions! { types, host:
        "[constructor]request-options"() -> Handle { host.table.push(Options::default())? }
        "[method]request-options.clone"(this: Handle) -> Handle { host.table.push(Options { limits: host.table.get(&this)?.limits, is_frozen: false })? }
        "[method]request-options.get-connect-timeout"(this: Handle) -> Option<u64> { host.table.get(&this)?.limits.connect }
        "[method]request-options.get-first-byte-timeout"(this: Handle) -> Option<u64> { host.table.get(&this)?.limits.first_byte }
        "[method]request-options.get-between-bytes-timeout"(this: Handle) -> Option<u64> { host.table.get(&this)?.limits.between_bytes }
        "[method]request-options.set-connect-timeout"(this: Handle, time: Option<u64>) -> (), OptionsError { change(&mut host, &this)?.connect = time }
        "[method]request-options.set-first-byte-timeout"(this: Handle, time: Option<u64>) -> (), OptionsError { change(&mut host, &this)?.first_byte = time }
        "[method]request-options.set-between-bytes-timeout"(this: Handle, time: Option<u64>) -> (), OptionsError {
            change(&mut host, &this)?.between_bytes = time
        }
    }
    Ok(())
}
