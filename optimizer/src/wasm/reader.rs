//! Reads the instructions of a body that has been validated.

use wasmparser::{BinaryReader, Result};

use super::{Access, BinaryOp, Body, Classify, Instruction, LoadOp, StoreOp, Type};

/// The flags of an access are below this if they give only its alignment.
const PLAIN_FLAGS: u8 = 0x10;

/// Reads a body that is known to be valid.
#[derive(Clone)]
pub struct Reader<'a>(BinaryReader<'a>);

impl<'a> Reader<'a> {
    /// Reads the locals that `body` declares onto the end of `locals`, and stops before its first instruction.
    pub fn new(body: Body<'a>, locals: &mut Vec<Type>) -> Result<Self> {
        let mut reader = BinaryReader::new(body.bytes, body.offset.into());
        for _ in 0..reader.read_var_u32()? {
            let count = reader.read_var_u32()?;
            locals.extend(std::iter::repeat_n(Type::of(reader.read()?), count as usize));
        }
        Ok(Self(reader))
    }

    /// The next instruction and its offset in the module; `None` after the last.
    ///
    /// Four instructions in five have one of a few opcodes. Those are read here, where the caller's own `match` can take them in.
    #[inline(always)]
    pub fn read(&mut self) -> Result<Option<(u32, Instruction<'a>)>> {
        use Instruction::*;
        if self.0.eof() {
            return Ok(None);
        }
        let (offset, mut rest) = (self.0.original_position() as u32, self.0.clone());
        let opcode = rest.read_u8()?;
        let instruction = match opcode {
            0x0b => End,
            0x0d => BrIf(rest.read_var_u32()?),
            0x10 => Call { function: rest.read_var_u32()?, tail: false },
            0x20 => LocalGet(rest.read_var_u32()?),
            0x21 => LocalSet(rest.read_var_u32()?),
            0x22 => LocalTee(rest.read_var_u32()?),
            0x28 | 0x29 | 0x36 | 0x37 if rest.read_u8()? < PLAIN_FLAGS => {
                let access = Access { memory: 0, offset: rest.read_var_u64()? };
                match opcode {
                    0x28 => Load(LoadOp::I32Load, access),
                    0x29 => Load(LoadOp::I64Load, access),
                    0x36 => Store(StoreOp::I32Store, access),
                    _ => Store(StoreOp::I64Store, access),
                }
            }
            0x41 => Constant(Type::I32, rest.read_var_i32()?.cast_unsigned().into()),
            0x6a => Binary(BinaryOp::I32Add),
            // The decoder would refuse the legacy clauses, since it is not told what construct they are in.
            0x07 => Catch(Some(rest.read_var_u32()?)),
            0x18 => Delegate(rest.read_var_u32()?),
            0x19 => Catch(None),
            _ => return Ok(Some((offset, self.0.visit_operator(&mut Classify)?))),
        };
        self.0 = rest;
        Ok(Some((offset, instruction)))
    }
}
