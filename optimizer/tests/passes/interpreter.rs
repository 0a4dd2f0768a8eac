//! Runs IR in any form, as the plainest reading of its meaning.

use patchpoint_optimizer::ir::{Block, Callee, Function, Inst, Op, Position, Value};
use patchpoint_optimizer::wasm::TrapCode;

/// All that a run can change.
#[derive(Clone, Debug, PartialEq)]
pub struct Machine {
    memory: Vec<u8>,
    globals: [u64; 3],
    /// The payload of the one exception that exists at a time.
    payload: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Stop {
    /// With the offset at which each frame stood, innermost first.
    Trap(TrapCode, Vec<u32>),
    Exception,
}

impl Machine {
    pub fn new() -> Self {
        Self { memory: (0..64u8).map(|index| index.wrapping_mul(157)).collect(), globals: [0; 3], payload: 0 }
    }

    /// Runs `function`, whose callees are in `module`, with these values in its tier-0 slots.
    pub fn run(&mut self, module: &[Function], function: &Function, slots: &[u64]) -> Result<Vec<u64>, Stop> {
        let initial = function.values.ids().map(|value| function.values.bits(value).unwrap_or(0xdead_dead));
        let mut words: patchpoint_optimizer::ir::IdVec<Value, u64> = initial.collect();
        // The versions of a fixed variable really share a place.
        let place = |value: Value| function.values[value].variable.unwrap_or(value);
        let (mut block, mut results) = (Block::ENTRY, Vec::new());
        loop {
            let (data, mut taken) = (&function.blocks[block], 0);
            for inst in &data.insts {
                let args: Vec<u64> = inst.args.iter().map(|&arg| words[place(arg)]).collect();
                let result = match inst.op {
                    Op::Param(slot) => slots[slot as usize],
                    Op::Result(index) => results[index as usize],
                    Op::Return => return Ok(args),
                    Op::Call(callee) | Op::Invoke(callee) => {
                        match self.call(module, callee, &args) {
                            Ok(returned) => results = returned,
                            Err(Stop::Exception) if inst.op.is_terminator() => taken = 1,
                            Err(stop) => return Err(unwind(stop, function, inst.position)),
                        }
                        results.first().copied().unwrap_or(0)
                    }
                    Op::Branch { .. } | Op::Switch(_) => {
                        if let Op::Switch(table) = inst.op {
                            let is_within = (args[0] as usize) < function.switches[table as usize].len();
                            assert!(
                                is_within || !function.bounded_switches.contains(&table),
                                "the switch needs its clamp"
                            );
                        }
                        taken = function.successor_for(inst.op, args[0]).unwrap();
                        continue;
                    }
                    _ => self
                        .step(inst, &args)
                        .map_err(|code| unwind(Stop::Trap(code, vec![]), function, inst.position))?,
                };
                inst.dest.into_iter().for_each(|dest| words[place(dest)] = result);
            }
            let edge = data.succs[taken];
            let phis = || function.blocks[edge.block].live_phis();
            let passed: Vec<u64> = phis().map(|phi| words[place(phi.args[edge.index as usize])]).collect();
            phis().zip(passed).for_each(|(phi, bits)| words[place(phi.dest)] = bits);
            block = edge.block;
        }
    }

    fn call(&mut self, module: &[Function], callee: Callee, args: &[u64]) -> Result<Vec<u64>, Stop> {
        match callee {
            Callee::Function(index) => self.run(module, &module[index as usize], args),
            Callee::Throw => Err(Stop::Exception),
            Callee::Indirect { .. } | Callee::Reference { .. } => {
                unimplemented!("the generator makes no indirect call")
            }
        }
    }

    fn step(&mut self, inst: &Inst, args: &[u64]) -> Result<u64, TrapCode> {
        match inst.op {
            Op::Copy => return Ok(args[0]),
            Op::Unary(op) => return op.evaluate(args[0]),
            Op::Binary(op) => return op.evaluate(args[0], args[1]),
            Op::Select => return Ok(args[usize::from(args[2] == 0)]),
            Op::Load(op, offset) => {
                let bits =
                    self.bytes(args[0], offset, op.width())?.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
                let unused = if op.is_signed() { 64 - 8 * op.width() } else { 0 };
                let extended = ((bits << unused) as i64 >> unused) as u64;
                return Ok(if op.ty().is_wide() { extended } else { extended & 0xffff_ffff });
            }
            Op::Store(op, offset) => {
                self.bytes(args[0], offset, op.width())?.copy_from_slice(&args[1].to_le_bytes()[..op.width() as usize]);
            }
            Op::GlobalGet(index) => return Ok(self.globals[index as usize]),
            Op::GlobalSet(index) => self.globals[index as usize] = args[0],
            Op::Write(_) => self.payload = args[1],
            Op::Read(_) => return Ok(self.payload),
            Op::Trap(code) => return Err(code),
            _ => {}
        }
        Ok(1)
    }

    fn bytes(&mut self, address: u64, offset: u32, width: u32) -> Result<&mut [u8], TrapCode> {
        let start = address as usize + offset as usize;
        self.memory.get_mut(start..start + width as usize).ok_or(TrapCode::MemoryOutOfBounds)
    }
}

/// Adds to a trap the frames that `position` stands for.
fn unwind(mut stop: Stop, function: &Function, position: Position) -> Stop {
    if let Stop::Trap(_, frames) = &mut stop {
        let caller = |inner: &Position| Some(function.inlined[(inner.inlined as usize).checked_sub(1)?].call);
        frames.extend(std::iter::successors(Some(position), caller).map(|position| position.offset));
    }
    stop
}
