//! A body's control flow and the liveness of its locals, found in one reading and without building any IR.
//!
//! The body is cut into *stretches* of straight code, each with its successors and its reads and writes of locals. A local is
//! live where some path reads it before it writes it, which backward passes over the stretches find for all locals at once. In
//!
//! ```text
//! call $f   local.get $a   local.set $b   local.get $b
//! ```
//!
//! `$a` is live after the call and `$b` is dead. The graph has every edge that can be taken, and some that cannot: all of a
//! `try` leads to all the clauses around it. More edges only make more locals live, which is safe.

use std::ops::Range;

use wasmparser::Result;

use super::{Body, Instruction, Reader, ReferenceInstruction};

/// Finding liveness may take this many steps for each byte of the body, and so many more.
const MOST_STEPS: (usize, usize) = (32, 4096);

/// Stands for a stretch, a label or a bit where there is none.
const NONE: u32 = u32::MAX;

/// A body's stretches, in order. The first is where it starts.
pub struct Outline {
    /// The stretches.
    pub stretches: Vec<Stretch>,
    /// While the body is read these are labels, as are the handlers of the stretches.
    successors: Vec<u32>,
    accesses: Vec<Access>,
    /// The locals that have a bit, and the bit of each local. The others are only read just after they are written.
    tracked: Vec<u32>,
    bits: Vec<u32>,
    /// For each stretch, a row of words with the locals that are live at its start.
    live: Vec<u64>,
}

/// Straight code, of which only the last instruction may branch.
pub struct Stretch {
    /// About where it starts: just past the opcode that ends the one before.
    pub first: u32,
    /// The offset of its last instruction.
    pub last: u32,
    /// Whether it ends in an `if`, a `br_if` or a `br_table`. Its successors are then in the order of a profile's counts.
    pub is_fork: bool,
    successors: Range<u32>,
    accesses: Range<u32>,
    handler: u32,
}

#[derive(Clone, Copy)]
struct Access {
    offset: u32,
    local: u32,
    is_write: bool,
}

impl Outline {
    /// The outline of a valid body, whose function has at most so many parameters. It tells only of the `wanted` locals.
    /// There is none if it would take more than linear time.
    pub fn new(body: Body, params: usize, wanted: impl Fn(u32) -> bool) -> Result<Option<Self>> {
        let mut declared = Vec::new();
        let mut reader = Reader::new(body, &mut declared)?;
        let mut cutter = Cutter::new(body, params + declared.len());
        while let Some((offset, instruction)) = reader.read()? {
            match instruction {
                Instruction::LocalGet(local) if wanted(local) => cutter.access(offset, local, false),
                Instruction::LocalSet(local) | Instruction::LocalTee(local) if wanted(local) => {
                    cutter.access(offset, local, true);
                }
                _ => cutter.add(offset, instruction)?,
            }
        }
        let mut outline = cutter.finish();
        Ok(outline.solve(MOST_STEPS.0 * body.bytes.len() + MOST_STEPS.1).then_some(outline))
    }

    /// The index of the stretch that holds the instruction at `offset`.
    pub fn stretch_at(&self, offset: u32) -> usize {
        self.stretches.partition_point(|stretch| stretch.last < offset)
    }

    /// Where a stretch may lead. The end of the function is a stretch too, which leads nowhere.
    pub fn successors(&self, stretch: usize) -> &[u32] {
        let Range { start, end } = self.stretches[stretch].successors;
        &self.successors[start as usize..end as usize]
    }

    /// Where an exception in a stretch goes, unless that is out of the function.
    pub fn handler(&self, stretch: usize) -> Option<usize> {
        Some(self.stretches[stretch].handler).filter(|&handler| handler != NONE).map(|handler| handler as usize)
    }

    /// The locals that are live at the start of any of these stretches, in no order.
    pub fn live_into(&self, stretches: impl Iterator<Item = u32>) -> impl Iterator<Item = u32> {
        let mut row = vec![0; self.words()];
        stretches.for_each(|stretch| self.add_row(&mut row, stretch));
        self.members(row)
    }

    /// The locals that are live after the instruction at `offset`, in no order. That must be one that can call or allocate.
    pub fn live_after(&self, offset: u32) -> impl Iterator<Item = u32> {
        let mut row = vec![0; self.words()];
        self.walk_back(&mut row, self.stretch_at(offset), offset + 1);
        self.members(row)
    }

    fn words(&self) -> usize {
        self.tracked.len().div_ceil(u64::BITS as usize)
    }

