//! The kinds of operand that an instruction can be declared with: what each holds, how it is encoded, and its text.
//!
//! A slot is encoded as its byte offset in the frame, and a target as its signed byte offset from the unit that holds it.

use super::listing::Reader;
use super::selection::Operand;
use super::{Counted, form};
use crate::ir::{Block, ExitReader, Value};
use crate::wasm::{self, Type};

/// A kind of operand that may take code units.
pub(super) trait Kind {
    /// What the opcode says of it.
    type Form;
    /// Appends what is to be encoded.
    fn encode(self, out: &mut Vec<Operand>) -> Self::Form;
    /// Takes the same from `reader`, and gives its text.
    fn show(form: Self::Form, reader: &mut Reader) -> String;
}

/// A kind of operand that is nothing but its form.
pub(super) trait Show<Form> {
    fn show(form: Form) -> String;
}

macro_rules! forms_alone {
    ($($kind:ident: |$form:ident| $text:expr;)*) => {$(
        pub(super) enum $kind {}

        impl Show<form::$kind> for $kind {
            fn show($form: form::$kind) -> String {
                $text.into()
            }
        }
    )*};
}

forms_alone! {
    UnaryOp: |op| wasm::spelling(op.name());
    BinaryOp: |op| wasm::spelling(op.name());
    LoadOp: |op| wasm::spelling(op.name());
    StoreOp: |op| wasm::spelling(op.name());
    VectorOp: |op| wasm::spelling(op.name());
    Storage: |storage| wasm::spelling(storage.name());
    When: |when| if when { "if" } else { "unless" };
    Clamps: |clamps| if clamps { "" } else { ".bounded" };
}

