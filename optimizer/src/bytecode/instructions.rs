//! The instruction set of tier 1. This is the only place that lists an instruction's operands.
//!
//! ```text
//! Load<op: LoadOp as Op> { address: Address as At, dest: Output[Op::OP.ty()] as To } "{dest}{op} {address}";
//! ```
//!
//! declares that a load has an address and then a destination, in that order in the code. The type of each field is one
//! of the kinds in `operands.rs`.
//!
//! - `as` marks a field that comes in several [forms](super::form), such as an input in a slot or in an accumulator. Its
//!   form is part of the [`Opcode`](super::Opcode), and the interpreter has a type parameter of that name for it, and so a
//!   handler for each form.
//! - A field in angle brackets is nothing but its form, and takes no room in the code.
//! - Square brackets say what the interpreter needs to know to decode a field, which is usually the type of its value.
//! - The text is its line in a listing. A destination is shown with its `=`.
//!
//! `opcode.rs` makes the encoder and the printer from this list, and the interpreter its decoders and its linker. That
//! leaves an instruction's meaning, and the case in `select` that chooses it.

/// Gives the declaration of every bytecode instruction to another macro.
#[macro_export]
macro_rules! for_each_bytecode_instruction {
    ($receiver:ident) => { $receiver! {
        /// It changes no accumulator.
        Copy { input: Input[UNTYPED] as From, dest: ResultSlot[UNTYPED] } "{dest}{input}";
        /// A copy of a constant below 2³².
        CopyNarrow { bits: Narrow[UNTYPED], dest: ResultSlot[UNTYPED] } "{dest}{bits}";
        /// An operation on one value.
        Unary<op: UnaryOp as Op> { input: Variable[Op::OP.operand()] as From, dest: Output[Op::OP.result()] as To }
            "{dest}{op} {input}";
        /// An operation on two values.
        Binary<op: BinaryOp as Op> { inputs: Pair[Op::OP.operand()] as From, dest: Output[Op::OP.result()] as To }
            "{dest}{op} {inputs}";
        /// The first choice unless the condition is zero.
        Select {
            condition: Variable[Type::I32] as Condition, choices: Pair[UNTYPED] as From, dest: Output[UNTYPED] as To
        } "{dest}select {choices}, {condition}";

        /// A load from the near memory.
        Load<op: LoadOp as Op> { address: Address as At, dest: Output[Op::OP.ty()] as To } "{dest}{op} {address}";
        /// A store to the near memory.
        Store<op: StoreOp as Op> { value: Input[Op::OP.ty()] as From, address: Address as At } "{op} {address}, {value}";
        /// An atomic instruction on any memory. The operands that it does not have are zeros.
        Atomic {
            op: AtomicOp, memory: Number, offset: LongNumber,
            address: Argument, operand: Argument, replacement: Argument, dest: ResultSlot[UNTYPED]
        } "{dest}{op}[{memory}, {offset}] {address}, {operand}, {replacement}";
        /// `atomic.fence`.
        Fence {} "atomic.fence";
        /// `memory.copy` within the near memory.
        MemoryCopy { to: Argument, from: Argument, length: Argument } "memory.copy {to}, {from}, {length}";
        /// `memory.fill` of the near memory.
        MemoryFill { to: Argument, byte: Argument, length: Argument } "memory.fill {to}, {byte}, {length}";
        /// The bare address of a place in a memory, if `reach` bytes are there.
        Locate { address: Argument, memory: Memory, reach: LongNumber, dest: Output[UNTYPED] as To }
            "{dest}locate[{memory}] {address}, {reach}";

        /// A copy of a vector.
        CopyVector { input: VectorSlot, dest: ResultSlot[Type::V128] } "{dest}{input}";
        /// `v128.const`.
        VectorConstant { bits: VectorBits, dest: ResultSlot[Type::V128] } "{dest}v128.const {bits}";
        /// An operation on vectors, or one that gives a vector.
        Vector<op: VectorOp as Op> {
            inputs: VectorInputs[(Op::OP.params(), Op::OP.has_lane())], dest: ResultSlot[Op::OP.result()]
        } "{dest}{op}{inputs}";
        /// `v128.load` from the near memory.
        VectorLoad { address: Address as At, dest: ResultSlot[Type::V128] } "{dest}v128.load {address}";
        /// `v128.store` to the near memory.
        VectorStore { value: VectorSlot, address: Address as At } "v128.store {address}, {value}";

        /// A new object, with only its header set. The slots in use end at `top`. The result is also left in the integer
        /// accumulator, and nothing in the others.
        Allocate { ty: DefinedType, size: Number, top: Outgoing, dest: ResultSlot[UNTYPED] } "{dest}allocate[{ty}, {size}]";
        /// Reads a place that is known to be good.
        Read<storage: Storage as Kind> {
            pointer: Pointer[Kind::STORAGE] as At, dest: Output[Kind::STORAGE.ty()] as To
        } "{dest}read.{storage} {pointer}";
        /// Writes a place that is known to be good.
        Write<storage: Storage as Kind> {
            value: Input[Kind::STORAGE.ty()] as From, pointer: Pointer[Kind::STORAGE] as At
        } "write.{storage} {pointer}, {value}";
        /// As [`Self::Read`], for a vector.
        ReadVector { pointer: Pointer[Storage::V128] as At, dest: ResultSlot[Type::V128] } "{dest}read.v128 {pointer}";
        /// As [`Self::Write`], for a vector.
        WriteVector { value: VectorSlot, pointer: Pointer[Storage::V128] as At } "write.v128 {pointer}, {value}";
        /// The address of a reference's descriptor.
        Header { reference: Argument, dest: Output[UNTYPED] as To } "{dest}header {reference}";
        /// The address of a type's descriptor.
        Descriptor { ty: DefinedType, dest: Output[UNTYPED] as To } "{dest}descriptor {ty}";

        /// Reads one word of a global.
        GlobalGet { global: Global as At, dest: Output[UNTYPED] as To } "{dest}global.get {global}";
        /// Writes one word of a global.
        GlobalSet { value: Input[UNTYPED] as From, global: Global as At } "global.set {global}, {value}";
        /// An operation of the runtime. Its arguments are gathered at `top`, where the slots in use end.
        Builtin { top: Outgoing, arguments: Arguments as List, builtin: Builtin, dest: ResultSlot[UNTYPED] }
            "{dest}{builtin}({arguments})";

        /// Jumps.
        Jump { target: Target } "jump {target}";
        /// Jumps if the outcome of its test is `when`. The first count is of jumps.
        Branch<when: When as Outcome> { test: Test as Condition, target: Target, counts: Counts as Profile }
            "jump {target} {when} {test}";
        /// Jumps to the arm with an index. If it `clamps`, the last arm also stands for all beyond it.
        Switch<clamps: Clamps as Clamping> { selector: Variable[Type::I32] as From, arms: Arms as Table }
            "switch{clamps} {selector} -> {arms}";
        /// Calls, with the arguments in a new frame whose slots begin at `frame`. The results go to the slots from `dest`
        /// on, and the first is also left in the integer accumulator.
        Call {
            callee: Callee as To, frame: Outgoing, arguments: Arguments as List, dest: ResultSlot[UNTYPED], landing: Landing
        } "{dest}call {callee}({arguments}){landing}";
        /// Calls in this frame. The arguments are gathered at `scratch`, and then moved down.
        TailCall { callee: Callee as To, scratch: Outgoing, arguments: Arguments as List } "tail_call {callee}({arguments})";
        /// Returns nothing.
        Return {} "return";
        /// Returns one word.
        ReturnOne { value: Input[UNTYPED] as From } "return {value}";
        /// Returns several words, which are gathered at `scratch`.
        ReturnMany { scratch: Outgoing, values: Arguments as List } "return {values}";
        /// Goes on in tier 0, in some frames whose values are gathered at `scratch`.
        Exit { scratch: Outgoing, values: Arguments as List, frames: Frames } "exit {frames}({values})";
        /// Throws.
        Throw { exception: Argument, landing: Landing } "throw {exception}{landing}";
        /// Traps.
        Trap { code: TrapCode } "trap {code}";
        /// Traps if its test holds.
        TrapIf { test: Test as Condition, code: TrapCode } "trap {code} if {test}";
        /// Takes fuel, and traps if there was less.
        Charge { fuel: Number } "charge {fuel}";
        /// Traps if the deadline has passed.
        CheckDeadline {} "check_deadline";

        /// Counts a call towards the next tier.
        CountCall {} "count_call";
        /// Counts a turn of the `loop` at `offset` towards the next tier. `index` is into
        /// [`Bytecode::patchpoints`](super::Bytecode::patchpoints).
        Patchpoint { offset: ModuleOffset, index: Number, state: State } "patchpoint {offset}";
        /// Counts the condition of the select that follows: first how often it holds, then how often it does not.
        CountChoice { condition: Variable[Type::I32] as From, counts: Counts as Profile } "count_choice {condition}";
        /// Counts how often the instruction that follows is run.
        Tally { count: Count } "tally";
    }};
}
