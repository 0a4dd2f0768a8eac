//! `vm passes`.

use crate::failure::Failure;
use crate::terminal;

pub fn run() -> Result<(), Failure> {
    let width = patchpoint::passes().map(|pass| pass.name().len()).max().unwrap_or(0);
    patchpoint::passes()
        .try_for_each(|pass| terminal::print(format!("{:width$}  -O{}  {}", pass.name(), pass.level(), pass.summary())))
}
