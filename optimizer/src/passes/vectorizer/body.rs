//! Reads a loop: its counters, accumulators, exits and accesses, as [`Terms`].

use hashbrown::HashMap;

use super::Reason;
use super::lane_ops::LaneOp;
use super::search::Probe;
use super::terms::{Array, Linear, Load, Node, Operator, Place, Term, Terms, size_of};
use crate::analysis::{Loop, Loops};
use crate::ir::{Block, Edge, Effects, Function, Inst, Op, Position, Value};
use crate::wasm::BinaryOp::{self, *};
use crate::wasm::{Field, Part, Type, UnaryOp};

const MOST_INSTRUCTIONS: usize = 200;
const MOST_PHIS: usize = 24;

/// The most fuel for one stretch, so that the fuel for all the turns that are counted cannot overflow.
const MOST_CHARGED: u64 = 1 << 14;

/// The most operands that one accumulator takes in a turn.
const MOST_OPERANDS: usize = 64;

const UNCOUNTED: Reason = "its turns cannot be counted beforehand";
const UNEVEN: Reason = "an address does not move by a constant step";
const OTHER_OBJECTS: Reason = "it reaches another object in each turn";

/// What a reading takes for granted about the loop's stores.
#[derive(Clone, Copy, PartialEq)]
pub enum Aliasing {
    /// No store changes a place between two loads of it in one turn, or at all if the place does not move. That is true of
    /// a loop without stores, and of the turns that vectors take, since the plan's checks come before them.
    Checked,
    /// Any store may change any place, so each load is a value of its own.
    Unchecked,
}

/// A loop that is one path from its header back to it, and that is left only by tests of counters or of bytes.
pub struct Body {
    pub blocks: Vec<Block>,
    pub entrance: Edge,
    pub phis: Vec<Carrier>,
    pub exits: Vec<Exit>,
    /// These two are in order.
    pub preparations: Vec<Preparation>,
    pub accesses: Vec<Access>,
    pub has_stores: bool,
    /// The fuel that a whole turn takes.
    pub fuel: u64,
    /// Where it looks at the deadline, if it does.
    pub deadline: Option<Position>,
    /// The first thing in it that a vector cannot do.
    pub obstacle: Option<Reason>,
    pub size: usize,
    /// The term of each value that it defines or reads.
    pub values: HashMap<Value, Term>,
}

/// A phi of the header.
pub struct Carrier {
    pub dest: Value,
    pub first: Value,
    pub next: Value,
    pub role: Role,
}

pub enum Role {
    Counter,
    /// Each turn combines it with these operands, or subtracts those that are marked. Nothing else reads it.
    Accumulator(Operator, Vec<(Term, bool)>),
    Other(Reason),
}