    fn members(&self, row: Vec<u64>) -> impl Iterator<Item = u32> {
        let rest = |word: &u64| Some(word & (word - 1)).filter(|&rest| rest != 0);
        row.into_iter().zip(self.tracked.chunks(u64::BITS as usize)).flat_map(move |(word, locals)| {
            let words = std::iter::successors(Some(word).filter(|&word| word != 0), rest);
            words.map(|word| locals[word.trailing_zeros() as usize])
        })
    }

    fn add_row(&self, row: &mut [u64], stretch: u32) {
        let live = &self.live[stretch as usize * row.len()..];
        row.iter_mut().zip(live).for_each(|(word, live)| *word |= live);
    }

    /// Puts in an empty row what is live in a stretch just before `offset`.
    fn walk_back(&self, row: &mut [u64], index: usize, offset: u32) {
        let Stretch { ref accesses, handler, .. } = self.stretches[index];
        self.successors(index).iter().for_each(|&successor| self.add_row(row, successor));
        let accesses = self.accesses[accesses.start as usize..accesses.end as usize].iter().rev();
        for access in accesses.take_while(|access| access.offset >= offset) {
            let bit = self.bits[access.local as usize];
            if let Some(word) = row.get_mut((bit / u64::BITS) as usize) {
                let mask = 1 << (bit % u64::BITS);
                *word = if access.is_write { *word & !mask } else { *word | mask };
            }
        }
        if handler != NONE {
            self.add_row(row, handler);
        }
    }

    /// Fills the rows, unless that takes more than these steps.
    fn solve(&mut self, mut steps: usize) -> bool {
        let (words, count) = (self.words(), self.stretches.len());
        let pass = words * (count + self.successors.len()) + self.accesses.len();
        // Only a change in a stretch that a later one leads to calls for another pass.
        let mut is_behind = vec![false; count];
        for index in 0..count {
            let targets = self.successors(index).iter().map(|&target| target as usize).chain(self.handler(index));
            targets.filter(|&target| target <= index).for_each(|target| is_behind[target] = true);
        }
        let mut row = vec![0; words];
        while let Some(left) = steps.checked_sub(pass) {
            steps = left;
            self.live.resize(words * count, 0);
            let mut is_settled = true;
            for index in (0..count).rev() {
                row.fill(0);
                self.walk_back(&mut row, index, 0);
                let live = &mut self.live[index * words..][..words];
                is_settled &= !is_behind[index] || *live == row;
                live.copy_from_slice(&row);
            }
            if is_settled {
                return true;
            }
        }
        false
    }
}

/// Cuts a body into stretches as it is read.
struct Cutter {
    outline: Outline,
    /// The stretch that each label stands for.
    labels: Vec<u32>,
    constructs: Vec<Construct>,
    /// The offset at which the open stretch starts.
    first: u32,
    /// A number for the instructions since the last that may call or allocate, and the last such in which each local was written.
    run: u32,
    written: Vec<u32>,
}

/// A construct that is open. Each field is a label.
#[derive(Clone, Copy)]
struct Construct {
    /// Where a branch to it goes, and where its end is.
    target: u32,
    end: u32,
    /// Its `else`, or its next legacy clause.
    other: u32,
    /// Where exceptions within it go.
    handler: u32,
}

impl Cutter {
    fn new(body: Body, locals: usize) -> Self {
        let outline = Outline {
            stretches: Vec::with_capacity(body.bytes.len() / 12 + 4),
            successors: Vec::with_capacity(body.bytes.len() / 8 + 4),
            accesses: Vec::with_capacity(body.bytes.len() / 4),
            tracked: Vec::new(),
            bits: vec![NONE; locals],
            live: Vec::new(),
        };
        let function = Construct { target: 0, end: 0, other: NONE, handler: NONE };
        let (labels, constructs) = (vec![NONE], vec![function]);
        Self { outline, labels, constructs, first: body.offset, run: 1, written: vec![0; locals] }
    }

    #[inline]
    fn access(&mut self, offset: u32, local: u32, is_write: bool) {
        let (outline, written) = (&mut self.outline, &mut self.written[local as usize]);
        if is_write {
            *written = self.run;
        } else if *written == self.run {
            return;
        } else if outline.bits[local as usize] == NONE {
            outline.bits[local as usize] = outline.tracked.len() as u32;
            outline.tracked.push(local);
        }
        outline.accesses.push(Access { offset, local, is_write });
    }

    #[inline]
    fn add(&mut self, offset: u32, instruction: Instruction) -> Result<()> {
        use Instruction::*;
        match instruction {
            Constant(..) | Unary(_) | Binary(_) | Load(..) | Store(..) | GlobalGet(_) | GlobalSet(_) => {}
            Select | Drop | Nop | LocalGet(_) | LocalSet(_) | LocalTee(_) => {}
            _ => {
                self.run += 1;
                return self.branch(offset, instruction);
            }
        }
        Ok(())
    }

