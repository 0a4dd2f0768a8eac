//! Lets background work use a value without keeping it alive for longer than that work takes to notice.

use std::sync::{Arc, Mutex, Weak};

use crate::sys::lock;

/// A weak reference that several threads may use at once, and still each tell whether the value has a real owner.
///
/// If each upgraded it by itself, they would take each other for owners. So all share one strong reference, the loan.
pub(crate) struct Lender<T> {
    value: Weak<T>,
    loan: Mutex<Weak<Arc<T>>>,
}

impl<T> Lender<T> {
    pub fn new(value: &Weak<T>) -> Arc<Self> {
        Arc::new(Self { value: value.clone(), loan: Mutex::default() })
    }

    /// Runs `work` if the value has an owner. It gets the value, and a way to ask whether that is still so.
    pub fn lend(&self, work: impl FnOnce(&T, &dyn Fn() -> bool)) {
        let mut shared = lock(&self.loan);
        let Some(loan) = shared.upgrade().or_else(|| self.value.upgrade().map(Arc::new)) else { return };
        *shared = Arc::downgrade(&loan);
        drop(shared);
        let is_owned = || Arc::strong_count(&*loan) > 1;
        if is_owned() {
            work(&loan, &is_owned);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn borrowers_are_not_taken_for_owners() {
        let owner = Arc::new(7);
        let (lender, mut answers) = (Lender::new(&Arc::downgrade(&owner)), Vec::new());
        lender.lend(|_, first| {
            lender.lend(|&value, second| {
                answers.extend([value == 7, first(), second()]);
                drop(owner);
                answers.extend([first(), second()]);
                lender.lend(|_, _| panic!("it has no owner"));
            });
        });
        assert_eq!(answers, [true, true, true, false, false]);
        assert_eq!(lender.value.strong_count(), 0);
    }
}