pub struct Exit {
    pub way: Way,
    pub stay: Condition,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Way {
    Edge(Edge),
    /// A trap if this value is not zero, as in the checks of an array's accesses.
    Trap(Value),
}

/// Something that the first turn does, and that is done once before the new loops. Each may rely on the earlier ones.
pub enum Preparation {
    /// The test of the exit at this position.
    Exit(usize),
    /// A load or a read whose place does not move.
    Load { term: Term, op: Op, args: Vec<Term> },
}

impl Body {
    /// The edges by which it is left.
    pub fn exit_edges(&self) -> impl Iterator<Item = Edge> {
        self.exits.iter().filter_map(|exit| if let Way::Edge(edge) = exit.way { Some(edge) } else { None })
    }
}

/// What has to hold for the loop to go on.
pub enum Condition {
    /// A test of a counter against an invariant.
    Counted(BinaryOp, Linear, Term),
    /// An index that has a [stride](Terms::stride) is below an invariant, without signs. Only the unroller takes these.
    Strided(Term, Term),
    /// An invariant is not zero, or if this is false, it is.
    Fixed(Term, bool),
    /// Tests of the bytes that it goes through.
    Searched(Vec<Probe>),
}

#[derive(Clone, Copy)]
pub struct Access {
    pub place: Place,
    /// The part of the address that is added without wrapping.
    pub offset: u32,
    pub stored: Option<Term>,
}

pub fn read(
    function: &Function,
    loops: &Loops,
    id: Loop,
    vectors: &HashMap<Value, u128>,
    aliasing: Aliasing,
) -> Result<(Body, Terms), Reason> {
    let (blocks, size) = path(function, loops, id)?;
    let header = &function.blocks[blocks[0]];
    let back = header.preds.iter().position(|edge| loops.contains(id, edge.block)).expect("a loop goes round");
    let carrier = |phi: &crate::ir::Phi| Carrier {
        dest: phi.dest,
        first: phi.args[1 - back],
        next: phi.args[back],
        role: Role::Counter,
    };
    let body = Body {
        phis: header.live_phis().map(carrier).collect(),
        entrance: header.preds[1 - back],
        blocks,
        exits: Vec::new(),
        preparations: Vec::new(),
        accesses: Vec::new(),
        has_stores: false,
        fuel: 0,
        deadline: None,
        obstacle: None,
        size,
        values: HashMap::new(),
    };
    let mut reader = Reader { function, vectors, aliasing, terms: Terms::default(), body, observed: 0 };
    reader.read_phis();
    for block in reader.body.blocks.clone() {
        for inst in &function.blocks[block].insts {
            match inst.op {
                Op::Jump => {}
                Op::Charge => reader.body.fuel += function.values[inst.args[0]].bits,
                Op::CheckDeadline => reader.body.deadline = Some(inst.position),
                Op::Branch { .. } => {
                    let leaves = usize::from(loops.contains(id, function.blocks[block].succs[0].block));
                    let condition = reader.term(inst.args[0]);
                    let stay = (reader.condition(condition, leaves == 1))
                        .or_else(|| Probe::read(&reader.terms, condition, leaves == 1).map(Condition::Searched))
                        .ok_or(UNCOUNTED)?;
                    reader.add_exit(Way::Edge(Edge { block, index: leaves as u32 }), stay);
                }
                _ => reader.read_inst(inst),
            }
        }
    }
    reader.find_accumulators();
    let is_counted =
        reader.body.exits.iter().any(|exit| !matches!(exit.stay, Condition::Fixed(..) | Condition::Strided(..)));
    is_counted.then_some((reader.body, reader.terms)).ok_or(UNCOUNTED)
}

/// The loop's blocks in the order in which they run, and how many instructions they have.
fn path(function: &Function, loops: &Loops, id: Loop) -> Result<(Vec<Block>, usize), Reason> {
    let header = loops[id].header;
    let (mut blocks, mut block, mut size) = (Vec::new(), header, 0);
    while blocks.is_empty() || block != header {
        let data = &function.blocks[block];
        size += data.insts.len();
        if size > MOST_INSTRUCTIONS || data.phis.len() > MOST_PHIS {
            return Err("it is too large");
        }
        data.insts.iter().try_for_each(|inst| admit(function, inst))?;
        let mut onward = data.succs.iter().filter(|edge| loops.contains(id, edge.block));
        let next = onward.next().filter(|_| onward.next().is_none()).ok_or("its body branches")?;
        if block != header && (data.preds.len() > 1 || !data.phis.is_empty()) {
            return Err("it has several entrances");
        }
        blocks.push(std::mem::replace(&mut block, next.block));
    }
    if function.blocks[header].preds.len() == 2 { Ok((blocks, size)) } else { Err("it has several entrances") }
}

fn admit(function: &Function, inst: &Inst) -> Result<(), Reason> {
    match inst.op {
        _ if inst.args.iter().chain(&inst.dest).any(|&value| function.values.is_variable(value)) => {
            Err("it uses a variable that a handler reads")
        }
        Op::Copy | Op::Unary(_) | Op::Binary(_) | Op::Select | Op::Vector(..) | Op::GlobalGet(_) => Ok(()),
        Op::Load(..) | Op::Store(..) | Op::VectorLoad(_) | Op::VectorStore(_) | Op::Jump | Op::Branch { .. } => Ok(()),
        Op::Locate(_) | Op::Read(Field { part: Part::Memory, .. }) | Op::Write(Field { part: Part::Memory, .. }) => {
            Err("it uses a 64-bit memory, or a second one")
        }
        Op::Read(_) | Op::Write(Field { part: Part::Element, .. }) | Op::TrapIf(_) | Op::Header | Op::Descriptor(_) => {
            Ok(())
        }
        Op::Write(_) | Op::Allocate { .. } => Err("it makes an object or sets a field"),
        Op::Switch(_) => Err("its body branches"),
        Op::GlobalSet(_) => Err("it sets a global"),
        Op::CheckDeadline => Ok(()),
        Op::Charge if function.values.bits(inst.args[0]).is_some_and(|units| units <= MOST_CHARGED) => Ok(()),
        Op::Charge => Err("it is too large"),
        Op::Call(_) | Op::Invoke(_) => Err("it makes a call"),
        _ => Err("it uses the runtime"),
    }
}

struct Reader<'r, 'a> {
    function: &'r Function<'a>,
    vectors: &'r HashMap<Value, u128>,
    aliasing: Aliasing,
    terms: Terms,
    body: Body,
    /// A bit for each phi on which an access or a trap depends.
    observed: u64,
}

impl Reader<'_, '_> {
    fn term(&mut self, value: Value) -> Term {
        *self.body.values.entry(value).or_insert_with(|| {
            let bits = self.function.values.bits(value).map(u128::from).or(self.vectors.get(&value).copied());
            self.terms.add(bits.map_or(Node::Outside(value), Node::Constant), self.function.values[value].ty)
        })
    }

