//! From the bytes of a file to something that can be instantiated.

use std::borrow::Cow;

use anyhow::{Context, Result, bail};
use wasmtime::component::{Component, HasSelf, Linker};
use wasmtime::{Cache, CacheConfig, Config, Engine};

use super::bindings::{CleanupPolicy, CleanupPolicyPre};
use super::imports::Guest;
use crate::support::dirs;
use crate::support::failure::Failure;

const PACKAGE: &str = "kubectl-cleanup:policy/";
const VERSION: &str = "@1.0.0";
const MAGIC: &[u8] = b"\0asm";
const CORE_MODULE: &[u8] = b"\0asm\x01\0\0\0";

pub fn link(bytes: &[u8]) -> Result<CleanupPolicyPre<Guest>> {
    let mut config = Config::new();
    // A trap's message is the policy's own panic; frames of stripped code would add nothing.
    config.epoch_interruption(true).wasm_backtrace_max_frames(None);
    // With no usable cache, as on a read-only file system, it only starts more slowly.
    config.cache(cache().inspect_err(|error| tracing::info!("no compile cache: {error:#}")).ok());
    let engine = Engine::new(&config)?;
    let component = Component::from_binary(&engine, &as_component(bytes)?)
        .map_err(anyhow::Error::from)
        .context("it is not a valid WebAssembly component")?;

    let mut linker = Linker::new(&engine);
    CleanupPolicy::add_to_linker::<_, HasSelf<_>>(&mut linker, |guest| guest)?;
    wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
    let linked = linker.instantiate_pre(&component).and_then(CleanupPolicyPre::new);
    linked.map_err(|error| explain_mismatch(&engine, &component, &error).into())
}

fn cache() -> Result<Cache> {
    // The cache holds native code that is trusted when loaded.
    let folder = dirs::cache()?.join("compiled");
    dirs::create_private(&folder)?;
    let mut config = CacheConfig::new();
    // Compressing a well-used entry harder would cost some run 180 MB, to save a few kilobytes.
    config.with_directory(folder).with_optimized_compression_usage_counter_threshold(u64::MAX);
    Ok(Cache::new(config)?)
}

pub fn as_component(bytes: &[u8]) -> Result<Cow<'_, [u8]>> {
    if !bytes.starts_with(MAGIC) {
        let failure = Failure::new("it is not a WebAssembly component");
        bail!(
            failure
                .hint("`kubectl cleanup policy build` prints the path of the one that it builds")
        );
    }
    if !bytes.starts_with(CORE_MODULE) {
        return Ok(bytes.into());
    }
    let wrapped = wit_component::ComponentEncoder::default()
        .module(bytes)
        .and_then(|encoder| encoder.encode());
    Ok(wrapped.context("it is a WebAssembly module that cannot be made a component")?.into())
}

fn explain_mismatch(engine: &Engine, component: &Component, error: &wasmtime::Error) -> Failure {
    let (shape, cause) = (component.component_type(), format!("{error:#}"));
    let exports = shape.exports(engine).map(|(name, _)| name);
    let exports: Vec<_> = exports.filter(|name| name.starts_with(PACKAGE)).collect();
    if exports.is_empty() {
        return Failure::new(format!(
            "it is not a policy: it does not export `{PACKAGE}policy{VERSION}`"
        ));
    }
    let lacks_import = cause.contains(&format!("imports instance `{PACKAGE}"));
    if lacks_import || exports.iter().all(|name| !name.ends_with(VERSION)) {
        let failure = Failure::new(format!("it needs a newer kubectl-cleanup: {cause}"));
        return failure.hint("run `kubectl krew upgrade cleanup`");
    }
    Failure::new(format!("it cannot run in the sandbox: {cause}"))
}
