//! The core functions through which a component does all this.

use super::tasks::Wait;
use super::waitables::{Kind, Waitable, WaitableSet};
use super::{Direction, Scheduler};
use crate::Result;
use crate::component::calls::Running;
use crate::component::guest::Guest;
use crate::component::handles::Entry;
use crate::component::plan::{Nested, Options};
use crate::component::{CanonicalTrap, Type};
use crate::runtime::{Runtime, Words};

/// Each `Type` but that of `task.return` is a stream's or a future's.
#[derive(Clone)]
pub enum Builtin {
    GetContext(usize),
    SetContext(usize),
    ChangeBackpressure(i16),
    Return(Type, Options),
    CancelTask,
    Yield,
    NewSet,
    TakeEvent { options: Options, waits: bool },
    DropSet,
    Join,
    CancelSubtask { is_async: bool },
    DropSubtask,
    NewPipe(Type),
    Copy(Type, Direction, Options),
    CancelCopy { ty: Type, direction: Direction, is_async: bool },
    DropEnd(Type, Direction),
}

impl Builtin {
    /// Whether a `realloc` or a `post-return` function may call it.
    pub fn stays_inside(&self) -> bool {
        matches!(self, Self::GetContext(_) | Self::SetContext(_) | Self::ChangeBackpressure(_))
    }

    /// Its arguments are in `words`, and its result goes there.
    pub fn run(&self, runtime: &Runtime, instance: &Running, owner: Nested, words: Words) -> Result<()> {
        let (state, scheduler) = (&instance.nested[owner.0], || Scheduler::of(runtime));
        let (handles, turns, argument) = (&state.handles, &state.turns, |index| words.get(index) as u32);
        let subtask = || handles.borrow().waitable(argument(0), |it| matches!(it.kind, Kind::Subtask(_)));
        let end = |ty, direction| handles.borrow().waitable(argument(0), |it: &Waitable| it.is_end(ty, direction));
        let (give, free) = (|result: u32| words.set(0, result.into()), || handles.borrow_mut().free(argument(0)));
        match *self {
            Self::GetContext(slot) => give(turns.context.get()[slot]),
            Self::SetContext(slot) => turns.context.as_array_of_cells()[slot].set(argument(0)),
            Self::ChangeBackpressure(by) => turns.change_backpressure(by)?,
            Self::Return(ref ty, options) => {
                turns.current().ok_or(CanonicalTrap::WrongReturn)?.give_result(ty, options, words)?
            }
            Self::CancelTask => turns.current().ok_or(CanonicalTrap::WrongCancel)?.give_up()?,
            Self::Yield => turns.current().map_or(Ok(()), |task| task.block(Wait::Yield)).map(|()| give(0))?,

            Self::NewSet => give(handles.borrow_mut().add(runtime, Entry::Set(WaitableSet::new(scheduler())?))?),
            Self::TakeEvent { options, waits } => {
                let set = handles.borrow().set(argument(0))?;
                if waits && !set.has_event() {
                    turns.current().ok_or(CanonicalTrap::CannotBlock)?.block(Wait::Set(set.clone()))?;
                }
                let ([code, rest @ ..], mut guest) = (set.take_event()?.0, Guest::new(runtime, instance, options)?);
                for (word, offset) in rest.into_iter().zip([0, 4]) {
                    guest.write_bits(
                        guest.slot_at(&Type::U32, argument(1).saturating_add(offset).into())?,
                        word.into(),
                    )?;
                }
                give(code);
            }
            Self::DropSet => {
                handles.borrow().set(argument(0))?.check_unused()?;
                free();
            }
            Self::Join => {
                let (waitable, index) = (handles.borrow().waitable(argument(0), |_| true)?, argument(1));
                waitable.join((index != 0).then(|| handles.borrow().set(index)).transpose()?)?;
            }

            Self::CancelSubtask { is_async } => give(subtask()?.cancel_subtask(is_async)?),
            Self::DropSubtask => subtask()?.drop_subtask().map(|()| free())?,

            Self::NewPipe(ref ty) => words.set(0, scheduler().new_pipe(instance, owner, ty)?),
            Self::Copy(ref ty, direction, options) => {
                let length = if let Type::Future(_) = ty { 1 } else { argument(2) as usize };
                give(end(ty, direction)?.copy(options, argument(1) as usize, length)?);
            }
            Self::CancelCopy { ref ty, direction, is_async } => give(end(ty, direction)?.cancel_copy(is_async)?),
            Self::DropEnd(ref ty, direction) => end(ty, direction)?.drop_end().map(|()| free())?,
        }
        Ok(())
    }
}
