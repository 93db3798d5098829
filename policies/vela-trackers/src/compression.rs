//! Unpacks the list of managed resources that a large tracker stores compressed.

use std::io::Read;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::read::MultiGzDecoder;
use kubectl_cleanup_sdk::from_go_json;
use kubectl_cleanup_sdk::prelude::*;
use ruzstd::decoding::StreamingDecoder;
use serde_json::value::RawValue;

use crate::wire::{Compression, Reference};

/// A whole tracker is at most 1.5 MiB, and manifests pack about ten to one.
pub const MOST_MIB: u64 = 64;

pub fn unpack(Compression { r#type, data }: &Compression) -> Result<Vec<Reference>> {
    let packed = BASE64_STANDARD.decode(data)?;
    match r#type.as_str() {
        "" if packed.is_empty() => Ok(Vec::new()),
        "gzip" => parse(MultiGzDecoder::new(packed.as_slice())),
        "zstd" => parse(StreamingDecoder::new(packed.as_slice())?),
        unknown => bail!("the type {unknown:?} is neither gzip nor zstd"),
    }
}

fn parse(unpacked: impl Read) -> Result<Vec<Reference>> {
    let mut json = Vec::new();
    let mut unpacked = unpacked.take((MOST_MIB << 20) + 1);
    unpacked.read_to_end(&mut json)?;
    ensure!(unpacked.limit() > 0, "it unpacks to more than {MOST_MIB} MiB");
    // Go writes an empty list as null.
    let entries: Option<Vec<&RawValue>> = serde_json::from_slice(&json)?;
    // One at a time, since each holds a whole manifest.
    entries.into_iter().flatten().map(|entry| from_go_json(entry.get().parse()?)).collect()
}
