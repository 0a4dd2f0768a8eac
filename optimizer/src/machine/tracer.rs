//! Gathers a [`Trace`] while instructions are added, before they have their addresses.

use super::Trace;
use crate::ir::Position;
use crate::job::Tracing;

/// A `Mark` is an assembler's name for a place in the code.
pub struct Tracer<Mark> {
    /// Whether the code has counters.
    pub counts: bool,
    origins: Vec<(Mark, Position)>,
    stretches: Vec<u32>,
    /// As [`Trace::addresses`].
    pub addresses: Vec<(Mark, u32)>,
}

impl<Mark: Copy> Tracer<Mark> {
    pub fn new(tracing: Tracing) -> Option<Box<Self>> {
        let (origins, stretches, addresses) = Default::default();
        let tracer = || Box::new(Self { counts: tracing == Tracing::Counts, origins, stretches, addresses });
        (tracing != Tracing::Off).then(tracer)
    }

    /// Comes before each instruction.
    pub fn note_origin(&mut self, mark: Mark, position: Position) {
        let earlier = self.origins.last().filter(|_| position == Position::default());
        self.origins.push((mark, earlier.map_or(position, |&(_, earlier)| earlier)));
    }

    /// Gives the number of the word that counts the stretch.
    pub fn start_stretch(&mut self) -> u32 {
        self.stretches.push(self.origins.len() as u32);
        self.stretches.len() as u32
    }

    pub fn finish(&self, address: impl Fn(Mark) -> u32) -> Box<Trace> {
        Box::new(Trace {
            origins: self.origins.iter().map(|&(mark, position)| (address(mark), position)).collect(),
            stretches: self.stretches.clone(),
            addresses: self.addresses.iter().map(|&(mark, word)| (address(mark), word)).collect(),
        })
    }
}
