//! Everything that a policy can call.

use std::sync::Arc;

use anyhow::Context;
use wasmtime::component::{Resource, ResourceTable};
use wasmtime_wasi::p2::pipe::MemoryOutputPipe;
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

use super::bindings::kubectl_cleanup::policy::host::{self, Host, HostListing, Listing};
use super::limits::{MemoryBudget, Meter};
use crate::model::Outcome;
use crate::model::source::ReadError;
use crate::policy::{Session, parse_json, shortened};
use crate::support::failure::Failure;

const MAX_PRINTED_BYTES: usize = 1 << 20;
/// The last lines are the ones that are shown, since a panic comes last.
const MAX_PRINTED_LINES: usize = 200;

/// The state of one instance.
pub struct Guest {
    pub memory: MemoryBudget,
    /// There is none while the policy describes itself.
    session: Option<Session>,
    meter: Arc<Meter>,
    logged: std::collections::VecDeque<String>,
    stdio: MemoryOutputPipe,
    wasi: WasiCtx,
    wasi_resources: ResourceTable,
}

impl Guest {
    pub fn new(session: Option<Session>, meter: Arc<Meter>) -> Self {
        let stdio = MemoryOutputPipe::new(MAX_PRINTED_BYTES);
        let wasi = WasiCtx::builder()
            .stdout(stdio.clone())
            .stderr(stdio.clone())
            .allow_tcp(false)
            .allow_udp(false)
            .allow_ip_name_lookup(false)
            .max_random_size(MAX_PRINTED_BYTES as u64)
            .build();
        Self {
            memory: MemoryBudget::default(),
            session,
            meter,
            logged: Default::default(),
            stdio,
            wasi,
            wasi_resources: ResourceTable::new(),
        }
    }

    /// The session, and the lines that the policy printed.
    pub fn finish(mut self) -> (Option<Session>, Vec<String>) {
        self.print(&String::from_utf8_lossy(&self.stdio.contents()));
        (self.session, self.logged.into())
    }

    fn print(&mut self, text: &str) {
        for line in text.lines() {
            self.logged.push_back(shortened(line.to_owned()));
            if self.logged.len() > MAX_PRINTED_LINES {
                self.logged.pop_front();
            }
        }
    }

    fn with<T>(
        &mut self,
        call: impl FnOnce(&mut Session) -> anyhow::Result<T>,
    ) -> wasmtime::Result<T> {
        trap(evaluating(&mut self.session).and_then(call))
    }
}

fn evaluating(session: &mut Option<Session>) -> anyhow::Result<&mut Session> {
    session.as_mut().context("it calls the host outside `evaluate`")
}

/// A broken rule stops the policy; it gets no chance to ignore it.
fn trap<T>(result: anyhow::Result<T>) -> wasmtime::Result<T> {
    result.map_err(|error| wasmtime::Error::new(Failure::from(error)))
}

fn message(error: ReadError) -> String {
    error.failure.message
}

impl HostListing for Guest {
    fn new(&mut self, query: String) -> wasmtime::Result<Resource<Listing>> {
        self.with(|session| session.open_json(&query)).map(Resource::new_own)
    }

    async fn next_page(
        &mut self,
        listing: Resource<Listing>,
    ) -> wasmtime::Result<Result<Option<Vec<host::Object>>, String>> {
        let session = trap(evaluating(&mut self.session))?;
        let handles = match trap(self.meter.paused(session.next_page(listing.rep())).await)? {
            Ok(Some(handles)) => handles,
            end => return Ok(end.map(|_| None).map_err(message)),
        };
        self.meter.allow_for(session.objects_read());
        let objects = handles.map(|handle| {
            let target = session.object(handle)?;
            Ok(host::Object {
                handle,
                name: target.object.name.to_string(),
                namespace: target.namespace().map(str::to_owned),
                uid: target.object.uid.to_string(),
                terminating: target.object.terminating,
                fields: session.fields(listing.rep(), handle)?,
            })
        });
        Ok(Ok(Some(trap(self.meter.paused(async { objects.collect() }).await)?)))
    }

    /// The session keeps the list, whose failure counts even if the policy loses interest.
    fn drop(&mut self, _: Resource<Listing>) -> wasmtime::Result<()> {
        Ok(())
    }
}

impl Host for Guest {
    async fn discover(&mut self, cluster: String) -> wasmtime::Result<Result<String, String>> {
        let session = trap(evaluating(&mut self.session))?;
        let cluster = parse_json("cluster", &cluster)?;
        Ok(match trap(self.meter.paused(session.discover(&cluster)).await)? {
            Ok(discovery) => Ok(serde_json::to_string(&discovery)?),
            Err(error) => Err(message(error)),
        })
    }

    fn propose(&mut self, step: String) -> wasmtime::Result<u32> {
        self.with(|session| session.propose(&step))
    }

    fn outcome_of(&mut self, step: String) -> wasmtime::Result<Option<host::Outcome>> {
        Ok(self.with(|session| session.outcome_of(&step))?.map(|outcome| match outcome {
            Outcome::Planned => host::Outcome::Planned,
            Outcome::Done => host::Outcome::Done,
            Outcome::Terminating => host::Outcome::Terminating,
            Outcome::Skipped => host::Outcome::Skipped,
            Outcome::Failed => host::Outcome::Failed,
        }))
    }

    fn protect(&mut self, object: u32, reason: String) -> wasmtime::Result<()> {
        self.with(|session| session.protect(session.object(object)?.clone(), reason))
    }

    fn keep(&mut self, object: u32, reason: String) -> wasmtime::Result<()> {
        self.with(|session| session.keep(session.object(object)?.clone(), reason))
    }

    fn note(&mut self, text: String) -> wasmtime::Result<()> {
        self.with(|session| session.say(|said| &mut said.notes, text))
    }

    fn warn(&mut self, text: String) -> wasmtime::Result<()> {
        self.with(|session| session.say(|said| &mut said.warnings, text))
    }

    fn problem(&mut self, text: String) -> wasmtime::Result<()> {
        self.with(|session| session.say(|said| &mut said.problems, text))
    }

    fn wake_at(&mut self, time: String) -> wasmtime::Result<()> {
        self.with(|session| {
            time.parse()
                .map(|time| session.wake_at(time))
                .context("a time to wake at is not RFC 3339")
        })
    }

    fn split(&mut self, part: String, optional: bool) -> wasmtime::Result<()> {
        self.with(|session| session.split(part, optional))
    }

    fn log(&mut self, text: String) -> wasmtime::Result<()> {
        self.print(&text);
        Ok(())
    }
}

impl WasiView for Guest {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.wasi_resources }
    }
}
