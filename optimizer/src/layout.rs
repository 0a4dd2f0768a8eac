//! What compiled code knows of the runtime: where things are, never their addresses. Each processor's calling convention
//! is in [`crate::isa`], and names the two *stub registers* that carry the operands of a stub.

/// The size of a slot in a frame, of a word in the buffer, and of an entry in a table.
pub const WORD: u32 = 8;

/// The write barrier sets one byte for each so many bytes of the heap, by the low 32 bits of their addresses.
pub const CARD: u32 = 1024;

/// How far an access may be from the address that its instruction is based on: see [`crate::ir::Op::Nearby`]. At least this many
/// bytes before a memory must fault, as those after it do.
pub const NEARBY: u32 = 1 << 20;

/// The first byte of such an instruction on x86-64: a prefix that means nothing to the processor.
pub const NEARBY_PREFIX: u8 = 0x3e;

/// Byte offsets into the runtime's structures, for one module.
#[derive(Clone, Copy, Debug, Default)]
pub struct Layout {
    /// In the context: the lowest address that the stack pointer may have once a frame is set up.
    pub stack_limit: u32,
    /// In the context: the address of the epoch, which other threads advance.
    pub epoch: u32,
    /// In the context: the epoch at which code stops. Another thread may lower it.
    pub deadline: u32,
    /// In the context: the bytes of the memory, as 64 bits, unless that is shared.
    pub memory_length: u32,
    /// In the context: the address of that length for a shared memory, which other threads raise.
    pub shared_length: u32,
    /// In the context: which copy of its counts baseline code uses in a module with a shared memory, times [`WORD`], as 64 bits.
    pub stripe: u32,
    /// In the context: how many more edges that their profile never saw may be taken before
    /// [`Stubs::report_unseen_edges`] is called, as 32 bits.
    pub unseen_edge_countdown: u32,
    /// In the context: the address of the buffer.
    pub buffer: u32,
    /// In the context: a word for each global. An imported global's word holds the address of its value.
    pub globals: u32,
    /// In the context: the address of each table.
    pub tables: u32,
    /// In the context: the address of each imported function's reference.
    pub imports: u32,
    /// In the context: the address of each memory.
    pub memories: u32,
    /// In a memory: the address of its bytes.
    pub far_base: u32,
    /// In a memory: its length, as 64 bits, unless it is shared.
    pub far_length: u32,
    /// In a shared memory: the address of its length.
    pub far_shared_length: u32,
    /// In the context: the address of a word for each data segment. Its lower half has where the segment starts among the module's bytes, and
    /// its upper half the length, which is 0 once it is dropped.
    pub data_spans: u32,
    /// In the context: the address of the module's bytes.
    pub module_bytes: u32,
    /// In the context: the address of the memory's bytes.
    pub memory_base: u32,
    /// In the context: the address of a word for each type, with the address of its descriptor.
    pub descriptors: u32,
    /// In the context: the address of the descriptor of null and the `i31`s.
    pub no_descriptor: u32,
    /// In the context: the address of the heap's free runs, one for each multiple of 8 bytes from 0.
    pub runs: u32,
    /// The size of a run, which begins with the address of its first free byte.
    pub run_size: u32,
    /// In a run: the address of its end.
    pub run_end: u32,
    /// In the context: the operand of [`Stubs::refill`], as 32 bits.
    pub wanted: u32,
    /// In the context: the address of the write barrier's [cards](CARD).
    pub cards: u32,
    /// In a table: the address of its entries, each the address of a reference or 0.
    pub table_entries: u32,
    /// In a table: its length, as 64 bits.
    pub table_length: u32,
    /// In the context: the *flat table*, a copy of the first entries of the first table. It has a *key* for each, and then the address
    /// of each one's function. The key of one of the instance's own functions is the complement of its reference's type and index,
    /// as one word. Any other key is 0.
    pub flat_keys: u32,
    /// How many entries that has, perhaps none.
    pub flat_length: u32,
    /// In a table: the address of the keys of its flat copy, in any instance.
    pub table_flat_keys: u32,
    /// In a table: the length of that copy, as 64 bits; 0 if it has none.
    pub table_flat_length: u32,
    /// In a table: the context that has the copy.
    pub table_flat_owner: u32,
    /// In a function reference: its instance's context.
    pub reference_context: u32,
    /// In a function reference: the address of its function.
    pub reference_function: u32,
    /// In a function reference: its [`crate::wasm::ModuleInfo::canonical`] type in its own module, as 32 bits.
    pub reference_type: u32,
    /// In a function reference: its index in its own module, as 32 bits. It follows the type.
    pub reference_index: u32,
    /// In a function: its native entry, which expects the function's address in the first stub register.
    pub function_native: u32,
    /// In the context: the addresses of the stubs.
    pub stubs: Stubs,
}

/// The runtime's entry points, as offsets into the context. Each follows the calling convention.
#[derive(Clone, Copy, Debug, Default)]
pub struct Stubs {
    /// Calls the reference in the first stub register, of any instance or of the host. It may be jumped to, as a tail call.
    pub call_reference: u32,
    /// The same, after checking that the reference is not null and has the type whose index is in the second stub register,
    /// or a subtype. It traps at its return address, so a tail call that might fail uses [`Stubs::check_reference`] first.
    pub call_checked: u32,
    /// The same for baseline code, which counts the call's [targets](crate::bytecode::Counted::Targets). The upper half of the
    /// second stub register has the byte offset of those counts among the function's.
    pub call_counted: u32,
    /// Only the check of [`Stubs::call_checked`]. It changes no register but the second stub register, and needs no
    /// alignment.
    pub check_reference: u32,
    /// Runs the builtin whose [number](crate::wasm::Builtin::number) is in the first stub register, with its immediates in
    /// the halves of the sixth integer argument, the first below.
    pub builtin: u32,
    /// Finds a free run for objects of the size in [`Layout::wanted`], or traps. It changes no register.
    pub refill: u32,
    /// `memory.copy`.
    pub memory_copy: u32,
    /// `memory.fill`.
    pub memory_fill: u32,
    /// Throws the exception that is its argument.
    pub throw: u32,
    /// Called when native code keeps taking edges that its profile never saw. It changes no register, and needs no
    /// alignment.
    pub report_unseen_edges: u32,
    /// The same when code that [defers inlining](crate::PassOptions::defers_inlining) keeps being called. The two share a countdown.
    pub report_calls: u32,
    /// Called when the fuel has run out, which the host may remedy. It changes no register, and needs no alignment. It returns
    /// to the trap that follows the call, or past that if the code may go on. On x86-64 it takes the red zone off the stack as it does.
    pub out_of_fuel: u32,
    /// The same when the deadline has passed.
    pub past_deadline: u32,
    /// Takes the place of the calling function, as a tail call would, and goes on in tier 0. It needs no alignment. The instruction
    /// after the call names the exit's description: its length in bytes as 16 bits, the number of its
    /// [places](crate::machine::ExitPlace), those of the callee-saves and then of the values, and its frames.
    pub exit: u32,
    /// Serves the [request](crate::machine::BaselineRequest) whose number is in the first stub register.
    pub baseline: u32,
}
