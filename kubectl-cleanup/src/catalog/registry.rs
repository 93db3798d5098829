//! Policies in OCI registries. An artifact is named by the digest of its OCI manifest, which is
//! what signatures cover. That manifest in turn holds the digest of the policy's file.

mod address;
mod artifact;
mod cache;
mod client;
mod login;

use anyhow::{Context, Result};

use super::LoadedPolicy;
pub use address::{Address, is_address};
use artifact::Artifact;
use client::Client;
pub use client::Transport;

/// The address with its digest, and the policy's file. An address that has a digest needs the
/// registry only once.
pub async fn pull(address: &Address, transport: Transport) -> Result<(Address, Vec<u8>)> {
    if let Some(bytes) = cached(address) {
        return Ok((address.clone(), bytes));
    }
    let download = async {
        let client = Client::new(address, transport)?;
        let manifest = client.manifest().await?;
        let layer = artifact::layer(&manifest)?;
        let bytes = match cache::read(&layer.digest) {
            Some(bytes) => bytes,
            None => client.blob(&layer).await?,
        };
        cache::write(&bytes);
        cache::write(&manifest);
        anyhow::Ok((address.pinned_to(&manifest), bytes))
    };
    download.await.with_context(|| format!("cannot pull {address}"))
}

/// The policy's file, if no registry is needed for it.
pub fn cached(address: &Address) -> Option<Vec<u8>> {
    cache::read(&artifact::layer(&cache::read(address.digest()?)?).ok()?.digest)
}

/// The address with the digest that it has now.
pub async fn push(
    entry: &LoadedPolicy,
    address: &Address,
    transport: Transport,
) -> Result<Address> {
    let upload = async {
        let Artifact { manifest, blobs } = Artifact::of(entry)?;
        let pinned = address.pinned_to(&manifest);
        Client::new(address, transport)?.push(manifest, blobs).await?;
        anyhow::Ok(pinned)
    };
    upload.await.with_context(|| format!("cannot push to {address}"))
}

fn digest(bytes: &[u8]) -> String {
    format!("sha256:{}", super::digest(bytes))
}
