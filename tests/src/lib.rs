//! What the end-to-end tests, the demo and the benchmark stand on: a real control plane on
//! loopback ([`Cluster`]), the real binary in a private home ([`Cli`]), and a proxy between the two
//! that records requests and injects faults ([`Proxy`]).
//!
//! Everything is synchronous, and panics with the cause when it fails.

mod access;
mod api;
mod certificates;
mod cli;
mod cluster;
mod message;
mod object_store;
pub mod objects;
mod port;
mod process;
mod proxy;
pub mod registry;
pub mod tools;
mod wait;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

pub use access::{Access, Kubeconfig};
pub use api::{Api, Locate};
pub use certificates::{Identity, authority_pem};
pub use cli::{Cli, Invocation, Output, Running, Signal, binary};
pub use cluster::{Cluster, Options, rule};
pub use message::{Request, Response};
pub use object_store::ObjectStore;
pub use port::Port;
pub use process::{Folder, Process};
pub use proxy::{Fault, Proxy, Rule, When};
pub use serde_json::{Value, json};
pub use wait::{eventually, eventually_some, eventually_within};

/// A name that no other test of this process has. None is a part of another with the same stem.
pub fn unique(stem: &str) -> String {
    static NEXT: AtomicUsize = AtomicUsize::new(1);
    format!("{stem}-{:04}", NEXT.fetch_add(1, Ordering::Relaxed))
}

/// The root of the checkout.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("this package is inside the workspace")
}

/// The documents of a YAML text.
#[track_caller]
pub fn yaml(text: &str) -> Vec<Value> {
    serde_saphyr::from_multiple(text).unwrap_or_else(|error| panic!("bad YAML: {error}\n{text}"))
}

/// The folder of another project's own CRDs, if there is a copy beside the checkout.
pub fn upstream_crds_dir(folder: &str) -> Option<PathBuf> {
    Some(repository().join("../shared/crds").join(folder)).filter(|path| path.is_dir())
}

/// The CRDs in [`upstream_crds_dir`]. Without them, a test brings small ones of its own.
pub fn upstream_crds(folder: &str) -> Option<Vec<Value>> {
    let entries = upstream_crds_dir(folder)?.read_dir().expect("the folder can be read");
    let files = entries
        .map(|entry| entry.expect("the folder can be read").path())
        .filter(|path| path.extension().is_some_and(|extension| extension == "yaml"));
    Some(
        files.flat_map(|path| yaml(&std::fs::read_to_string(path).expect("a text file"))).collect(),
    )
}
