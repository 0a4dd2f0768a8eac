//! A body as text, for people.

use std::fmt::Write;

use wasmparser::Catch as Clause;

use super::{AtomicOp, Body, Cast, CastKind, Instruction, Reader, ReferenceInstruction, Type, VectorInstruction};

/// Deeper nesting is not indented further.
const DEEPEST: usize = 16;

/// An operation's name as the text format has it: `I32TruncF32S` is `i32.trunc_f32_s`.
pub fn spelling(name: &str) -> String {
    let mut spelt = String::new();
    for letter in name.chars() {
        if letter.is_ascii_uppercase() && !spelt.is_empty() {
            let last_word = spelt.rsplit('.').next().unwrap_or_default();
            let is_prefix = last_word == spelt || last_word == "atomic" || last_word.starts_with("rmw");
            spelt.push(if is_prefix { '.' } else { '_' });
        }
        spelt.push(letter.to_ascii_lowercase());
    }
    let joined = ["ext_mul", "ext_add", "and_not", "p_min", "p_max", "q15_mulr"];
    joined
        .iter()
        .fold(spelt, |spelt, words| spelt.replace(&format!(".{words}"), &format!(".{}", words.replace('_', ""))))
}

/// The instructions of a valid body, one to a line, each after its offset.
pub fn list(body: Body) -> wasmparser::Result<String> {
    let mut reader = Reader::new(body, &mut Vec::new())?;
    let (mut text, mut depth) = (String::new(), 0usize);
    while let Some((offset, instruction)) = reader.read()? {
        use Instruction::*;
        depth = depth.saturating_sub(matches!(instruction, Else | Catch(_) | Delegate(_) | End).into());
        let _ = writeln!(text, "{offset:#8x}  {:indent$}{}", "", line(&instruction)?, indent = 2 * depth.min(DEEPEST));
        depth +=
            usize::from(matches!(instruction, Block(_) | Loop(_) | If(_) | TryTable(_) | Try(_) | Catch(_) | Else));
    }
    Ok(text)
}

fn line(instruction: &Instruction) -> wasmparser::Result<String> {
    use Instruction::*;
    let call = |tail: bool| if tail { "return_call" } else { "call" };
    Ok(match *instruction {
        Unreachable | Nop | Else | End | Return | Drop | Select | Unsupported => {
            format!("{instruction:?}").to_lowercase()
        }
        Block(_) => "block".into(),
        Loop(_) => "loop".into(),
        If(_) => "if".into(),
        TryTable(ref table) => table.catches.iter().fold("try_table".into(), |line, catch| match catch {
            Clause::One { tag, label } => format!("{line} (catch {tag} {label})"),
            Clause::OneRef { tag, label } => format!("{line} (catch_ref {tag} {label})"),
            Clause::All { label } => format!("{line} (catch_all {label})"),
            Clause::AllRef { label } => format!("{line} (catch_all_ref {label})"),
        }),
        Try(_) => "try".into(),
        Catch(Some(tag)) => format!("catch {tag}"),
        Catch(None) => "catch_all".into(),
        Delegate(depth) => format!("delegate {depth}"),
        Rethrow(depth) => format!("rethrow {depth}"),
        Br(depth) => format!("br {depth}"),
        BrIf(depth) => format!("br_if {depth}"),
        BrTable(ref table) => {
            let depths = table.targets().chain([Ok(table.default())]).map(|depth| Ok(depth?.to_string()));
            format!("br_table {}", depths.collect::<wasmparser::Result<Vec<_>>>()?.join(" "))
        }
        Call { function, tail } => format!("{} {function}", call(tail)),
        CallIndirect { ty, table, tail } => format!("{}_indirect {table} (type {ty})", call(tail)),
        CallRef { ty, tail } => format!("{}_ref {ty}", call(tail)),
        Reference(instruction) => reference_line(instruction),
        Throw(tag) => format!("throw {tag}"),
        ThrowRef => "throw_ref".into(),
        LocalGet(index) => format!("local.get {index}"),
        LocalSet(index) => format!("local.set {index}"),
        LocalTee(index) => format!("local.tee {index}"),
        GlobalGet(index) => format!("global.get {index}"),
        GlobalSet(index) => format!("global.set {index}"),
        Constant(Type::I32, bits) => format!("i32.const {}", bits as i32),
        Constant(Type::I64, bits) => format!("i64.const {}", bits as i64),
        Constant(Type::F32, bits) => format!("f32.const {:?}", f32::from_bits(bits as u32)),
        Constant(Type::F64, bits) => format!("f64.const {:?}", f64::from_bits(bits)),
        Constant(..) => "ref.null".into(),
        Vector(instruction) => vector_line(instruction),
        Unary(op) => spelling(op.name()),
        Binary(op) => spelling(op.name()),
        Load(op, access) => format!("{} {access}", spelling(op.name())),
        Store(op, access) => format!("{} {access}", spelling(op.name())),
        Atomic(AtomicOp::AtomicFence, _) => "atomic.fence".into(),
        Atomic(op, access) => format!("{} {access}", spelling(op.name())),
        Int128(op) => spelling(op.name()),
        Builtin(builtin) if builtin.second == 0 => format!("{} {}", spelling(builtin.kind.name()), builtin.first),
        Builtin(builtin) => format!("{} {} {}", spelling(builtin.kind.name()), builtin.first, builtin.second),
    })
}

