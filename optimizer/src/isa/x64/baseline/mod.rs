//! Makes [baseline code](crate::machine::BaselineCode): a few instructions for each of Wasm's, in one pass.
//!
//! Locals always stay in their slots. Only the top of the operand stack is tracked ([`stack`]), and it is put in its slots at
//! each branch and call.
//!
//! ```text
//! local.get 0  i32.load offset=8  i32.const 1  i32.add  local.set 1
//! mov edi, [rsp]   mov edi, [r14 + rdi + 8]   add edi, 1   mov [rsp + 8], rdi
//! ```
//!
//! # Why it is exact
//!
//! Nothing is moved, merged or left out: each access, trap and call happens where tier 0 has it. What a few instructions cannot
//! compute, the runtime does by the operation's one definition. To throw or to catch, the call hands its slots to the interpreter,
//! so handlers are not compiled.
//!
//! It refuses a function whose compiled part touches a reference or a vector. So its frames hold nothing for the collector, and
//! each value is one word.

mod calls;
mod control;
mod frame;
mod limits;
mod numeric;
mod stack;

use self::control::Construct;
use self::frame::Aside;
use self::stack::Place;
use super::assembler::{Assembler, Condition, Label, Rm, Size};
use super::register::{CONTEXT, R10, RBX};
use crate::bytecode::{Counted, Counters};
use crate::layout::{Layout, WORD};
use crate::machine::{BaselineCode, BaselineJob};
use crate::processor::Reg;
use crate::wasm::{Instruction, ModuleInfo, Reader, Type};

/// The address of the counts. It is a callee-save.
const COUNTS: Reg = RBX;

/// The most values that a block or a call takes or gives. Each branch and call may move all, so this keeps the code linear.
const MOST_VALUES: usize = 32;

/// Compiles a function, unless that has something that only the other tiers can run.
pub fn compile_baseline(job: BaselineJob, layout: &Layout) -> Option<BaselineCode> {
    let signature = job.module.function_signature(job.function);
    let mut locals = signature.params.to_vec();
    let mut reader = Reader::new(job.body, &mut locals).ok()?;
    let is_possible = job.slots <= frame::MOST_SLOTS && !locals.contains(&Type::V128);
    (is_possible && are_numbers(&signature.params) && signature.results.len() <= MOST_VALUES).then_some(())?;

    let bytes = job.body.bytes.len();
    let mut compiler = Compiler {
        job,
        module: job.module,
        layout,
        asm: Assembler::with_capacity(bytes / 2, bytes / 16, bytes / 8),
        locals,
        places: Vec::new(),
        comparison: None,
        constructs: Vec::new(),
        is_reachable: true,
        skipped: 0,
        units: BaselineCode::CALLS + 1,
        counters: Vec::with_capacity(bytes / 24),
        asides: Vec::new(),
        loops: Vec::new(),
        count_addresses: Vec::new(),
    };
    compiler.prologue();
    compiler.open_function();
    let mut is_paid = false;
    while let Some((offset, instruction)) = reader.read().ok()? {
        compiler.asm.position.offset = offset;
        if job.module.counts_fuel && compiler.is_reachable {
            if !is_paid {
                compiler.charge(&instruction, reader.clone())?;
            }
            is_paid = !instruction.ends_stretch();
        }
        if job.module.has_canonical_nans && instruction.may_make_nan().is_some() {
            return None;
        }
        compiler.add(instruction)?;
    }
    Some(compiler.finish())
}

struct Compiler<'j> {
    job: BaselineJob<'j>,
    module: &'j ModuleInfo,
    layout: &'j Layout,
    asm: Assembler,
    /// The parameters first.
    locals: Vec<Type>,
    /// The operand stack.
    places: Vec<Place>,
    /// A comparison of the top two places that is yet to be made. Together they stand for its result.
    comparison: Option<(Condition, Size)>,
    constructs: Vec<Construct>,
    is_reachable: bool,
    /// How many constructs were opened in code that cannot be reached.
    skipped: u32,
    units: u32,
    counters: Vec<Counters>,
    /// Code that seldom runs, and so comes last, with the offset that it is for.
    asides: Vec<(Label, u32, Aside)>,
    /// The offset and the header of each loop.
    loops: Vec<(u32, Label)>,
    /// Each is just past a move of the address of the counts.
    count_addresses: Vec<Label>,
}

impl Compiler<'_> {
    #[inline(always)]
    fn add(&mut self, instruction: Instruction) -> Option<()> {
        use Instruction::*;
        if !self.is_reachable {
            self.skip(&instruction);
            return Some(());
        }
        if self.comparison.is_some() && !matches!(instruction, BrIf(_) | If(_) | Select | Unary(_)) {
            self.settle_comparison();
        }
        match instruction {
            Nop => {}
            Drop => _ = self.places.pop(),
            Constant(ty, bits) => is_number(ty).then(|| self.push(Place::Constant(bits)))?,
            LocalGet(local) => is_number(self.locals[local as usize]).then(|| self.push(Place::Local(local)))?,
            LocalTee(local) => self.tee(local),
            LocalSet(local) => {
                self.tee(local);
                self.places.pop();
            }
            GlobalGet(global) => self.get_global(self.module.global_words(global).start)?,
            GlobalSet(global) => {
                let word = self.global(self.module.global_words(global).start);
                self.write(word, self.top());
                self.places.pop();
            }
            Select => self.select(),
            Unary(op) => self.unary(op),
            Binary(op) => self.binary(op),
            Load(op, access) if self.module.is_near(access.memory) => self.load(op, access.offset as u32),
            Store(op, access) if self.module.is_near(access.memory) => self.store(op, access.offset as u32),
            Builtin(builtin) => self.builtin(builtin.in_module(self.module))?,
            Call { function, tail } => self.call_function(function, tail)?,
            CallIndirect { ty, table, tail } => self.call_indirect(ty, table, tail)?,
            _ => self.control(instruction)?,
        }
        Some(())
    }

    fn get_global(&mut self, word: u32) -> Option<()> {
        let ty = Some(self.module.globals[word as usize].ty).filter(|&ty| is_number(ty))?;
        let register = self.push_register();
        let word = self.global(word);
        self.asm.mov(Size::of(ty), register, word);
        Some(())
    }

    /// Where a global's word is. It may change `r10`.
    fn global(&mut self, word: u32) -> Rm {
        let own = in_context(self.layout.globals + WORD * word);
        if !self.module.globals[word as usize].imported {
            return own;
        }
        self.asm.mov(Size::Qword, R10, own);
        Rm::at(R10, 0)
    }

    /// Adds counts for the instruction at hand, and gives their first unit.
    fn add_counters(&mut self, kind: Counted) -> u32 {
        let at = self.units;
        self.counters.push(Counters { offset: self.asm.position.offset, at, kind });
        self.units += kind.units() as u32;
        at
    }
}

fn is_number(ty: Type) -> bool {
    matches!(ty, Type::I32 | Type::I64 | Type::F32 | Type::F64)
}

/// Whether a call can pass these.
fn are_numbers(types: &[Type]) -> bool {
    types.len() <= MOST_VALUES && types.iter().all(|&ty| is_number(ty))
}

fn in_context(offset: u32) -> Rm {
    Rm::at(CONTEXT, offset as i32)
}

fn unit(index: u32) -> Rm {
    Rm::at(COUNTS, index as i32 * size_of::<u32>() as i32)
}
