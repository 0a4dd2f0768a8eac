//! `wasi:io/streams` and `wasi:io/error`, over files, sockets and bodies alike.

use std::sync::Arc;

use super::poll::Subscription;
use crate::component::{ComponentType, Lower, Resource};
use crate::wasi::WasiView;
use crate::wasi::common::interface::{Host, Interfaces};
use crate::wasi::common::poll::Waiting;
use crate::wasi::common::streams::{Cause, Input, Outcome, Output, Stop};
use crate::{Error, Result, bail};

#[derive(ComponentType, Lower)]
#[component(variant)]
enum StreamError {
    LastOperationFailed(Resource<Cause>),
    Closed,
}

/// A stream that has failed is closed from then on.
pub struct Stream<S: ?Sized> {
    inner: Arc<S>,
    is_closed: bool,
}

pub type InputStream = Resource<Stream<dyn Input>>;
pub type OutputStream = Resource<Stream<dyn Output>>;

impl Host<'_> {
    pub fn input(&mut self, inner: Arc<dyn Input>) -> Result<InputStream> {
        Ok(self.table.push(Stream { inner, is_closed: false })?)
    }

    pub fn output(&mut self, inner: Arc<dyn Output>) -> Result<OutputStream> {
        Ok(self.table.push(Stream { inner, is_closed: false })?)
    }

    fn open<S: ?Sized + 'static>(&self, stream: &Resource<Stream<S>>) -> Outcome<Arc<S>> {
        let stream = self.table.get(stream).map_err(Error::from)?;
        if stream.is_closed { Err(Stop::Closed) } else { Ok(stream.inner.clone()) }
    }

    /// Tells the component how an operation on a stream ended.
    fn report<S: ?Sized + 'static, T>(
        &mut self,
        stream: &Resource<Stream<S>>,
        outcome: Outcome<T>,
    ) -> Result<Result<T, StreamError>> {
        let error = match outcome {
            Ok(value) => return Ok(Ok(value)),
            Err(Stop::Trap(error)) => return Err(error),
            Err(Stop::Closed) => StreamError::Closed,
            Err(Stop::Failed(cause)) => StreamError::LastOperationFailed(self.table.push(cause)?),
        };
        self.table.get_mut(stream)?.is_closed = true;
        Ok(Err(error))
    }

    fn with<S: ?Sized + 'static, T>(
        &mut self,
        stream: &Resource<Stream<S>>,
        operation: impl FnOnce(&S, &Waiting) -> Outcome<T>,
    ) -> Result<Result<T, StreamError>> {
        let outcome = self.open(stream).and_then(|inner| operation(&inner, &self.waiting));
        self.report(stream, outcome)
    }

    async fn blocking_read(&mut self, stream: &InputStream, most: u64) -> Result<Result<Vec<u8>, StreamError>> {
        loop {
            match self.with(stream, |input, waiting| input.read(size(most), waiting))? {
                Ok(bytes) if bytes.is_empty() && most > 0 => {}
                result => return Ok(result),
            }
            let input = self.table.get(stream)?.inner.clone();
            self.waiting.for_one(&*input).await?;
        }
    }

    /// Gives the room that there is afterwards.
    async fn flush(&mut self, stream: &OutputStream) -> Result<Result<usize, StreamError>> {
        loop {
            match self.with(stream, |output, _| output.room())? {
                Ok(0) => {}
                result => return Ok(result),
            }
            let output = self.table.get(stream)?.inner.clone();
            self.waiting.for_one(&*output).await?;
        }
    }

    /// Writes so many bytes, which `part` gives by their ranges.
    async fn blocking_write(
        &mut self,
        stream: &OutputStream,
        length: usize,
        mut part: impl FnMut(std::ops::Range<usize>) -> Vec<u8>,
    ) -> Result<Result<(), StreamError>> {
        let mut written = 0;
        loop {
            let end = match self.flush(stream).await? {
                Ok(room) if written < length => written + room.min(length - written),
                result => return Ok(result.map(drop)),
            };
            if let Err(error) = self.with(stream, |output, waiting| output.write(part(written..end), waiting))? {
                return Ok(Err(error));
            }
            written = end;
        }
    }

    /// Ends a splice.
    fn forward(&mut self, to: &OutputStream, bytes: Result<Vec<u8>, StreamError>) -> Result<Result<u64, StreamError>> {
        bytes.map_or_else(
            |error| Ok(Err(error)),
            |bytes| self.with(to, |output, waiting| write_counted(output, bytes, waiting)),
        )
    }
}

fn write_counted(output: &dyn Output, bytes: Vec<u8>, waiting: &Waiting) -> Outcome<u64> {
    let count = bytes.len() as u64;
    output.write(bytes, waiting).map(|()| count)
}

