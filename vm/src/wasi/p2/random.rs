//! `wasi:random`. The insecure numbers are as good as the others.

use super::WasiView;
use super::interface::{Host, Interfaces, trap};
use crate::{Result, bail};

const MOST_BYTES: u64 = 64 << 20;

impl Host<'_> {
    fn random_bytes(&self, count: u64) -> Result<Vec<u8>> {
        if count > MOST_BYTES {
            bail!("{count} random bytes exceed the limit on one call, 64 MiB");
        }
        let mut bytes = vec![0; count as usize];
        self.ctx.sources.fill_randomly(&mut bytes, &self.waiting.deadline).map_err(trap)?;
        Ok(bytes)
    }

    fn random_number(&self) -> Result<u64> {
        Ok(u64::from_le_bytes(self.random_bytes(8)?.as_chunks().0[0]))
    }
}

pub fn add<T: WasiView + 'static>(all: &mut Interfaces<T>) -> Result<()> {
    let mut secure = all.named("random/random")?;
    functions! { secure, host:
        "get-random-bytes"(count: u64) -> Vec<u8> { host.random_bytes(count)? }
        "get-random-u64"() -> u64 { host.random_number()? }
    }
    let mut insecure = all.named("random/insecure")?;
    functions! { insecure, host:
        "get-insecure-random-bytes"(count: u64) -> Vec<u8> { host.random_bytes(count)? }
        "get-insecure-random-u64"() -> u64 { host.random_number()? }
    }
    let mut seed = all.named("random/insecure-seed")?;
    functions! { seed, host:
        "insecure-seed"() -> (u64, u64) { (host.random_number()?, host.random_number()?) }
    }
    Ok(())
}