    fn branch(&mut self, offset: u32, instruction: Instruction) -> Result<()> {
        use {Instruction::*, ReferenceInstruction::*};
        let innermost = *self.constructs.last().expect("no instruction follows the function's end");
        match instruction {
            Block(_) => self.open(None, NONE, innermost.handler),
            Loop(_) => {
                let header = self.label();
                self.cut(offset, [header], header);
                self.open(Some(header), NONE, innermost.handler);
            }
            If(_) => {
                let (then, otherwise) = (self.label(), self.label());
                self.cut(offset, [then, otherwise], then).is_fork = true;
                self.open(None, otherwise, innermost.handler);
            }
            Try(_) | TryTable(_) => {
                let (handler, clauses, body) = (self.label(), self.label(), self.label());
                self.cut(offset, [body], handler);
                for catch in if let TryTable(table) = &instruction { &table.catches[..] } else { &[] } {
                    use wasmparser::Catch::*;
                    let (One { label, .. } | OneRef { label, .. } | All { label } | AllRef { label }) = *catch;
                    self.outline.successors.push(self.target(label));
                }
                self.cut(offset, [clauses], body);
                self.open(None, clauses, handler);
            }
            Else => {
                self.cut(offset, [innermost.end], innermost.other);
                self.constructs.last_mut().expect("it is open").other = NONE;
            }
            Catch(_) => {
                let (body, next) = (self.label(), self.label());
                self.cut(offset, [innermost.end], innermost.other);
                self.cut(offset, [body, next], body);
                self.constructs.last_mut().expect("it is open").other = next;
            }
            End | Delegate(_) => {
                self.cut(offset, [innermost.end], innermost.end);
                self.constructs.pop();
                if let Some(other) = self.labels.get_mut(innermost.other as usize) {
                    *other = self.outline.stretches.len() as u32;
                }
            }
            BrIf(depth)
            | Reference(BrOnNull(depth) | BrOnNonNull(depth) | BrOnCast(depth, _) | BrOnCastFail(depth, _)) => {
                let next = self.label();
                self.cut(offset, [self.target(depth), next], next).is_fork = matches!(instruction, BrIf(_));
            }
            Br(depth) => _ = self.cut(offset, [self.target(depth)], NONE),
            BrTable(table) => {
                for depth in table.targets() {
                    self.outline.successors.push(self.target(depth?));
                }
                self.cut(offset, [self.target(table.default())], NONE).is_fork = true;
            }
            _ if instruction.ends_stretch() => _ = self.cut(offset, [], NONE),
            _ => {}
        }
        Ok(())
    }

    fn label(&mut self) -> u32 {
        self.labels.push(NONE);
        self.labels.len() as u32 - 1
    }

    fn open(&mut self, header: Option<u32>, other: u32, handler: u32) {
        let end = self.label();
        self.constructs.push(Construct { target: header.unwrap_or(end), end, other, handler });
    }

    fn target(&self, depth: u32) -> u32 {
        self.constructs[self.constructs.len() - 1 - depth as usize].target
    }

    /// Ends the open stretch with the instruction at `last` and some more successors. The next has this label, if any.
    fn cut(&mut self, last: u32, successors: impl IntoIterator<Item = u32>, next: u32) -> &mut Stretch {
        let Outline { stretches, successors: all, accesses, .. } = &mut self.outline;
        all.extend(successors);
        let starts = stretches.last().map_or((0, 0), |before| (before.successors.end, before.accesses.end));
        if let Some(label) = self.labels.get_mut(next as usize) {
            *label = stretches.len() as u32 + 1;
        }
        stretches.push(Stretch {
            first: std::mem::replace(&mut self.first, last + 1).min(last),
            last,
            is_fork: false,
            successors: starts.0..all.len() as u32,
            accesses: starts.1..accesses.len() as u32,
            handler: self.constructs.last().map_or(NONE, |construct| construct.handler),
        });
        stretches.last_mut().expect("it was just added")
    }

    fn finish(mut self) -> Outline {
        self.cut(self.first, [], NONE);
        let Self { mut outline, labels, .. } = self;
        let handlers = outline.stretches.iter_mut().map(|stretch| &mut stretch.handler);
        for label in handlers.chain(&mut outline.successors).filter(|label| **label != NONE) {
            *label = labels[*label as usize];
        }
        outline
    }
}
