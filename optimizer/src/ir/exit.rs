//! What an exit tells the runtime: the tier-0 frames in which the call goes on.

use wasmparser::BinaryReader;

use super::Value;

/// The most values that one exit has. A machine instruction can take them all, and the callee-saves.
pub const MOST_EXIT_VALUES: usize = 240;

/// Calls are inlined this many levels deep, so an exit has at most one frame more.
pub const MOST_INLINED_DEPTH: usize = 3;

/// How tier 0 would go on after a call. The exits of a callee that is inlined there start with these frames and values.
#[derive(Clone, Copy, Debug)]
pub struct Continuation<'a> {
    /// The frames, the outermost first.
    pub frames: &'a [ExitFrame<'a>],
    /// The value for each of their slots.
    pub values: &'a [Value],
}

/// One frame of an [exit](super::Op::Exit). The last of an exit is about to run a branch, and each other is in a call of the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ExitFrame<'a> {
    /// Its function.
    pub function: u32,
    /// The offset of that branch or call.
    pub offset: u32,
    /// The slots that get a value: those of the live locals, and then those of all its operands.
    pub slots: &'a [u32],
}

impl ExitFrame<'_> {
    /// Appends an exit's frames as code holds them, each number in LEB128. [`ExitReader`] reads them.
    pub fn encode(frames: &[Self], bytes: &mut Vec<u8>) {
        write_number(bytes, frames.len() as u64);
        for frame in frames {
            let numbers = [frame.function, frame.offset, frame.slots.len() as u32];
            numbers.iter().chain(frame.slots).for_each(|&number| write_number(bytes, number.into()));
        }
    }
}

/// Appends a number of an exit's description.
pub(crate) fn write_number(bytes: &mut Vec<u8>, number: u64) {
    let (encoded, length) = leb128fmt::encode_u64(number).expect("ten bytes hold any number");
    bytes.extend(&encoded[..length]);
}

/// Reads the numbers of an exit's description, which a back end wrote.
#[derive(Clone)]
pub struct ExitReader<'b>(BinaryReader<'b>);

impl<'b> ExitReader<'b> {
    /// Starts at the first of these bytes.
    pub fn new(bytes: &'b [u8]) -> Self {
        Self(BinaryReader::new(bytes, 0))
    }

    /// The next number.
    #[inline]
    pub fn long_number(&mut self) -> u64 {
        self.0.read_var_u64().expect("the description is whole")
    }

    /// The next number: at first that of the frames, and after the head of a frame each of its slots.
    #[inline]
    pub fn number(&mut self) -> u32 {
        self.long_number() as u32
    }

    /// The head of the next frame: its function, its offset, and how many slots follow.
    #[inline]
    pub fn frame(&mut self) -> [u32; 3] {
        [(); 3].map(|()| self.number())
    }
}
