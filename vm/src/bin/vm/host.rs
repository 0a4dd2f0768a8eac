//! What a store of the command line holds, and the options that grant it.

use std::ffi::OsString;

use clap::Args;
use patchpoint::component::{Component, InstancePre, Linker, ResourceTable};
use patchpoint::wasi::{WasiCtx, WasiCtxBuilder, WasiCtxView, WasiP1Ctx, WasiView, p2, p3};
use patchpoint::{Engine, Store, StoreLimits};

use crate::failure::Failure;
use crate::grant::{Grant, split_once};
use crate::settings::Settings;

#[derive(Args)]
pub struct GrantOptions {
    /// Let the program use the directory HOST, which it knows as GUEST; with ::ro only to read; repeatable
    #[arg(long, value_name = "HOST[::GUEST[::ro]]", value_parser = Grant::parser())]
    pub dir: Vec<Grant>,

    /// Give the program a variable, with this value or with the one that it has here; repeatable
    #[arg(long, value_name = "NAME[=VALUE]")]
    env: Vec<OsString>,
}

impl GrantOptions {
    /// All but the arguments.
    pub fn builder(&self, settings: &Settings) -> Result<WasiCtxBuilder, Failure> {
        let mut builder = WasiCtxBuilder::new();
        let streams = [WasiCtxBuilder::inherit_stdin, WasiCtxBuilder::inherit_stdout, WasiCtxBuilder::inherit_stderr];
        for (inherit, _) in streams.into_iter().zip(settings.hidden_streams).filter(|&(_, is_hidden)| !is_hidden) {
            inherit(&mut builder);
        }
        if settings.inherit_env {
            builder.inherit_env();
        }
        if settings.inherit_network {
            builder.inherit_network();
        }
        settings.grants.iter().for_each(|grant| grant(&mut builder));

        for variable in &self.env {
            match split_once(variable, "=") {
                Some((name, _)) if name.is_empty() => return Err(Failure::usage("--env needs a name before the `=`")),
                Some((name, value)) => _ = builder.env(name, value),
                None => _ = std::env::var_os(variable).map(|value| builder.env(variable, value)),
            }
        }
        for Grant { host, guest, perms } in &self.dir {
            builder
                .preopened_dir_with_perms(host, guest, *perms)
                .map_err(|error| Failure::input(format!("cannot open the directory {}: {error}", host.display())))?;
        }
        Ok(builder)
    }
}

/// A store's data.
pub struct Host {
    pub context: Context,
    limits: StoreLimits,
}

pub enum Context {
    Preview1(WasiP1Ctx),
    Components(WasiCtx, ResourceTable),
}

impl Host {
    /// A store with the limits of these settings. Its deadline is one tick away.
    pub fn store(engine: &Engine, mut context: Context, settings: &Settings) -> patchpoint::Result<Store<Self>> {
        if let (Context::Components(_, table), Some(most)) = (&mut context, settings.max_resources) {
            table.set_max_capacity(most);
        }
        let limits = settings.store_limits();
        let mut store = Store::new(engine, Self { context, limits: limits.clone().unwrap_or_default() });
        if limits.is_some() {
            store.limiter(|host| &mut host.limits);
        }
        store.set_epoch_deadline(1);
        settings.hostcall_fuel.into_iter().for_each(|bytes| store.set_hostcall_fuel(bytes));
        settings.fuel.map_or(Ok(()), |fuel| store.set_fuel(fuel)).map(|()| store)
    }

    pub fn preview1(&mut self) -> &mut WasiP1Ctx {
        let Context::Preview1(context) = &mut self.context else {
            unreachable!("a module's store is made with preview 1")
        };
        context
    }

    /// Finds a component's imports in WASI, of which `add_wasi` defines 0.2.
    pub fn link(
        component: &Component,
        settings: &Settings,
        add_wasi: fn(&mut Linker<Self>) -> patchpoint::Result<()>,
    ) -> patchpoint::Result<InstancePre<Self>> {
        let mut linker = Linker::new(component.engine());
        if !settings.no_wasi {
            add_wasi(&mut linker).and_then(|()| p2::http::add_to_linker(&mut linker))?;
        }
        if !settings.no_wasi && !settings.no_p3 {
            p3::add_to_linker(&mut linker).and_then(|()| p3::http::add_to_linker(&mut linker))?;
        }
        if settings.unknown_imports_trap {
            linker.define_unknown_imports_as_traps(component)?;
        }
        linker.instantiate_pre(component)
    }
}

impl WasiView for Host {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        let Context::Components(ctx, table) = &mut self.context else {
            unreachable!("a component's store is made with WASI 0.2")
        };
        WasiCtxView { ctx, table }
    }
}