    fn read_phis(&mut self) {
        let insts = || self.body.blocks.iter().flat_map(|&block| &self.function.blocks[block].insts).rev();
        let step = |phi: &Carrier| {
            let (mut value, mut step) = (phi.next, 0i64);
            for inst in insts() {
                if inst.dest == Some(value) {
                    let amount = self.function.values.bits(*inst.args.last()?).map(|bits| bits as i64);
                    step = match inst.op {
                        Op::Copy => step,
                        Op::Binary(I32Add | I64Add) => step.wrapping_add(amount?),
                        Op::Binary(I32Sub | I64Sub) => step.wrapping_sub(amount?),
                        _ => return None,
                    };
                    value = inst.args[0];
                }
            }
            (value == phi.dest).then_some(step)
        };
        let steps: Vec<Option<i64>> = self.body.phis.iter().map(step).collect();
        for (index, step) in steps.into_iter().enumerate() {
            let Carrier { dest, first, .. } = self.body.phis[index];
            let (first, ty) = (self.term(first), self.function.values[dest].ty);
            let term = match step.zip(self.terms.linear(first)) {
                Some((step, first)) => self.terms.sum(first.plus(1, &Linear { step, ..Linear::constant(ty, 0) })),
                None => self.terms.add(Node::Carried(index), ty),
            };
            self.body.values.insert(dest, term);
        }
    }

    fn read_inst(&mut self, inst: &Inst) {
        let args: Vec<Term> = inst.args.iter().map(|&arg| self.term(arg)).collect();
        let effects = self.function.effects(inst);
        if effects.are_observable() || effects.contains(Effects::PINNED) {
            self.observed |= args.iter().fold(0, |bits, &arg| bits | self.terms[arg].carried);
        }
        let place = match inst.op {
            Op::Load(op, offset) => self.access(None, &args, offset, op.width()),
            Op::Store(op, offset) => self.access(None, &args, offset, op.width()),
            Op::VectorLoad(offset) | Op::VectorStore(offset) => self.access(None, &args, offset, 16),
            Op::Read(field) | Op::Write(field) if matches!(field.part, Part::Element | Part::FixedElement) => {
                self.access(Some((args[0], field)), &args[1..], 0, field.storage.width())
            }
            Op::Read(_) if self.terms[args[0]].varies => self.obstruct(OTHER_OBJECTS),
            Op::TrapIf(_) => match self.condition(args[0], false) {
                Some(stay) => return self.add_exit(Way::Trap(inst.args[0]), stay),
                None => self.obstruct("it has a check that cannot be made beforehand"),
            },
            _ if effects.contains(Effects::TRAPS) => self.obstruct("it has a division or a conversion that can trap"),
            _ => None,
        };
        let Some(dest) = inst.dest else { return };
        let (ty, is_read) = (self.function.values[dest].ty, matches!(inst.op, Op::Read(_)));
        let term = match place {
            // What comes before a read may be all that makes it safe, so it is not known beforehand unless that is too.
            _ if is_read && self.body.obstacle.is_some() => self.terms.add(Node::Opaque(dest), ty),
            Some(_) if self.aliasing == Aliasing::Unchecked => self.terms.add(Node::Opaque(dest), ty),
            Some(place) => {
                let signed = matches!(inst.op, Op::Load(op, _) if op.is_signed());
                self.terms.add(Node::Load(Load { place, lane: place.width, signed }), ty)
            }
            None if effects.are_observable() => self.terms.add(Node::Opaque(dest), ty),
            None if inst.op == Op::Copy => args[0],
            None => self.terms.apply(Operator::Plain(inst.op), args.clone(), ty),
        };
        if (is_read || place.is_some()) && !self.terms[term].varies {
            self.body.preparations.push(Preparation::Load { term, op: inst.op, args });
        }
        self.body.values.insert(dest, term);
    }

    fn obstruct(&mut self, reason: Reason) -> Option<Place> {
        self.body.obstacle.get_or_insert(reason);
        None
    }

    fn add_exit(&mut self, way: Way, stay: Condition) {
        self.body.preparations.push(Preparation::Exit(self.body.exits.len()));
        self.body.exits.push(Exit { way, stay });
    }