/// An access to part of a vector is shown as the steps that it runs as.
fn vector_line(instruction: VectorInstruction) -> String {
    use VectorInstruction::*;
    match instruction {
        Operation(op, lane) if op.has_lane() => format!("{} {lane}", spelling(op.name())),
        Operation(op, _) => spelling(op.name()),
        Constant([low, high]) => format!("v128.const i64x2 {low:#x} {high:#x}"),
        Shuffle(halves) => halves
            .iter()
            .flat_map(|half| half.to_le_bytes())
            .fold("i8x16.shuffle".into(), |line, lane| format!("{line} {lane}")),
        Load(access) => format!("v128.load {access}"),
        Store(access) => format!("v128.store {access}"),
        LoadPart(load, access, ops) => {
            let load = format!("{} {access}", spelling(load.name()));
            ops.iter().fold(load, |line, op| format!("{line}; {}", spelling(op.name())))
        }
        LoadLane(load, access, op, lane) => {
            format!("{} {access}; {} {lane}", spelling(load.name()), spelling(op.name()))
        }
        StoreLane(store, access, op, lane) => {
            format!("{} {lane}; {} {access}", spelling(op.name()), spelling(store.name()))
        }
    }
}

fn reference_line(instruction: ReferenceInstruction) -> String {
    use ReferenceInstruction::*;
    let target = |cast: Cast| {
        let ty = if cast.kind == CastKind::Defined { cast.ty.to_string() } else { cast.kind.name().to_lowercase() };
        format!("(ref {}{ty})", if cast.is_nullable { "null " } else { "" })
    };
    match instruction {
        StructGet(ty, number) => format!("struct.get {ty} {number}"),
        StructGetS(ty, number) => format!("struct.get_s {ty} {number}"),
        StructSet(ty, number) => format!("struct.set {ty} {number}"),
        ArrayNewFixed(ty, number) => format!("array.new_fixed {ty} {number}"),
        StructNew(ty) => format!("struct.new {ty}"),
        StructNewDefault(ty) => format!("struct.new_default {ty}"),
        ArrayNew(ty) => format!("array.new {ty}"),
        ArrayNewDefault(ty) => format!("array.new_default {ty}"),
        ArrayGet(ty) => format!("array.get {ty}"),
        ArrayGetS(ty) => format!("array.get_s {ty}"),
        ArraySet(ty) => format!("array.set {ty}"),
        ArrayFill(ty) => format!("array.fill {ty}"),
        ArrayLen => "array.len".into(),
        RefI31 => "ref.i31".into(),
        I31GetS => "i31.get_s".into(),
        I31GetU => "i31.get_u".into(),
        RefAsNonNull => "ref.as_non_null".into(),
        RefTest(cast) => format!("ref.test {}", target(cast)),
        RefCast(cast) => format!("ref.cast {}", target(cast)),
        BrOnNull(depth) => format!("br_on_null {depth}"),
        BrOnNonNull(depth) => format!("br_on_non_null {depth}"),
        BrOnCast(depth, cast) => format!("br_on_cast {depth} {}", target(cast)),
        BrOnCastFail(depth, cast) => format!("br_on_cast_fail {depth} {}", target(cast)),
    }
}
