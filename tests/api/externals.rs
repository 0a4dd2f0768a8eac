//! Memories, tables, globals and references, as the host and a module see them together.

use std::sync::Arc;

use patchpoint::{
    Engine, ExternRef, Func, Global, GlobalType, Memory, MemoryType, Mutability, Ref, RefType, Store, Table, TableType,
    Trap, Val, ValType,
};

use crate::{in_every_mode, instantiate};

#[test]
fn a_memory_is_shared_and_grows_up_to_its_maximum() {
    const TEXT: &str = r#"(module (import "" "" (memory 1 2))
        (func (export "double") (param i32)
          (i32.store8 (local.get 0) (i32.shl (i32.load8_u (local.get 0)) (i32.const 1)))))"#;
    in_every_mode(|engine| {
        let mut store = Store::new(engine, ());
        let memory = Memory::new(&mut store, MemoryType::new(1, Some(2))).unwrap();
        let double = instantiate(&mut store, TEXT, &[memory.into()]).get_typed_func::<u32, ()>(&mut store, "double");
        let double = double.unwrap();
        assert_eq!(double.call(&mut store, 70_000).unwrap_err().downcast_ref(), Some(&Trap::MemoryOutOfBounds));

        assert_eq!(memory.grow(&mut store, 1).unwrap(), 1);
        assert!(memory.grow(&mut store, 1).is_err());
        assert_eq!((memory.size(&store), memory.data(&store).len()), (2, 2 << 16));
        memory.data_mut(&mut store)[70_000] = 21;
        double.call(&mut store, 70_000).unwrap();
        assert_eq!(memory.data(&store)[70_000], 42);
    });
}

#[test]
fn a_global_is_shared_and_keeps_its_type() {
    const TEXT: &str = r#"(module (import "" "" (global (mut i64)))
        (global (export "constant") i32 (i32.const 1))
        (func (export "negate") (global.set 0 (i64.sub (i64.const 0) (global.get 0)))))"#;
    in_every_mode(|engine| {
        let mut store = Store::new(engine, ());
        let global = Global::new(&mut store, GlobalType::new(ValType::I64, Mutability::Var), Val::I64(0)).unwrap();
        let instance = instantiate(&mut store, TEXT, &[global.into()]);
        let negate = instance.get_typed_func::<(), ()>(&mut store, "negate").unwrap();
        for value in 0..20 {
            global.set(&mut store, Val::I64(value)).unwrap();
            negate.call(&mut store, ()).unwrap();
            assert!(matches!(global.get(&mut store), Val::I64(negated) if negated == -value));
        }
        assert!(global.set(&mut store, Val::I32(0)).is_err());
        assert!(instance.get_global(&mut store, "constant").unwrap().set(&mut store, Val::I32(2)).is_err());
    });
}

#[test]
fn a_table_holds_host_functions() {
    const TEXT: &str = r#"(module (import "" "" (table 1 funcref))
        (func (export "call") (param i32) (result i32) (call_indirect (result i32) (local.get 0))))"#;
    in_every_mode(|engine| {
        let mut store = Store::new(engine, ());
        let table = Table::new(&mut store, TableType::new(RefType::FUNCREF, 1, Some(1000)), Ref::Func(None)).unwrap();
        let call =
            instantiate(&mut store, TEXT, &[table.into()]).get_typed_func::<i32, i32>(&mut store, "call").unwrap();
        assert_eq!(call.call(&mut store, 0).unwrap_err().downcast_ref(), Some(&Trap::IndirectCallToNull));

        let [one, two] = [1, 2].map(|number| Func::wrap(&mut store, move || number));
        table.set(&mut store, 0, Ref::Func(Some(one))).unwrap();
        assert_eq!(table.grow(&mut store, 999, Ref::Func(Some(two))).unwrap(), 1);
        assert_eq!([0, 999].map(|index| call.call(&mut store, index).unwrap()), [1, 2]);

        assert!(table.grow(&mut store, 1, Ref::Func(None)).is_err());
        assert!(table.set(&mut store, 1000, Ref::Func(None)).is_err());
        assert!(table.set(&mut store, 0, Ref::Extern(None)).is_err());
        assert!(table.get(&mut store, 1000).is_none());
    });
}

#[test]
fn an_external_reference_comes_back_as_itself_and_is_dropped_with_its_store() {
    let value = Arc::new("the host's own");
    let mut store = Store::new(&Engine::default(), ());
    let text = r#"(module (func (export "same") (param externref) (result externref) (local.get 0)))"#;
    let same = instantiate(&mut store, text, &[]).get_func(&mut store, "same").unwrap();

    let argument = Val::ExternRef(Some(ExternRef::new(&mut store, Arc::clone(&value)).unwrap()));
    let mut results = [Val::I32(0)];
    same.call(&mut store, &[argument], &mut results).unwrap();
    let [Val::ExternRef(Some(result))] = results else { panic!("{results:?}") };
    assert!(Arc::ptr_eq(result.data(&store).unwrap().unwrap().downcast_ref().unwrap(), &value));

    drop(store);
    assert_eq!(Arc::strong_count(&value), 1);
}
