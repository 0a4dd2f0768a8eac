//! The references that the collector starts from, besides those on the stacks.

use std::cell::{Cell, RefCell};
use std::sync::{Arc, Weak};

use hashbrown::HashMap;

use crate::error::bail;
use crate::runtime::{Context, Handle, TableData};
use crate::{HeapType, Result};

#[derive(Default)]
pub(crate) struct Roots {
    instances: RefCell<Vec<Handle<Context>>>,
    tables: RefCell<Vec<Handle<TableData>>>,
    /// The host's globals.
    globals: RefCell<Vec<Handle<Cell<u64>>>>,
    /// What the host was given in the scopes that are open, each with a number that tells it from its successors.
    scoped: RefCell<Vec<(u64, u32)>>,
    /// How many of those still count.
    held: Cell<usize>,
    serial: Cell<u32>,
    /// What the host keeps beyond any scope, by a number that is used once, for as long as it holds the token.
    owned: RefCell<HashMap<u64, (u64, Weak<()>)>>,
    next_owned: Cell<u64>,
}

/// A reference in the host's hands.
#[derive(Clone, Copy)]
pub(crate) enum Held {
    /// An `i31`, which is no object.
    Unboxed(u64),
    Scoped {
        index: usize,
        serial: u32,
    },
    Owned(u64),
}

impl Roots {
    pub fn add_instance(&self, context: Handle<Context>) {
        self.instances.borrow_mut().push(context);
    }

    pub fn each_instance(&self, visit: impl FnMut(&Context)) {
        self.instances.borrow().iter().map(|instance| &**instance).for_each(visit);
    }

    pub fn add_table(&self, table: Handle<TableData>) {
        // Functions are not in the heap.
        if table.ty().element().heap_type().top() != HeapType::Func {
            self.tables.borrow_mut().push(table);
        }
    }

    pub fn add_global(&self, word: Handle<Cell<u64>>) {
        self.globals.borrow_mut().push(word);
    }

    /// Keeps an object until the innermost scope closes.
    pub fn hold(&self, reference: u64) -> Held {
        let (mut scoped, serial) = (self.scoped.borrow_mut(), self.serial.get());
        self.serial.set(serial.wrapping_add(1));
        scoped.truncate(self.held.get());
        scoped.push((reference, serial));
        self.held.set(scoped.len());
        Held::Scoped { index: scoped.len() - 1, serial }
    }

    /// Keeps an object until all clones of the token are dropped.
    pub fn own(&self, reference: u64) -> (Held, Arc<()>) {
        let (mut owned, token) = (self.owned.borrow_mut(), Arc::new(()));
        if owned.len() == owned.capacity() {
            owned.retain(|_, (_, token)| token.strong_count() > 0);
            // The next look is then as many additions away as this one took steps.
            let kept = owned.len();
            owned.reserve(kept);
        }
        let number = self.next_owned.replace(self.next_owned.get() + 1);
        owned.insert(number, (reference, Arc::downgrade(&token)));
        (Held::Owned(number), token)
    }

    pub fn get(&self, held: Held) -> Result<u64> {
        match held {
            Held::Unboxed(reference) => Ok(reference),
            Held::Owned(number) => match self.owned.borrow().get(&number) {
                Some((reference, token)) if token.strong_count() > 0 => Ok(*reference),
                _ => bail!("a reference was used after the `OwnedRooted` that kept it was dropped"),
            },
            Held::Scoped { index, serial } => match self.scoped.borrow()[..self.held.get()].get(index) {
                Some(&(reference, own)) if own == serial => Ok(reference),
                _ => bail!("a reference was used after the end of the `RootScope` or the host function that got it"),
            },
        }
    }

    /// Gives what [`Roots::close_scope`] needs.
    #[inline]
    pub fn open_scope(&self) -> usize {
        self.held.get()
    }

    #[inline]
    pub fn close_scope(&self, scope: usize) {
        self.held.set(scope.min(self.held.get()));
    }

    pub(super) fn scan(&self, mut visit: impl FnMut(u64)) {
        self.each_instance(|instance| instance.each_reference(&mut visit));
        self.tables.borrow().iter().for_each(|table| table.each_element(&mut visit));
        self.globals.borrow().iter().for_each(|global| visit(global.get()));
        self.scoped.borrow()[..self.held.get()].iter().for_each(|&(reference, _)| visit(reference));
        let mut owned = self.owned.borrow_mut();
        owned.retain(|_, (_, token)| token.strong_count() > 0);
        owned.values().for_each(|&(reference, _)| visit(reference));
    }
}