fn size(length: u64) -> usize {
    length.try_into().unwrap_or(usize::MAX)
}

fn check_room(output: &dyn Output, length: usize) -> Outcome<()> {
    let permitted = |room| {
        if length <= room { Ok(()) } else { bail!("a write of {length} bytes exceeds what check-write permits") }
    };
    Ok((permitted(output.room()?) as Result<()>)?)
}

pub fn add<T: WasiView + 'static>(all: &mut Interfaces<T>) -> Result<()> {
    let mut error = all.named("io/error")?;
    error.resource::<Cause>("error")?;
    functions! { error, host:
        "[method]error.to-debug-string"(this: Resource<Cause>) -> String {
            match host.table.get(&this)? {
                Cause::System(error) => error.to_string(),
                #[cfg(feature = "http")]
                Cause::Http(code) => code.to_string(),
            }
        }
    }

    let mut streams = all.named("io/streams")?;
    streams.resource::<Stream<dyn Input>>("input-stream")?;
    streams.resource::<Stream<dyn Output>>("output-stream")?;
    functions! { streams, host:
        "[method]input-stream.read"(this: InputStream, most: u64) -> Result<Vec<u8>, StreamError> {
            host.with(&this, |input, waiting| input.read(size(most), waiting))?
        }
        "[method]input-stream.skip"(this: InputStream, most: u64) -> Result<u64, StreamError> {
            host.with(&this, |input, waiting| input.read(size(most), waiting))?.map(|bytes| bytes.len() as u64)
        }
        async "[method]input-stream.blocking-read"(this: InputStream, most: u64) -> Result<Vec<u8>, StreamError> {
            host.blocking_read(&this, most).await?
        }
        async "[method]input-stream.blocking-skip"(this: InputStream, most: u64) -> Result<u64, StreamError> {
            host.blocking_read(&this, most).await?.map(|bytes| bytes.len() as u64)
        }
        "[method]input-stream.subscribe"(this: InputStream) -> Resource<Subscription> {
            host.subscribe(host.table.get(&this)?.inner.clone())?
        }

        "[method]output-stream.check-write"(this: OutputStream) -> Result<u64, StreamError> {
            host.with(&this, |output, _| output.room())?.map(|room| room as u64)
        }
        "[method]output-stream.write"(this: OutputStream, bytes: Vec<u8>) -> Result<(), StreamError> {
            host.with(&this, |output, waiting| check_room(output, bytes.len()).and_then(|()| output.write(bytes, waiting)))?
        }
        "[method]output-stream.write-zeroes"(this: OutputStream, count: u64) -> Result<(), StreamError> {
            host.with(&this, |output, waiting| check_room(output, size(count)).and_then(|()| output.write(vec![0; size(count)], waiting)))?
        }
        "[method]output-stream.flush"(this: OutputStream) -> Result<(), StreamError> {
            host.with(&this, |output, _| output.room())?.map(drop)
        }
        async "[method]output-stream.blocking-flush"(this: OutputStream) -> Result<(), StreamError> {
            host.flush(&this).await?.map(drop)
        }
        async "[method]output-stream.blocking-write-and-flush"(this: OutputStream, bytes: Vec<u8>) -> Result<(), StreamError> {
            host.blocking_write(&this, bytes.len(), |range| bytes[range].to_vec()).await?
        }
        async "[method]output-stream.blocking-write-zeroes-and-flush"(this: OutputStream, count: u64) -> Result<(), StreamError> {
            // Nothing of the program's bounds this count, and no fuel pays for it.
            if count > 4096 {
                bail!("blocking-write-zeroes-and-flush takes at most 4096 bytes");
            }
            host.blocking_write(&this, size(count), |range| vec![0; range.len()]).await?
        }
        "[method]output-stream.splice"(this: OutputStream, from: InputStream, most: u64) -> Result<u64, StreamError> {
            let bytes = match host.with(&this, |output, _| output.room())? {
                Ok(room) => host.with(&from, |input, waiting| input.read(room.min(size(most)), waiting))?,
                Err(error) => Err(error),
            };
            host.forward(&this, bytes)?
        }
        async "[method]output-stream.blocking-splice"(this: OutputStream, from: InputStream, most: u64) -> Result<u64, StreamError> {
            let bytes = match host.flush(&this).await? {
                Ok(room) => host.blocking_read(&from, most.min(room as u64)).await?,
                Err(error) => Err(error),
            };
            host.forward(&this, bytes)?
        }
        "[method]output-stream.subscribe"(this: OutputStream) -> Resource<Subscription> {
            host.subscribe(host.table.get(&this)?.inner.clone())?
        }
    }
    Ok(())
}