    /// Notes an access, whose arguments are an address or an index, and what is stored.
    fn access(&mut self, array: Option<Array>, args: &[Term], offset: u32, width: u32) -> Option<Place> {
        let stored = args.get(1).copied();
        self.body.has_stores |= stored.is_some();
        let address = match (array, self.terms.linear(args[0])) {
            (Some((object, _)), _) if self.terms[object].varies => return self.obstruct(OTHER_OBJECTS),
            _ if stored.is_some_and(|term| self.terms[term].ty == Type::Ref) => {
                return self.obstruct("it stores references");
            }
            (_, None) => return self.obstruct(UNEVEN),
            (Some(_), Some(index)) => match index.checked_times(width.into()) {
                Some(address) => address,
                None => return self.obstruct("it reaches too far into an array"),
            },
            (None, Some(address)) => address.offset(offset.into()),
        };
        let place = Place { array, address: self.terms.sum(address), width };
        self.body.accesses.push(Access { place, offset, stored });
        Some(place)
    }

    /// The condition that `term` is not zero, or if `holds` is false, that it is.
    fn condition(&mut self, term: Term, holds: bool) -> Option<Condition> {
        let ty = self.terms[term].ty;
        let (test, left, right) = match self.terms[term].node {
            _ if !self.terms[term].varies => return Some(Condition::Fixed(term, holds)),
            Node::Apply(Operator::Plain(Op::Unary(UnaryOp::I32Eqz | UnaryOp::I64Eqz)), ref args) => {
                return self.condition(args[0], !holds);
            }
            Node::Apply(Operator::Plain(Op::Binary(test)), ref args) if test.is_test() => (test, args[0], args[1]),
            _ => (if size_of(ty) == 4 { I32Ne } else { I64Ne }, term, self.terms.add(Node::Constant(0), ty)),
        };
        let test = if holds { test } else { test.negated()? };
        let (test, counter, bound) =
            if self.terms[right].varies { (test.swapped()?, right, left) } else { (test, left, right) };
        let is_counted = !self.terms[bound].varies && !matches!(test, I32Eq | I64Eq);
        match self.terms.linear(counter) {
            _ if !is_counted => None,
            Some(counter) => Some(Condition::Counted(test, counter, bound)),
            None if matches!(test, I32LtU | I64LtU) && self.terms.stride(counter).is_some() => {
                self.obstruct(UNEVEN);
                Some(Condition::Strided(counter, bound))
            }
            None => None,
        }
    }

    fn find_accumulators(&mut self) {
        let nexts: Vec<Term> = (0..self.body.phis.len()).map(|index| self.term(self.body.phis[index].next)).collect();
        for (index, &next) in nexts.iter().enumerate() {
            let own = self.body.values[&self.body.phis[index].dest];
            if self.terms[own].carried == 0 {
                continue;
            }
            let others = nexts.iter().enumerate().filter(|&(other, _)| other != index);
            let read = others.fold(self.observed, |bits, (_, &other)| bits | self.terms[other].carried);
            self.body.phis[index].role = match self.accumulation(own, next) {
                Ok(_) if read & self.terms[own].carried != 0 => Role::Other("it reads an accumulator's running value"),
                Ok((operator, operands)) => Role::Accumulator(operator, operands),
                Err(reason) => Role::Other(reason),
            };
        }
    }

    /// How `next` combines `own` with terms that do not depend on it.
    fn accumulation(&self, own: Term, next: Term) -> Result<(Operator, Vec<(Term, bool)>), Reason> {
        const CARRIES: Reason = "a turn depends on a result of the one before";
        let Node::Apply(root, _) = self.terms[next].node else { return Err(CARRIES) };
        let (operator, inverse) = root.sum_and_difference().map_or((root, None), |(add, sub)| (add, Some(sub)));
        if !operator.is_associative() {
            let is_float = match root {
                Operator::Plain(Op::Vector(op, _)) => LaneOp::is_float_arithmetic(op),
                _ => matches!(self.terms[own].ty, Type::F32 | Type::F64),
            };
            return Err(if is_float { "it accumulates floats, whose order must not change" } else { CARRIES });
        }
        let (mut operands, mut pending) = (Vec::new(), vec![(next, false)]);
        while let Some((term, is_subtracted)) = pending.pop() {
            match &self.terms[term].node {
                _ if operands.len() + pending.len() > MOST_OPERANDS => return Err("it is too large"),
                Node::Apply(inner, args)
                    if self.terms[term].varies && (*inner == operator || Some(*inner) == inverse) =>
                {
                    pending.extend([(args[1], is_subtracted != (*inner != operator)), (args[0], is_subtracted)]);
                }
                _ => operands.push((term, is_subtracted)),
            }
        }
        operands.remove(operands.iter().position(|&operand| operand == (own, false)).ok_or(CARRIES)?);
        let is_alone = operands.iter().all(|&(term, _)| self.terms[term].carried & self.terms[own].carried == 0);
        is_alone.then_some((operator, operands)).ok_or("it reads an accumulator's running value")
    }
}
