//! Structs, arrays and exceptions that the host makes and reads.

use std::sync::Arc;

use patchpoint::{
    ArrayRef, ArrayRefPre, ArrayType, AsContextMut, Caller, ExnRef, ExnRefPre, ExnType, ExternRef, FieldType, Func,
    GcRef, Mutability, Result, RootScope, Rooted, StorageType, Store, StructRef, StructRefPre, StructType, Tag,
    ThrownException, Val, ValType,
};

use crate::{in_every_mode, instantiate};

const PROGRAM: &str = r#"(module
  (type $pair (struct (field i8) (field (mut anyref)) (field f64)))
  (type $numbers (array (mut i16)))
  (func (export "sum") (param (ref $pair)) (result f64)
    (f64.add (struct.get $pair 2 (local.get 0)) (f64.convert_i32_s (i32.add (struct.get_s $pair 0 (local.get 0))
      (array.get_u $numbers (ref.cast (ref $numbers) (struct.get $pair 1 (local.get 0))) (i32.const 1))))))
  (func (export "make") (result (ref $pair))
    (struct.new $pair (i32.const 200) (array.new_fixed $numbers 2 (i32.const 5) (i32.const 6)) (f64.const 0.5))))"#;

fn field(mutability: Mutability, ty: impl Into<StorageType>) -> FieldType {
    FieldType::new(mutability, ty.into())
}

#[test]
fn the_hosts_objects_are_the_programs() {
    in_every_mode(|engine| {
        let mut store = Store::new(engine, ());
        let instance = instantiate(&mut store, PROGRAM, &[]);
        let sum = instance.get_typed_func::<Rooted<StructRef>, f64>(&store, "sum").unwrap();
        let fields = [
            field(Mutability::Const, StorageType::I8),
            field(Mutability::Var, ValType::ANYREF),
            field(Mutability::Const, ValType::F64),
        ];
        let pair_type = StructType::new(engine, fields).unwrap();
        let pairs = StructRefPre::new(&mut store, pair_type.clone());
        let arrays = ArrayRefPre::new(&mut store, ArrayType::new(engine, field(Mutability::Var, StorageType::I16)));

        let pair = StructRef::new(&mut store, &pairs, &[Val::I32(-3), Val::AnyRef(None), 0.25.into()]).unwrap();
        // An old object is made to hold the only reference to a new one.
        store.gc(None).unwrap();
        let mut scope = RootScope::new(&mut store);
        let numbers = ArrayRef::new(&mut scope, &arrays, &Val::I32(7), 3).unwrap();
        numbers.set(&mut scope, 1, Val::I32(0x1_0010)).unwrap();
        pair.set_field(&mut scope, 1, numbers.into()).unwrap();
        drop(scope);
        let made = instance.get_typed_func::<(), StructRef>(&store, "make").unwrap().call(&mut store, ()).unwrap();
        assert_eq!(sum.call(&mut store, pair).unwrap(), 13.25);
        assert!(numbers.len(&store).is_err());

        assert!(made.matches_ty(&store, &pair_type).unwrap() && !StructRef::ref_eq(&store, &made, &pair).unwrap());
        assert_eq!(made.field(&store, 0).unwrap().unwrap_i32(), 200);
        let inner = made.field(&store, 1).unwrap().unwrap_anyref().unwrap().unwrap_array(&store).unwrap();
        assert_eq!(inner.elems(&store).unwrap().map(|value| value.unwrap_i32()).collect::<Vec<_>>(), [5, 6]);

        let refused = [
            made.set_field(&mut store, 0, Val::I32(1)),
            made.set_field(&mut store, 1, Val::I32(1)),
            made.field(&store, 3).map(drop),
            inner.set(&mut store, 2, Val::I32(1)),
            inner.get(&store, u32::MAX).map(drop),
            StructRef::new(&mut store, &pairs, &[Val::I32(1)]).map(drop),
            ArrayRef::new_fixed(&mut store, &arrays, &[Val::I64(1)]).map(drop),
            ArrayRef::new_fixed(Store::new(engine, ()), &arrays, &[]).map(drop),
            sum.call(Store::new(engine, ()), pair).map(drop),
        ];
        assert!(refused.iter().all(Result::is_err), "{refused:?}");
    });
}

#[test]
fn an_owned_reference_outlives_its_scope_and_no_more() {
    let (mut store, value) = (Store::<()>::default(), Arc::new(()));
    let mut scope = RootScope::new(&mut store);
    let owned = ExternRef::new(&mut scope, value.clone()).unwrap().to_owned_rooted(&mut scope).unwrap();
    drop(scope);
    let clone = owned.clone();
    drop(owned);
    store.gc(None).unwrap();
    assert!(clone.data(&store).unwrap().unwrap().is::<Arc<()>>());
    drop(clone);
    store.gc(None).unwrap();
    assert_eq!(Arc::strong_count(&value), 1);
}

#[test]
fn exceptions_cross_in_both_directions() {
    let text = r#"(module (import "" "tag" (tag $tag (param i32 v128 f64))) (import "" "throw" (func $throw))
        (func (export "catch") (result i32 v128 f64) (try_table (catch $tag 0) (call $throw)) unreachable)
        (func (export "throw") (throw $tag (i32.const 4) (v128.const i64x2 5 6) (f64.const 7))))"#;
    in_every_mode(|engine| {
        let mut store = Store::new(engine, ());
        let ty = ExnType::new(engine, [ValType::I32, ValType::V128, ValType::F64]).unwrap();
        let (tag, pre) = (Tag::new(&mut store, &ty.tag_type()).unwrap(), ExnRefPre::new(&mut store, ty));
        assert!(ExnRef::new(&mut store, &pre, &tag, &[Val::I32(1); 3]).is_err());
        let throw = Func::wrap(&mut store, move |mut caller: Caller<'_, ()>| -> Result<()> {
            let exception =
                ExnRef::new(&mut caller, &pre, &tag, &[Val::I32(1), Val::V128((2 << 64).into()), 3.0.into()])?;
            Ok(caller.as_context_mut().throw(exception)?)
        });
        let instance = instantiate(&mut store, text, &[tag.into(), throw.into()]);
        let numbers =
            |values: &[Val]| (values[0].unwrap_i32(), values[1].unwrap_v128().as_u128(), values[2].unwrap_f64());

        let mut results = [Val::I32(0); 3];
        instance.get_func(&store, "catch").unwrap().call(&mut store, &[], &mut results).unwrap();
        assert_eq!(numbers(&results), (1, 2 << 64, 3.0));
        assert!(!store.has_pending_exception());

        let error = instance.get_func(&store, "throw").unwrap().call(&mut store, &[], &mut []).unwrap_err();
        assert!(error.is::<ThrownException>());
        store.gc(None).unwrap();
        let exception = store.take_pending_exception().unwrap();
        assert!(Tag::eq(&exception.tag(&store).unwrap(), &tag, &store));
        assert_eq!(numbers(exception.fields(&store).unwrap().as_slice()), (4, 6 << 64 | 5, 7.0));
        assert!(store.take_pending_exception().is_none());
    });
}
