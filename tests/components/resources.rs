//! Resources between a component and the host.

use patchpoint::component::{
    CanonicalTrap, Instance, Linker, Resource, ResourceAny, ResourceTable, ResourceTableError, ResourceType, Val,
};
use patchpoint::{Engine, Store};
use patchpoint_tests::Mode;

use crate::{instantiate, trap};

struct Token;

/// It defines `thing`, whose destructor adds up the representations, and imports `token`.
const COMPONENT: &str = r#"(component
    (import "token" (type $token (sub resource)))
    (import "show" (func $show (param "it" (borrow $token))))
    (core module $tally (global $sum (mut i32) (i32.const 0))
      (func (export "add") (param i32) (global.set $sum (i32.add (global.get $sum) (local.get 0))))
      (func (export "sum") (result i32) (global.get $sum))
      (func (export "same") (param i32) (result i32) (local.get 0)))
    (core instance $tally (instantiate $tally))
    (type $own (resource (rep i32) (dtor (core func $tally "add"))))
    (export $thing "thing" (type $own))
    (core func $new (canon resource.new $own))
    (core func $drop (canon resource.drop $token))
    (core func $show (canon lower (func $show)))
    (func (export "new") (param "n" u32) (result (own $thing)) (canon lift (core func $new)))
    (func (export "look") (param "it" (borrow $thing)) (result u32) (canon lift (core func $tally "same")))
    (func (export "sum") (result u32) (canon lift (core func $tally "sum")))
    (func (export "keep") (param "it" (own $token)) (result u32) (canon lift (core func $tally "same")))
    (func (export "give") (param "index" u32) (result (own $token)) (canon lift (core func $tally "same")))
    (func (export "drop") (param "index" u32) (canon lift (core func $drop)))
    (func (export "show") (param "index" u32) (canon lift (core func $show)))
    (func (export "borrow") (param "it" (borrow $token)) (canon lift (core func $drop)))
    (func (export "hoard") (param "it" (borrow $token)) (result u32) (canon lift (core func $tally "same"))))"#;

/// The store's data lists what was shown and, negated, what was destroyed.
fn start(engine: &Engine) -> (Store<Vec<i64>>, Instance) {
    let (mut store, mut linker) = (Store::new(engine, Vec::new()), Linker::<Vec<i64>>::new(engine));
    let note = |log: &mut Vec<i64>, entry| {
        log.push(entry);
        Ok(())
    };
    linker
        .root()
        .resource("token", ResourceType::host::<Token>(), move |mut store, number| {
            note(store.data_mut(), -i64::from(number))
        })
        .unwrap();
    linker
        .root()
        .func_wrap("show", move |mut store, (it,): (Resource<Token>,)| note(store.data_mut(), it.rep().into()))
        .unwrap();
    let instance = instantiate(&mut store, &linker, COMPONENT);
    (store, instance)
}

macro_rules! call {
    ($store:ident, $instance:ident, $name:literal($($argument:expr)?) -> $results:ty) => {
        $instance.get_typed_func::<_, $results>(&$store, $name).and_then(|function| function.call(&mut $store, ($($argument,)?)))
    };
}

#[test]
fn the_hosts_resources_are_given_lent_and_destroyed() {
    for mode in Mode::tiers() {
        let (mut store, it) = start(&mode.engine());
        let indices =
            [7, 8].map(|number| call!(store, it, "keep"(Resource::<Token>::new_own(number)) -> (u32,)).unwrap().0);
        call!(store, it, "show"(indices[1]) -> ()).unwrap();
        call!(store, it, "borrow"(Resource::<Token>::new_borrow(9)) -> ()).unwrap();
        call!(store, it, "drop"(indices[0]) -> ()).unwrap();
        let (back,) = call!(store, it, "give"(indices[1]) -> (ResourceAny,)).unwrap();
        assert_eq!(back.ty(), ResourceType::host::<Token>());
        assert_eq!(back.try_into_resource::<Token>(&mut store).unwrap().rep(), 8);
        assert_eq!(store.data(), &[8, -7]);
        assert_eq!(trap(call!(store, it, "drop"(indices[1]) -> ())), CanonicalTrap::UnknownHandle(2));

        let (mut store, it) = start(&mode.engine());
        assert_eq!(
            trap(call!(store, it, "hoard"(Resource::<Token>::new_own(1)) -> (u32,))),
            CanonicalTrap::BorrowsRemain
        );
    }
}

#[test]
fn a_components_resource_is_the_hosts_until_it_drops_that() {
    let (mut store, it) = start(&Engine::default());
    let (thing,) = call!(store, it, "new"(40_u32) -> (ResourceAny,)).unwrap();
    assert_eq!(Some(thing.ty()), it.get_resource(&store, "thing"));
    assert_eq!(call!(store, it, "look"(thing) -> (u32,)).unwrap(), (40,));

    // A value that is refused leaves the instance as it was.
    let ((mut other_store, other), keep) = (start(store.engine()), it.get_func(&store, "keep").unwrap());
    let (foreign,) = call!(other_store, other, "new"(1_u32) -> (ResourceAny,)).unwrap();
    for wrong in [Val::Resource(thing), Val::Resource(foreign), Val::U32(1)] {
        assert!(keep.call(&mut store, &[wrong], &mut [Val::U32(0)]).unwrap_err().to_string().contains("type mismatch"));
    }
    assert!(foreign.resource_drop(&mut store).is_err());
    thing.resource_drop(&mut store).unwrap();
    assert!(thing.resource_drop(&mut store).is_err());
    assert_eq!(call!(store, it, "sum"() -> (u32,)).unwrap(), (40,));
}

#[test]
fn a_table_keeps_a_parent_until_its_children_have_gone() {
    let mut table = ResourceTable::new();
    let parent = table.push(String::from("parent")).unwrap();
    let (child, number) = (table.push_child(5_u8, &parent).unwrap(), parent.rep());
    assert_eq!(table.get(&Resource::<u8>::new_borrow(number)), Err(ResourceTableError::WrongType));
    assert_eq!(table.delete(parent), Err(ResourceTableError::HasChildren));
    assert_eq!(table.delete(child), Ok(5));
    assert_eq!(table.delete(Resource::<String>::new_own(number)).unwrap(), "parent");
    assert!(table.is_empty());
}
