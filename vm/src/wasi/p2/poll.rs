//! `wasi:io/poll`.

use std::sync::Arc;

use crate::component::Resource;
use crate::wasi::WasiView;
use crate::wasi::common::interface::{Host, Interfaces};
use crate::wasi::common::poll::Pollable;
use crate::{Result, bail};

/// A `pollable`. It shares what it was made for, so either may be dropped first.
pub struct Subscription(Arc<dyn Pollable>);

impl Host<'_> {
    pub fn subscribe(&mut self, to: Arc<dyn Pollable>) -> Result<Resource<Subscription>> {
        Ok(self.table.push(Subscription(to))?)
    }
}

pub fn add<T: WasiView + 'static>(all: &mut Interfaces<T>) -> Result<()> {
    let mut poll = all.named("io/poll")?;
    poll.resource::<Subscription>("pollable")?;
    functions! { poll, host:
        "[method]pollable.ready"(this: Resource<Subscription>) -> bool {
            host.waiting.is_ready(&*host.table.get(&this)?.0)?
        }
        async "[method]pollable.block"(this: Resource<Subscription>) {
            let pollable = &*host.table.get(&this)?.0;
            host.waiting.for_one(pollable).await?;
        }
        async "poll"(list: Vec<Resource<Subscription>>) -> Vec<u32> {
            if list.is_empty() {
                bail!("poll was given nothing to wait for");
            }
            let all = list.iter().map(|each| Ok(&*host.table.get(each)?.0)).collect::<Result<Vec<_>>>()?;
            host.waiting.for_any(&all).await?
        }
    }
    Ok(())
}
