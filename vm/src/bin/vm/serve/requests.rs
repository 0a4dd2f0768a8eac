//! One request, from its store to its status.
//!
//! The component runs in its connection's own task until it has answered. Most have finished by then, so their response goes out in one
//! write, and no other thread is woken. One that goes on writing its body gets a task of its own.

use std::sync::Arc;
use std::time::{Duration, Instant};

use hyper::body::Incoming;
use hyper::{Request, Response, StatusCode};
use patchpoint::component::ResourceTable;
use patchpoint::wasi::I32Exit;
use patchpoint::wasi::p2::http::{Body, Proxy};
use patchpoint::{Engine, Error, Result, Trap, UpdateDeadline, format_err};
use tokio::sync::{Semaphore, oneshot};

use crate::failure::Failure;
use crate::host::{Context, GrantOptions, Host};
use crate::settings::Settings;

pub struct Server {
    pub engine: Engine,
    pub proxy: Proxy<Host>,
    pub grants: GrantOptions,
    pub settings: Settings,
    pub timeout: Duration,
    /// A permit for each request that may be handled at once, and how many those are.
    pub places: Arc<Semaphore>,
    pub most: u32,
}

fn refusal(status: StatusCode) -> Response<Body> {
    let mut response = Response::default();
    *response.status_mut() = status;
    response
}

/// Logs why a request failed, and gives the status for that.
fn failed(subject: &str, error: &Error) -> StatusCode {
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
            let _place = place;
            self.run(request, sender).await.map_err(|error| failed(&own_subject(), &error))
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

    async fn run(&self, request: Request<Incoming>, sender: oneshot::Sender<Result<Response<Body>>>) -> Result<()> {
        let mut builder = self.grants.builder(&self.settings).map_err(|failure| Error::msg(failure.message()))?;
        let mut store =
            Host::store(&self.engine, Context::Components(builder.build(), ResourceTable::new()), &self.settings)?;
        // Code that computes stops here, with a backtrace. Code that waits is dropped below.
        let (start, timeout) = (Instant::now(), self.timeout);
        store.epoch_deadline_callback(move |_| match start.elapsed() < timeout {
            true => Ok(UpdateDeadline::YieldCustom(1, Box::pin(tokio::task::yield_now()))),
            false => Ok(UpdateDeadline::Interrupt),
        });
        let handled = self.proxy.handle(&mut store, request, |answer| drop(sender.send(answer)));
        match tokio::time::timeout(timeout, handled).await.unwrap_or_else(|_| Err(Trap::Interrupt.into())) {
            Err(error) if error.downcast_ref() == Some(&I32Exit(0)) => Ok(()),
            outcome => outcome,
        }
    }
}
