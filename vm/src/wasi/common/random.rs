//! `wasi:random`. The insecure numbers are as good as the others.

use super::interface::{Host, Interfaces, Version, trap};
use crate::wasi::WasiView;
use crate::{Error, Result, bail};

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
    // In 0.3 a call may give fewer bytes than it was asked for.
    let bytes: fn(Host, (u64,)) -> _ = match all.version {
        Version::P2 => |host, (count,)| Ok((host.random_bytes(count)?,)),
        Version::P3 => |host, (most,)| Ok((host.random_bytes(most.min(MOST_BYTES))?,)),
    };
    for (interface, prefix) in [("random/random", "get-random"), ("random/insecure", "get-insecure-random")] {
        let mut interface = all.named(interface)?;
        interface.function(&format!("{prefix}-bytes"), bytes)?;
        interface.function(&format!("{prefix}-u64"), |host, ()| Ok((host.random_number()?,)))?;
    }
    let mut seed = all.named("random/insecure-seed")?;
    functions! { seed, host:
        "(get-)insecure-seed"() -> (u64, u64) {
            let seed = host.ctx.seed.map_or_else(|| Ok::<_, Error>((host.random_number()?, host.random_number()?)), Ok)?;
            *host.ctx.seed.insert(seed)
        }
    }
    Ok(())
}
