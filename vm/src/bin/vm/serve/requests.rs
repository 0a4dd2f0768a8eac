//! One request, from its store to its status.
//!
//! The component runs in its connection's own task until it has answered. Most have finished by then, so their response goes out in one
//! write, and no other thread is woken. One that goes on writing its body gets a task of its own.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use hyper::body::Incoming;
use hyper::{Request, Response, StatusCode};
use patchpoint::component::{Accessor, InstancePre, ResourceTable};
use patchpoint::wasi::I32Exit;
use patchpoint::wasi::p2::http::{Body, Proxy};
use patchpoint::wasi::p3::http::Service;
use patchpoint::{Engine, Error, Result, Store, Trap, UpdateDeadline, format_err};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

use super::reuse::{Pool, ReuseOptions};
use crate::failure::Failure;
use crate::host::{Context, GrantOptions, Host};
use crate::settings::Settings;

pub struct Server {
    pub engine: Engine,
    pub handler: Handler,
    pub grants: GrantOptions,
    pub settings: Settings,
    pub timeout: Duration,
    /// A permit for each request that may be handled at once, and how many those are.
    pub places: Arc<Semaphore>,
    pub most: u32,
}

pub enum Handler {
    /// With these two, each request gets an instance of its own.
    Proxy(Proxy<Host>),
    Service(InstancePre<Host>),
    Reused(Pool),
}

/// A request that has been admitted.
pub struct Exchange {
    pub request: Request<Incoming>,
    pub answer: oneshot::Sender<Result<Response<Body>>>,
    pub place: OwnedSemaphorePermit,
}

impl Handler {
    pub fn new(pre: InstancePre<Host>, reuse: ReuseOptions) -> Result<Self> {
        match (Service::entry_of(pre.component()), reuse.in_all()) {
            (Some(_), 1) => Ok(Self::Service(pre)),
            (Some(_), _) => Ok(Self::Reused(Pool::new(pre, reuse))),
            (None, 1) => {
                Proxy::new(pre).map(Self::Proxy).map_err(|error| format_err!("{error}, nor wasi:http/handler@0.3"))
            }
            (None, _) => {
                Err(format_err!("only a component that exports wasi:http/handler@0.3 can have its instances reused"))
            }
        }
    }
}

pub async fn finish_tasks(accessor: &Accessor<Host>) {
    std::future::poll_fn(|context| accessor.poll_no_interesting_tasks(context)).await;
}

/// An exit with success is no failure.
pub fn unless_exited(outcome: Result<()>) -> Result<()> {
    outcome.or_else(|error| if error.downcast_ref() == Some(&I32Exit(0)) { Ok(()) } else { Err(error) })
}

fn refusal(status: StatusCode) -> Response<Body> {
    let mut response = Response::default();
    *response.status_mut() = status;
    response
}

/// Logs why a request failed, and gives the status for that.
pub fn failed(subject: &str, error: &Error) -> StatusCode {
    let failure = Failure::of_trap(&format!("{subject}: "), error);
    let status = if failure.is_timeout() { StatusCode::GATEWAY_TIMEOUT } else { StatusCode::INTERNAL_SERVER_ERROR };
    failure.report();
    status
}

impl Server {
    pub async fn answer(self: Arc<Self>, request: Request<Incoming>) -> Response<Body> {
        let Ok(place) = self.places.clone().try_acquire_owned() else {
            return refusal(StatusCode::SERVICE_UNAVAILABLE);
        };
        let ((sender, mut receiver), line) = (oneshot::channel(), (request.method().clone(), request.uri().clone()));
        // Without its query, which may hold secrets.
        let subject = move || format!("{} {}", line.0, line.1.path());
        let own_subject = subject.clone();
        let mut run = Box::pin(async move {
            self.run(Exchange { request, answer: sender, place }).await.map_err(|error| failed(&own_subject(), &error))
        });
        let (answer, outcome) = tokio::select! {
            biased;
            outcome = &mut run => (receiver.try_recv().ok(), outcome),
            Ok(answer) = &mut receiver => {
                tokio::spawn(run);
                (Some(answer), Ok(()))
            }
        };
        let fault = match (answer, outcome) {
            (Some(Ok(response)), _) if !response.body().is_broken() => return response,
            (_, Err(status)) => return refusal(status),
            (Some(Ok(_)), _) => format_err!("the component did not finish the body of its answer"),
            (Some(Err(error)), _) => error,
            (None, _) => format_err!("the component gave no answer"),
        };
        refusal(failed(&subject(), &fault))
    }

    /// A store whose code stops, with a backtrace, if it computes for too long after its `latest` request came. Code that waits is dropped.
    pub fn store(&self, latest: Arc<Mutex<Instant>>) -> Result<Store<Host>> {
        let mut builder = self.grants.builder(&self.settings).map_err(|failure| Error::msg(failure.message()))?;
        let mut store =
            Host::store(&self.engine, Context::Components(builder.build(), ResourceTable::new()), &self.settings)?;
        let timeout = self.timeout;
        store.epoch_deadline_callback(move |_| match latest.lock().is_ok_and(|start| start.elapsed() < timeout) {
            true => Ok(UpdateDeadline::YieldCustom(1, Box::pin(tokio::task::yield_now()))),
            false => Ok(UpdateDeadline::Interrupt),
        });
        Ok(store)
    }

    async fn run(self: &Arc<Self>, exchange: Exchange) -> Result<()> {
        let store = || self.store(Arc::new(Mutex::new(Instant::now())));
        let handled = async {
            match &self.handler {
                Handler::Reused(pool) => pool.handle(self, exchange).await,
                Handler::Proxy(proxy) => {
                    let Exchange { request, answer, place: _place } = exchange;
                    proxy.handle(&mut store()?, request, |response| drop(answer.send(response))).await
                }
                Handler::Service(pre) => {
                    let (Exchange { request, answer, place: _place }, mut store) = (exchange, store()?);
                    let service = Service::instantiate_async(&mut store, pre).await?;
                    let work = async |accessor: &Accessor<Host>| {
                        service.handle(accessor, request, |response| drop(answer.send(response))).await?;
                        finish_tasks(accessor).await;
                        Ok(())
                    };
                    store.run_concurrent(work).await?
                }
            }
        };
        unless_exited(tokio::time::timeout(self.timeout, handled).await.unwrap_or_else(|_| Err(Trap::Interrupt.into())))
    }
}
