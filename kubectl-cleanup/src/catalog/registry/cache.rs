//! Manifests and files that were pulled, by their digests.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;

use crate::catalog;
use crate::support::dirs;

/// What does not have that digest any more counts as absent.
pub fn read(digest: &str) -> Option<Vec<u8>> {
    let path = folder().ok()?.join(digest.strip_prefix("sha256:")?);
    catalog::read_component(&path).ok().filter(|bytes| super::digest(bytes) == digest)
}

/// With no usable cache, as on a read-only file system, each run pulls again.
pub fn write(bytes: &[u8]) {
    let store = || -> Result<()> {
        let folder = folder()?;
        dirs::create_private(&folder)?;
        let mut file = tempfile::NamedTempFile::new_in(&folder)?;
        file.write_all(bytes)?;
        file.persist(folder.join(catalog::digest(bytes)))?;
        Ok(())
    };
    if let Err(error) = store() {
        tracing::info!("no cache of pulled policies: {error:#}");
    }
}

fn folder() -> Result<PathBuf> {
    Ok(dirs::cache()?.join("pulled"))
}