/// Declares the kinds that have only one form: what each holds, the operands that it becomes, and its text.
macro_rules! one_form {
    ($($(#[$doc:meta])* $kind:ident($($part:ident: $ty:ty),*) => $operands:expr, |$reader:pat_param| $text:expr;)*) => {$(
        $(#[$doc])*
        pub(super) struct $kind($(pub $ty),*);

        impl Kind for $kind {
            type Form = ();

            #[inline]
            fn encode(self, out: &mut Vec<Operand>) {
                let Self($($part),*) = self;
                out.extend($operands);
            }

            fn show((): (), $reader: &mut Reader) -> String {
                $text
            }
        }
    )*};
}

one_form! {
    Number(number: u32) => [Operand::Number(number)], |reader| reader.text();
    /// The low half first.
    LongNumber(number: u64) => [number as u32, (number >> 32) as u32].map(Operand::Number),
        |reader| (u64::from(reader.number()) | u64::from(reader.number()) << 32).to_string();
    /// The bits of a value of any type, if they fit in one unit.
    Narrow(bits: u32) => [Operand::Number(bits)], |reader| (reader.number() as i32).to_string();
    /// The lowest bits first.
    VectorBits(bits: u128) => [0, 32, 64, 96].map(|shift| Operand::Number((bits >> shift) as u32)),
        |reader| (0..4).fold("i32x4".into(), |text, _| format!("{text} {:#x}", reader.number()));
    /// The place of a Wasm instruction.
    ModuleOffset(offset: u32) => [Operand::Number(offset)], |reader| format!("{:#x}", reader.number());
    TrapCode(code: wasm::TrapCode) => [Operand::Number(code as u32)],
        |reader| wasm::TrapCode::ALL[reader.number() as usize].name().into();
    AtomicOp(op: wasm::AtomicOp) => [Operand::Number(op as u32)],
        |reader| wasm::spelling(wasm::AtomicOp::ALL[reader.number() as usize].name());
    /// Its number, and its two immediates.
    Builtin(builtin: wasm::Builtin) => [builtin.number(), builtin.first, builtin.second].map(Operand::Number), |reader| {
        let kind = wasm::Builtin::decode(reader.number(), 0).kind;
        format!("{}[{}, {}]", wasm::spelling(kind.name()), reader.number(), reader.number())
    };

    /// A slot or a small constant, told apart as the code runs. That saves handlers where speed matters less.
    Argument(operand: Operand) => [operand], |reader| reader.text();
    /// Two slots that hold a vector.
    VectorSlot(value: Value) => [Operand::Read(value)], |reader| reader.text();
    /// Two slots for each vector and an argument for each other input, and then the lane if there is one.
    VectorInputs(inputs: Vec<Argument>, lane: Option<u8>) =>
        inputs.into_iter().map(|input| input.0).chain(lane.map(|lane| Operand::Number(lane.into()))), |reader| {
        let inputs: Vec<_> = std::iter::from_fn(|| reader.text_if(Operand::is_argument)).collect();
        let lane = reader.text_if(|operand| matches!(operand, Operand::Number(_)));
        format!("{} {}", lane.map(|lane| format!("[{lane}]")).unwrap_or_default(), inputs.join(", "))
    };
    /// The slot of a result that leaves the accumulators as they are. One that nothing takes goes to the outgoing area.
    ResultSlot(value: Option<Value>) => [value.map_or(Operand::Outgoing(0), Operand::Write)], |reader| reader.result();
    /// A slot of the outgoing area.
    Outgoing(slot: u32) => [Operand::Outgoing(slot)], |reader| reader.text();

    Target(block: Block) => [Operand::Target(block)], |reader| reader.text();
    /// Where an exception lands. It goes into a table, and takes no unit.
    Landing(block: Option<Block>) => block.map(Operand::Landing),
        |reader| reader.text_if(|_| true).map(|block| format!(" or land at {block}")).unwrap_or_default();
    /// What is live at a patchpoint: each value, with its tier-0 slot unless it is a field of a removed box. It goes into
    /// a table, and takes no unit.
    State(values: Vec<(Option<u32>, Value)>) => values.into_iter().map(|(slot, value)| Operand::State(slot, value)),
        |_| String::new();
    /// The [description](crate::ir::ExitFrame::encode) of an exit's frames: how many units it has, and its bytes.
    Frames(bytes: Vec<u8>) => {
        let unit = |bytes: &[u8]| u32::from_ne_bytes(std::array::from_fn(|at| bytes.get(at).copied().unwrap_or(0)));
        let units = bytes.chunks(size_of::<u32>()).map(unit);
        [units.len() as u32].into_iter().chain(units).map(Operand::Number).collect::<Vec<_>>()
    }, |reader| {
        let bytes: Vec<u8> = (0..reader.number()).flat_map(|_| reader.number().to_ne_bytes()).collect();
        let mut description = ExitReader::new(&bytes);
        let places = (0..description.number()).map(|_| {
            let [_, offset, slots] = description.frame();
            (0..slots).for_each(|_| _ = description.number());
            format!("{offset:#x}")
        });
        places.collect::<Vec<_>>().join(" > ")
    };
    /// A count that starts at zero.
    Count() => [Operand::Number(0); 2], |_| String::new();
}

// The interpreter decodes each of these indices to the thing that it names.
pub(super) use {Number as DefinedType, Number as Memory};

#[derive(Clone, Copy)]
pub(super) enum Input {
    /// A value's own slot, or one of the outgoing area.
    Slot(Operand),
    Accumulator,
    /// A constant, read as this type.
    Immediate(Value, Type),
}

pub(super) use Input as Variable;

impl Kind for Input {
    type Form = form::Input;

    #[inline]
    fn encode(self, out: &mut Vec<Operand>) -> form::Input {
        let (operand, form) = match self {
            Self::Slot(slot) => (slot, form::Input::Slot),
            Self::Accumulator => return form::Input::Accumulator,
            Self::Immediate(value, ty) => (Operand::Immediate(value, ty), form::Input::Immediate),
        };
        out.push(operand);
        form
    }

    fn show(form: form::Input, reader: &mut Reader) -> String {
        if form == form::Input::Accumulator { "acc".into() } else { reader.text() }
    }
}

/// A left and a right input.
pub(super) struct Pair(pub Input, pub Input);

impl Pair {
    fn texts((left, right): form::Pair, reader: &mut Reader) -> [String; 2] {
        let right = Input::show(right, reader);
        [Input::show(left, reader), right]
    }
}

impl Kind for Pair {
    type Form = form::Pair;

    #[inline]
    fn encode(self, out: &mut Vec<Operand>) -> form::Pair {
        let right = self.1.encode(out);
        (self.0.encode(out), right)
    }

    fn show(form: form::Pair, reader: &mut Reader) -> String {
        Self::texts(form, reader).join(", ")
    }
}

/// A result for a slot and an accumulator. It is an instruction's last operand, so that selection can drop the slot later.
pub(super) struct Output(pub ResultSlot);

impl Kind for Output {
    type Form = form::Output;

    #[inline]
    fn encode(self, out: &mut Vec<Operand>) -> form::Output {
        self.0.encode(out);
        form::Output::Slot
    }

    fn show(form: form::Output, reader: &mut Reader) -> String {
        if form == form::Output::Accumulator { "acc = ".into() } else { reader.result() }
    }
}

/// Each has its offset last.
pub(super) enum Address {
    Plain(Input, u32),
    Sum(Pair, u32),
}

impl Kind for Address {
    type Form = form::Address;

    #[inline]
    fn encode(self, out: &mut Vec<Operand>) -> form::Address {
        let (form, offset) = match self {
            Self::Plain(base, offset) => (form::Address::Plain(base.encode(out)), offset),
            Self::Sum(terms, offset) => {
                let (left, right) = terms.encode(out);
                (form::Address::Sum(left, right), offset)
            }
        };
        out.push(Operand::Number(offset));
        form
    }

    fn show(form: form::Address, reader: &mut Reader) -> String {
        let base = match form {
            form::Address::Plain(base) => Input::show(base, reader),
            form::Address::Sum(left, right) => format!("({})", Pair::texts((left, right), reader).join(" + ")),
        };
        match reader.number() {
            0 => format!("[{base}]"),
            offset => format!("[{base} + {offset}]"),
        }
    }
}

pub(super) struct Pointer {
    pub base: Input,
    pub index: Option<Input>,
    pub offset: u32,
}

impl Kind for Pointer {
    type Form = form::Pointer;

    fn encode(self, out: &mut Vec<Operand>) -> form::Pointer {
        let (index, base) = (self.index.map(|index| index.encode(out)), self.base.encode(out));
        out.push(Operand::Number(self.offset));
        index.map_or(form::Pointer::Offset(base), |index| form::Pointer::Indexed(base, index))
    }

    fn show(form: form::Pointer, reader: &mut Reader) -> String {
        let (base, index) = match form {
            form::Pointer::Offset(base) => (base, String::new()),
            form::Pointer::Indexed(base, index) => (base, format!("[{}]", Input::show(index, reader))),
        };
        format!("[{} + {}]{index}", Input::show(base, reader), reader.number())
    }
}

/// The index of one word of a global.
pub(super) struct Global(pub form::Global, pub u32);

impl Kind for Global {
    type Form = form::Global;

    fn encode(self, out: &mut Vec<Operand>) -> form::Global {
        out.push(Operand::Number(self.1));
        self.0
    }

    fn show(_: form::Global, reader: &mut Reader) -> String {
        reader.text()
    }
}

pub(super) enum Test {
    NotZero(Input),
    Compare(wasm::BinaryOp, Pair),
}

impl Kind for Test {
    type Form = form::Test;

    #[inline]
    fn encode(self, out: &mut Vec<Operand>) -> form::Test {
        match self {
            Self::NotZero(input) => form::Test::NotZero(input.encode(out)),
            Self::Compare(op, inputs) => {
                let (left, right) = inputs.encode(out);
                form::Test::Compare(op, left, right)
            }
        }
    }

    fn show(form: form::Test, reader: &mut Reader) -> String {
        match form {
            form::Test::NotZero(input) => Input::show(input, reader),
            form::Test::Compare(op, left, right) => {
                format!("{} {}", BinaryOp::show(op), Pair::show((left, right), reader))
            }
        }
    }
}

/// What an instruction counts, in code that takes a profile.
pub(super) struct Counts(pub Option<Counted>);

impl Kind for Counts {
    type Form = form::Counts;

    #[inline]
    fn encode(self, out: &mut Vec<Operand>) -> form::Counts {
        out.extend(self.0.map(Operand::Counts));
        if self.0.is_some() { form::Counts::On } else { form::Counts::Off }
    }

    fn show(form: form::Counts, reader: &mut Reader) -> String {
        if form == form::Counts::On { reader.text() } else { String::new() }
    }
}

pub(super) struct Arms(pub Vec<Block>, pub Counts);

impl Kind for Arms {
    type Form = form::Arms;

    fn encode(self, out: &mut Vec<Operand>) -> form::Arms {
        out.push(Operand::Number(self.0.len() as u32 - 1));
        out.extend(self.0.into_iter().map(Operand::Target));
        form::Arms::Targets(self.1.encode(out))
    }

    fn show(form::Arms::Targets(counts): form::Arms, reader: &mut Reader) -> String {
        let arms: Vec<_> = (0..=reader.number()).map(|_| reader.text()).collect();
        arms.join(" ") + &Counts::show(counts, reader)
    }
}

pub(super) enum Callee {
    Own(u32),
    Import(u32),
    Indirect { index: Argument, table: u32, ty: u32, counts: Counts },
    Reference(Argument, Counts),
}

impl Kind for Callee {
    type Form = form::Callee;

    fn encode(self, out: &mut Vec<Operand>) -> form::Callee {
        match self {
            Self::Own(function) | Self::Import(function) => {
                out.push(Operand::Number(function));
                if matches!(self, Self::Own(_)) { form::Callee::Own } else { form::Callee::Import }
            }
            Self::Indirect { index, table, ty, counts } => {
                out.extend([index.0, Operand::Number(table), Operand::Number(ty)]);
                form::Callee::Indirect(counts.encode(out))
            }
            Self::Reference(reference, counts) => {
                reference.encode(out);
                form::Callee::Reference(counts.encode(out))
            }
        }
    }

    fn show(form: form::Callee, reader: &mut Reader) -> String {
        match form {
            form::Callee::Own | form::Callee::Import => reader.text(),
            form::Callee::Indirect(counts) => {
                let (index, table, _type) = (reader.text(), reader.text(), reader.text());
                format!("table{table}[{index}]{}", Counts::show(counts, reader))
            }
            form::Callee::Reference(counts) => format!("[{}]{}", reader.text(), Counts::show(counts, reader)),
        }
    }
}

pub(super) enum Arguments {
    /// At most [`form::Arguments::MOST_FIXED`].
    Fixed(Vec<Argument>),
    Many(Vec<Argument>),
}

impl Kind for Arguments {
    type Form = form::Arguments;

    fn encode(self, out: &mut Vec<Operand>) -> form::Arguments {
        let (form, list) = match self {
            Self::Fixed(list) => (form::Arguments::Fixed(list.len() as u8), list),
            Self::Many(list) => {
                out.push(Operand::Number(list.len() as u32));
                (form::Arguments::Many, list)
            }
        };
        out.extend(list.into_iter().map(|argument| argument.0));
        form
    }

    fn show(form: form::Arguments, reader: &mut Reader) -> String {
        let count = if let form::Arguments::Fixed(count) = form { count.into() } else { reader.number() };
        (0..count).map(|_| reader.text()).collect::<Vec<_>>().join(", ")
    }
}
