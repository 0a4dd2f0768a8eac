//! The steps on vectors. They have one form, with operands in slots, which tier 0 uses too since it knows its stack's
//! height.

use std::marker::PhantomData;

use patchpoint_optimizer::wasm::{self, Type, VectorBytes, VectorOp};

use super::compute::steps;
use super::machine::{Flow, Handler, Machine, Step, Stop, handler};
use super::operands::{Argument, OnlySlot, Sink, Source};

steps! {
    Operation<Op: wasm::Vector>(m) {
        let params = const { Op::OP.params() };
        let operands = [read(m, params.first()), read(m, params.get(1)), read(m, params.get(2))];
        let lane = if const { Op::OP.has_lane() } { m.word() } else { 0 };
        let result = Op::evaluate(operands, lane as usize);
        match const { Op::OP.result() } {
            Type::V128 => write(m, result),
            ty => OnlySlot::write(m, ty, u128::from_le_bytes(result) as u64),
        }
        Ok(Flow::Next)
    }

    Copy(m) {
        let vector = read(m, Some(&Type::V128));
        write(m, vector);
        Ok(Flow::Next)
    }

    Constant(m) {
        let bits = u128::from(m.double_word()) | u128::from(m.double_word()) << 64;
        write(m, bits.to_le_bytes());
        Ok(Flow::Next)
    }

    Load<Address: Source>(m) {
        let (address, offset) = (Address::read(m, Type::I32) as u32, m.word());
        let slot = m.word();
        m.load_vector(address, offset, slot)?;
        Ok(Flow::Next)
    }

    Store<Address: Source>(m) {
        let vector = read(m, Some(&Type::V128));
        let (address, offset) = (Address::read(m, Type::I32) as u32, m.word());
        m.store(address, offset, vector)?;
        Ok(Flow::Next)
    }
}

#[inline(always)]
fn read(m: &mut Machine, ty: Option<&Type>) -> VectorBytes {
    match ty {
        None => [0; 16],
        Some(Type::V128) => {
            let slot = m.word();
            m.get_vector(slot)
        }
        Some(&ty) => u128::from(Argument::read(m, ty)).to_le_bytes(),
    }
}

#[inline(always)]
fn write(m: &mut Machine, vector: VectorBytes) {
    let slot = m.word();
    m.set_vector(slot, vector);
}

/// The handler of an operation.
pub(super) fn handler_of(op: VectorOp) -> Handler {
    struct Find;
    impl wasm::VectorVisitor for Find {
        type Output = Handler;
        fn visit<O: wasm::Vector>(self) -> Handler {
            handler::<Operation<O>>()
        }
    }
    op.visit(Find)
}
