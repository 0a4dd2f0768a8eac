//! `bindgen!`.

use patchpoint::component::{Component, HasSelf, Linker, Resource, ResourceTable, bindgen};
use patchpoint::{Engine, Result, Store, bail};

use self::test::shop::stock;
use self::test::shop::types::{Marks, Size};
use crate::{ALLOCATOR, wit};

bindgen!({ path: "shop.wit", with: { "test:shop/stock.shelf": Label }, additional_derives: [PartialEq] });

mod waiting {
    patchpoint::component::bindgen!({
        path: "shop.wit",
        imports: { "log": trappable, default: async | trappable },
        exports: { default: async },
        with: { "test:shop/types": super::test::shop::types },
    });
}

const CODE: &str = r#"
    (import "test:shop/stock@1.2.0" "[constructor]shelf" (func $shelf (param i32 i32) (result i32)))
    (import "test:shop/stock@1.2.0" "[method]shelf.take" (func $take (param i32 i32 i32)))
    (import "test:shop/stock@1.2.0" "[resource-drop]shelf" (func $drop (param i32)))
    (import "[export]test:shop/till@1.2.0" "[resource-new]receipt" (func $receipt (param i32) (result i32)))
    (import "$root" "log" (func $log (param i32 i32)))
    (func (export "buy") (param i32 i32 i32) (result i32) (local $shelf i32)
      (call $log (local.get 0) (local.get 1))
      (call $take (local.tee $shelf (call $shelf (local.get 0) (local.get 1))) (local.get 2) (i32.const 16))
      (call $drop (local.get $shelf))
      (i32.const 16))
    (func (export "test:shop/till@1.2.0#[constructor]receipt") (param i32) (result i32) (call $receipt (local.get 0)))
    (func (export "test:shop/till@1.2.0#[method]receipt.number") (param i32) (result i32) (local.get 0))
    ;; The price of the second item, and the length of the note.
    (func (export "test:shop/till@1.2.0#count") (param i32 i32 i32 i32 i32) (result i32) (i32.add (i32.load offset=24 (local.get 0)) (local.get 4)))"#;

fn component(engine: &Engine) -> Component {
    Component::new(
        engine,
        wit::component(&wit::world(include_str!("shop.wit")), &format!("(module {CODE} {ALLOCATOR})")),
    )
    .unwrap()
}

pub struct Label(String);

#[derive(Default)]
struct State {
    table: ResourceTable,
    log: Vec<String>,
}

fn item(name: &str, price: u32) -> Item {
    Item { name: name.into(), price, marks: Marks::ON_SALE, type_: Size::ExtraLarge }
}

impl test::shop::types::Host for State {}
impl stock::Host for State {}

impl stock::HostShelf for State {
    fn new(&mut self, label: String) -> Resource<Label> {
        self.table.push(Label(label)).unwrap()
    }

    fn take(&mut self, shelf: Resource<Label>, count: u8) -> Result<Item, Refusal> {
        if count > 9 {
            Err(Refusal::TooDear(count.into()))
        } else {
            Ok(item(&self.table.get(&shelf).unwrap().0, count.into()))
        }
    }

    fn merge(&mut self, _: Resource<Label>, _: Resource<Label>) -> Option<(i16, char)> {
        None
    }

    fn drop(&mut self, shelf: Resource<Label>) -> Result<()> {
        Ok(self.table.delete(shelf).map(drop)?)
    }
}

impl ShopImports for State {
    fn log(&mut self, text: String) {
        self.log.push(text);
    }
}

#[test]
fn a_world_is_called_and_implemented_in_rusts_types() -> Result<()> {
    let mut store = Store::<State>::default();
    let (mut linker, component) = (Linker::new(store.engine()), component(store.engine()));
    Shop::add_to_linker::<_, HasSelf<_>>(&mut linker, |state| state)?;
    let shop = Shop::instantiate(&mut store, &component, &linker)?;
    assert_eq!(shop.call_buy(&mut store, &String::from("pears"), 3)?, Ok(item("pears", 3)));
    assert_eq!(shop.call_buy(&mut store, "figs", 10)?.unwrap_err().to_string(), "TooDear(10.0)");
    assert!(store.data().log == ["pears", "figs"] && store.data().table.is_empty());

    let till = shop.test_shop_till();
    assert_eq!(till.call_count(&mut store, &vec![item("a", 1), item("b", 20)], Some("abc"))?, 23);
    let receipt = till.receipt().call_constructor(&mut store, 77)?;
    assert_eq!(till.receipt().call_number(&mut store, receipt)?, 77);
    receipt.resource_drop(&mut store)?;

    let error = Shop::instantiate(&mut store, &Component::new(linker.engine(), "(component)")?, &linker).err().unwrap();
    assert_eq!(error.to_string(), "the component does not export `buy`");
    Ok(())
}

type Shelf = Resource<waiting::test::shop::stock::Shelf>;

impl waiting::test::shop::stock::Host for State {}

impl waiting::test::shop::stock::HostShelf for State {
    async fn new(&mut self, _: String) -> Result<Shelf> {
        Ok(Resource::new_own(0))
    }

    async fn take(&mut self, _: Shelf, count: u8) -> Result<Result<Item, Refusal>> {
        if count == 0 { bail!("nothing was asked for") } else { Ok(Err(Refusal::SoldOut)) }
    }

    async fn merge(&mut self, _: Shelf, _: Shelf) -> Result<Option<(i16, char)>> {
        Ok(None)
    }

    async fn drop(&mut self, _: Shelf) -> Result<()> {
        self.log.push("dropped".into());
        Ok(())
    }
}

impl waiting::ShopImports for State {
    fn log(&mut self, _: String) -> Result<()> {
        Ok(())
    }
}

#[test]
fn its_functions_may_be_async_and_may_trap() -> Result<()> {
    let mut store = Store::<State>::default();
    let mut linker = Linker::new(store.engine());
    waiting::Shop::add_to_linker::<_, HasSelf<_>>(&mut linker, |state| state)?;
    let pre = waiting::ShopPre::new(linker.instantiate_pre(&component(store.engine()))?)?;
    pollster::block_on(async {
        let shop = pre.instantiate_async(&mut store).await?;
        assert_eq!(shop.call_buy(&mut store, "figs", 1).await?, Err(Refusal::SoldOut));
        assert_eq!(shop.call_buy(&mut store, "figs", 0).await.unwrap_err().to_string(), "nothing was asked for");
        assert_eq!(store.data().log, ["dropped"]);
        Ok(())
    })
}
