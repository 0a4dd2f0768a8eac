//! The functions that a component lifts and lowers, and the built-ins that it names.

use wasmparser::component_types::ComponentValType;
use wasmparser::{CanonicalFunction, CanonicalOption, ComponentExternalKind, ExternalKind};

use super::{Frame, Item, Planner, core_space, push};
use crate::component::concurrent::Builtin;
use crate::component::concurrent::Direction::{Read, Write};
use crate::component::plan::{Canonical, CoreIndex, CoreItem, Function, Lifted, Options};
use crate::component::strings::Encoding;
use crate::{FuncType, Result, Unsupported, ValType};

impl Planner<'_> {
    pub(super) fn canonical(&mut self, frame: &mut Frame, function: &CanonicalFunction) -> Result<()> {
        let (own, resource) = (frame.own, |index| frame.types.resource_at(index).expect("it is a resource").index());
        let canonical = match *function {
            CanonicalFunction::Lift { core_func_index, type_index, ref options } => {
                let ty = frame.types.function(frame.types.types.component_any_type_at(type_index).unwrap_func());
                let callee = self.core(frame, ExternalKind::Func, core_func_index);
                let lifted = Lifted { ty, callee, options: self.options(frame, options) };
                self.work += lifted.ty.params().len();
                let index = push(&mut self.plan.lifted, lifted);
                self.add(frame, Item::Function(Function::Lifted(index)));
                return Ok(());
            }
            CanonicalFunction::Lower { func_index, ref options } => {
                let Item::Function(callee) = self.item(frame, ComponentExternalKind::Func, func_index) else {
                    unreachable!("it is a function")
                };
                Canonical::Lower(callee, self.options(frame, options))
            }
            CanonicalFunction::ResourceNew { resource: at } => Canonical::NewResource(own, resource(at)),
            CanonicalFunction::ResourceRep { resource: at } => Canonical::Representation(own, resource(at)),
            CanonicalFunction::ResourceDrop { resource: at } => Canonical::DropResource(own, resource(at)),
            _ => Canonical::Concurrent(own, self.builtin(frame, function)?),
        };
        let (functions, types) =
            (&mut self.spaces[own.0].core_items[core_space(ExternalKind::Func)], frame.types.types);
        let ty = types[types.as_ref().core_function_at(functions.len() as u32)].unwrap_func();
        let [params, results] = [ty.params(), ty.results()].map(|list| list.iter().map(number));
        functions.push(CoreIndex(push(
            &mut self.plan.core_items,
            CoreItem::Canonical(canonical, FuncType::new(self.engine, params, results)),
        )));
        Ok(())
    }

    fn builtin(&self, frame: &mut Frame, function: &CanonicalFunction) -> Result<Builtin> {
        use CanonicalFunction as F;
        let options = match function {
            F::TaskReturn { options, .. }
            | F::StreamRead { options, .. }
            | F::StreamWrite { options, .. }
            | F::FutureRead { options, .. }
            | F::FutureWrite { options, .. } => self.options(frame, options),
            &F::WaitableSetWait { memory } | &F::WaitableSetPoll { memory } => {
                self.options(frame, &[CanonicalOption::Memory(memory)])
            }
            _ => self.options(frame, &[]),
        };
        let types = &mut frame.types;
        let mut at = |index| types.value(types.defined_at(index));
        Ok(match *function {
            F::ContextGet { slot, .. } => Builtin::GetContext(slot as usize),
            F::ContextSet { slot, .. } => Builtin::SetContext(slot as usize),
            F::BackpressureInc => Builtin::ChangeBackpressure(1),
            F::BackpressureDec => Builtin::ChangeBackpressure(-1),
            F::TaskReturn { result, .. } => {
                let result = result.map(|ty| match ty {
                    wasmparser::ComponentValType::Primitive(ty) => ComponentValType::Primitive(ty),
                    wasmparser::ComponentValType::Type(index) => types.defined_at(index),
                });
                Builtin::Return(types.results(result), options)
            }
            F::TaskCancel => Builtin::CancelTask,
            F::ThreadYield => Builtin::Yield,
            F::WaitableSetNew => Builtin::NewSet,
            F::WaitableSetWait { .. } => Builtin::TakeEvent { options, waits: true },
            F::WaitableSetPoll { .. } => Builtin::TakeEvent { options, waits: false },
            F::WaitableSetDrop => Builtin::DropSet,
            F::WaitableJoin => Builtin::Join,
            F::SubtaskCancel { async_ } => Builtin::CancelSubtask { is_async: async_ },
            F::SubtaskDrop => Builtin::DropSubtask,
            F::StreamNew { ty } | F::FutureNew { ty } => Builtin::NewPipe(at(ty)),
            F::StreamRead { ty, .. } | F::FutureRead { ty, .. } => Builtin::Copy(at(ty), Read, options),
            F::StreamWrite { ty, .. } | F::FutureWrite { ty, .. } => Builtin::Copy(at(ty), Write, options),
            F::StreamCancelRead { ty, async_ } | F::FutureCancelRead { ty, async_ } => {
                Builtin::CancelCopy { ty: at(ty), direction: Read, is_async: async_ }
            }
            F::StreamCancelWrite { ty, async_ } | F::FutureCancelWrite { ty, async_ } => {
                Builtin::CancelCopy { ty: at(ty), direction: Write, is_async: async_ }
            }
            F::StreamDropReadable { ty } | F::FutureDropReadable { ty } => Builtin::DropEnd(at(ty), Read),
            F::StreamDropWritable { ty } | F::FutureDropWritable { ty } => Builtin::DropEnd(at(ty), Write),
            _ => return Err(Unsupported("the component's built-ins for threads are not supported".into()).into()),
        })
    }

    fn options(&self, frame: &Frame, given: &[CanonicalOption]) -> Options {
        let ([memory, realloc, post_return, callback], owner) = ([None; 4], frame.own);
        let mut options =
            Options { owner, encoding: Encoding::Utf8, memory, realloc, post_return, is_async: false, callback };
        let function = |index| Some(self.core(frame, ExternalKind::Func, index));
        for option in given {
            match *option {
                CanonicalOption::UTF16 => options.encoding = Encoding::Utf16,
                CanonicalOption::CompactUTF16 => options.encoding = Encoding::Latin1OrUtf16,
                CanonicalOption::Memory(index) => options.memory = Some(self.core(frame, ExternalKind::Memory, index)),
                CanonicalOption::Realloc(index) => options.realloc = function(index),
                CanonicalOption::PostReturn(index) => options.post_return = function(index),
                CanonicalOption::Async => options.is_async = true,
                CanonicalOption::Callback(index) => options.callback = function(index),
                _ => {}
            }
        }
        options
    }
}

/// The canonical ABI has no other core types.
fn number(ty: &wasmparser::ValType) -> ValType {
    match ty {
        wasmparser::ValType::I64 => ValType::I64,
        wasmparser::ValType::F32 => ValType::F32,
        wasmparser::ValType::F64 => ValType::F64,
        _ => ValType::I32,
    }
}
