//! A module stays as it was when its file was opened.

use std::fs::{self, OpenOptions};
use std::io::Write;

use patchpoint::{Config, Engine, Instance, Module, Store, text};
use tempfile::TempPath;

/// The file of a module whose code, data and names all say 1, and can be made to say 2.
pub struct Rewritten {
    path: TempPath,
    padding: usize,
}

impl Rewritten {
    pub fn new(padding: usize) -> Self {
        let file = Self { path: tempfile::NamedTempFile::new().unwrap().into_temp_path(), padding };
        fs::write(&file.path, file.version(1)).unwrap();
        file
    }

    fn version(&self, number: u8) -> Vec<u8> {
        let text = format!(
            r#"(module (@custom "padding" (before code) "{}") (memory 1) (data $number "\0{number}")
              (func $version_{number} (export "get") (result i32 i32)
                (memory.init $number (i32.const 0) (i32.const 0) (i32.const 1))
                (i32.const {number}) (i32.load8_u (i32.const 0))))"#,
            " ".repeat(self.padding)
        );
        text::assemble(text.as_bytes()).unwrap()
    }

    pub fn open(&self, lazily: bool) -> Module {
        Module::from_file(&Engine::new(Config::new().lazy_validation(lazily)).unwrap(), &self.path).unwrap()
    }

    pub fn rewrite(&self) {
        fs::write(&self.path, self.version(2)).unwrap();
    }

    pub fn check(&self, module: &Module) {
        let mut store = Store::new(module.engine(), ());
        let get = Instance::new(&mut store, module, &[]).unwrap().get_typed_func::<(), (i32, i32)>(&store, "get");
        assert_eq!(get.unwrap().call(&mut store, ()).unwrap(), (1, 1));
        assert_eq!(module.stats()[0].name.as_deref(), Some("version_1"));
    }
}

/// One size that is read, and one that is mapped.
const SIZES: [usize; 2] = [100 << 10, 3 << 20];

#[test]
fn whatever_happens_to_its_file() {
    let changes: [fn(&Rewritten); 3] = [
        Rewritten::rewrite,
        |file| OpenOptions::new().write(true).open(&file.path).unwrap().write_all(&file.version(2)).unwrap(),
        |file| fs::write(&file.path, "").unwrap(),
    ];
    for (padding, lazily) in SIZES.into_iter().zip([true; 2]).chain([(SIZES[1], false)]) {
        for change in changes {
            let file = Rewritten::new(padding);
            let modules = [file.open(lazily), file.open(lazily)];
            change(&file);
            modules.iter().for_each(|module| file.check(module));
        }
    }
}

#[test]
fn also_once_its_lease_has_ended() {
    let file = Rewritten::new(SIZES[1]);
    let module = file.open(true);
    std::thread::sleep(std::time::Duration::from_millis(2200));
    file.rewrite();
    file.check(&module);
}

#[test]
fn even_if_a_writer_had_it_open_already() {
    for padding in SIZES {
        let file = Rewritten::new(padding);
        let mut writer = OpenOptions::new().write(true).open(&file.path).unwrap();
        let module = file.open(true);
        writer.write_all(&file.version(2)).unwrap();
        file.check(&module);
    }
}
