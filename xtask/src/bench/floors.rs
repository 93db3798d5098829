//! What the API server allows: bare requests on new connections, with nothing parsed.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use anyhow::{Result, ensure};
use e2e::Access;

const LISTS_AT_ONCE: usize = 8;

pub struct Floor {
    pub seconds: f64,
    /// The size of the responses.
    pub megabytes: f64,
}

/// Fetches each list whole, in one uncompressed request.
pub fn raw_lists(access: &Access, paths: &[String]) -> Result<Floor> {
    requests(access, "GET", paths, LISTS_AT_ONCE)
}

/// With no preconditions, backup or waiting.
pub fn bare_deletes(access: &Access, paths: &[String], concurrency: usize) -> Result<Floor> {
    requests(access, "DELETE", paths, concurrency)
}

fn requests(access: &Access, method: &str, paths: &[String], concurrency: usize) -> Result<Floor> {
    let next = AtomicUsize::new(0);
    let work = || {
        let (api, mut bytes) = (access.api(), 0);
        while let Some(path) = paths.get(next.fetch_add(1, Ordering::Relaxed)) {
            let (head, mut body) = api.open(method, path, &[], &[])?;
            ensure!(head.is_success(), "{method} {path}: {}", head.status);
            bytes += std::io::copy(&mut body, &mut std::io::sink())?;
        }
        Ok(bytes)
    };
    let start = Instant::now();
    let bytes = std::thread::scope(|scope| {
        let workers: Vec<_> =
            (0..concurrency.min(paths.len())).map(|_| scope.spawn(work)).collect();
        workers.into_iter().map(|worker| worker.join().expect("no panic")).sum::<Result<u64>>()
    })?;
    Ok(Floor { seconds: start.elapsed().as_secs_f64(), megabytes: bytes as f64 / 1e6 })
}
