//! How much time and memory one call of a policy may use.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use wasmtime::{Engine, ResourceLimiter, Trap};

use crate::support::duration;
use crate::support::failure::Failure;

const BASE_TIME: Duration = Duration::from_secs(10);
const TIME_PER_OBJECT: Duration = Duration::from_millis(1);
const MAX_TIME: Duration = Duration::from_secs(300);
const MAX_MEMORY_BYTES: usize = 512 << 20;
const TIME_SLICE: Duration = Duration::from_millis(10);
const METER_INTERVAL: Duration = Duration::from_millis(100);

/// Counts the time that a policy computes or sleeps, but not the time that it waits for a cluster.
#[derive(Default)]
pub struct Meter {
    reading: AtomicBool,
    objects_read: AtomicUsize,
}

impl Meter {
    pub async fn paused<T>(&self, read: impl Future<Output = T>) -> T {
        self.reading.store(true, Relaxed);
        let result = read.await;
        self.reading.store(false, Relaxed);
        result
    }

    pub fn allow_for(&self, objects_read: usize) {
        self.objects_read.store(objects_read, Relaxed);
    }

    /// Runs a call into the guest until it returns or its time is up.
    pub async fn run<T>(
        &self,
        engine: &Engine,
        call: impl Future<Output = wasmtime::Result<T>>,
    ) -> Result<T, Failure> {
        // A thread of its own, since the guests may be occupying all of the runtime's.
        let (_running, stopped) = mpsc::channel::<()>();
        let engine = engine.clone();
        std::thread::spawn(move || {
            while stopped.recv_timeout(TIME_SLICE) == Err(RecvTimeoutError::Timeout) {
                engine.increment_epoch();
            }
        });
        tokio::select! {
            result = call => result.map_err(explain),
            limit = self.exhausted() => {
                let limit = duration::rough(limit);
                let why = format!("the policy was stopped: it passed its time limit of {limit}");
                Err(Failure::new(why))
            }
        }
    }

    async fn exhausted(&self) -> Duration {
        let mut used = Duration::ZERO;
        loop {
            tokio::time::sleep(METER_INTERVAL).await;
            if !self.reading.load(Relaxed) {
                used += METER_INTERVAL;
            }
            let limit = (BASE_TIME + TIME_PER_OBJECT * self.objects_read.load(Relaxed) as u32)
                .min(MAX_TIME);
            if used > limit {
                return limit;
            }
        }
    }
}

fn explain(error: wasmtime::Error) -> Failure {
    if let Some(trap) = error.downcast_ref::<Trap>() {
        return Failure::new(format!("the policy crashed: {trap}"));
    }
    let failure = error.downcast_ref::<Failure>().cloned();
    failure.unwrap_or_else(|| Failure::new(format!("{error:#}"))).during("the policy was stopped")
}

/// One budget for all memories and tables, since a component may have many.
#[derive(Default)]
pub struct MemoryBudget(usize);

impl MemoryBudget {
    fn grow(&mut self, bytes: usize) -> wasmtime::Result<bool> {
        self.0 = self.0.saturating_add(bytes);
        let limit = bytesize::ByteSize(MAX_MEMORY_BYTES as u64);
        wasmtime::ensure!(self.0 <= MAX_MEMORY_BYTES, "it passed its memory limit of {limit}");
        Ok(true)
    }
}

impl ResourceLimiter for MemoryBudget {
    fn memory_growing(
        &mut self,
        from: usize,
        to: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.grow(to - from)
    }

    fn table_growing(
        &mut self,
        from: usize,
        to: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.grow((to - from).saturating_mul(size_of::<usize>()))
    }

    fn memories(&self) -> usize {
        16
    }

    fn instances(&self) -> usize {
        1000
    }
}
