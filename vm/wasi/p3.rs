//! WASI 0.3.

pub use patchpoint::wasi::p3::add_to_linker;

/// The world `wasi:cli/command`.
pub mod bindings {
    use patchpoint::component::{AsAccessor, Component, Linker};
    use patchpoint::wasi::p3;
    use patchpoint::{AsContextMut, Result};

    /// An instance that exports `wasi:cli/run`.
    #[derive(Clone, Copy, Debug)]
    pub struct Command(Run);

    /// That interface.
    #[derive(Clone, Copy, Debug)]
    pub struct Run(p3::Run);

    impl Command {
        /// Makes an instance, and finds the interface.
        pub async fn instantiate_async<T: 'static>(
            store: impl AsContextMut<Data = T>,
            component: &Component,
            linker: &Linker<T>,
        ) -> Result<Self> {
            p3::Command::instantiate_async(store, component, linker)
                .await
                .map(|command| Self(Run(*command.wasi_cli_run())))
        }

        /// The interface.
        pub fn wasi_cli_run(&self) -> &Run {
            &self.0
        }
    }

    impl Run {
        /// Runs the program in its store's event loop. It says whether it succeeded.
        pub async fn call_run(&self, accessor: impl AsAccessor) -> Result<Result<(), ()>> {
            self.0.call_run_concurrent(accessor).await
        }
    }
}
