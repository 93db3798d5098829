//! How a policy lies in a registry: a component in the CNCF's layout for WebAssembly, and a rule as
//! a plain artifact. Either has one layer, which is its file.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use bytesize::ByteSize;
use oci_client::manifest::{
    IMAGE_CONFIG_MEDIA_TYPE, IMAGE_DOCKER_CONFIG_MEDIA_TYPE, OCI_IMAGE_MEDIA_TYPE, OciDescriptor,
    OciManifest,
};
use serde_json::{Value, json};

use super::digest;
use crate::catalog::{Form, LoadedPolicy, MAX_COMPONENT_BYTES};
use crate::policy::wasm::as_component;

const TITLE: &str = "org.opencontainers.image.title";
const RULE_TYPE: &str = "application/vnd.kubectl-cleanup.rule.v1";

pub struct Artifact {
    pub manifest: Vec<u8>,
    pub blobs: [Vec<u8>; 2],
}

impl Artifact {
    /// It holds no time, so the same file always has the same digest.
    pub fn of(entry: &LoadedPolicy) -> Result<Self> {
        let (about, bytes) = (&entry.manifest, entry.bytes()?);
        let mut manifest = json!({
            "schemaVersion": 2,
            "mediaType": OCI_IMAGE_MEDIA_TYPE,
            "annotations": {
                "org.opencontainers.image.description": about.summary,
                "org.opencontainers.image.version": about.version,
            },
        });
        let (file, file_type, extension, config, config_type) = if entry.form == Form::Rule {
            manifest["artifactType"] = RULE_TYPE.into();
            (
                bytes.to_vec(),
                "application/yaml",
                "yaml",
                json!({}),
                "application/vnd.oci.empty.v1+json",
            )
        } else {
            let component = as_component(&bytes)?.into_owned();
            let config = wasm_config(&component)?;
            (component, "application/wasm", "wasm", config, "application/vnd.wasm.config.v0+json")
        };
        let config = serde_json::to_vec(&config)?;
        manifest["config"] = descriptor(config_type, &config);
        manifest["layers"] = json!([descriptor(file_type, &file)]);
        manifest["layers"][0]["annotations"] =
            json!(BTreeMap::from([(TITLE, format!("{}.{extension}", about.name))]));
        Ok(Self { manifest: serde_json::to_vec(&manifest)?, blobs: [config, file] })
    }
}

fn descriptor(media_type: &str, bytes: &[u8]) -> Value {
    json!({"mediaType": media_type, "digest": digest(bytes), "size": bytes.len()})
}

fn wasm_config(component: &[u8]) -> Result<Value> {
    let wit_component::DecodedWasm::Component(resolve, world) = wit_component::decode(component)?
    else {
        bail!("it is a WIT package, not a component")
    };
    let world = &resolve.worlds[world];
    let [imports, exports] = [&world.imports, &world.exports]
        .map(|items| items.keys().map(|key| resolve.name_world_key(key)).collect::<Vec<_>>());
    Ok(json!({
        "created": "1970-01-01T00:00:00Z",
        "architecture": "wasm",
        "os": "wasip2",
        "layerDigests": [digest(component)],
        "component": {"imports": imports, "exports": exports},
    }))
}

/// The layer that is the policy's file. Its bytes tell a rule from a component, so one that another
/// client has pushed may have any media type.
pub fn layer(manifest: &[u8]) -> Result<OciDescriptor> {
    let manifest = serde_json::from_slice(manifest).context("its manifest is not understood")?;
    let OciManifest::Image(manifest) = manifest else { bail!("it is an index, not a policy") };
    let images = [IMAGE_CONFIG_MEDIA_TYPE, IMAGE_DOCKER_CONFIG_MEDIA_TYPE];
    ensure!(
        !images.contains(&&*manifest.config.media_type),
        "it is a container image, not a policy"
    );
    let [layer] = <[_; 1]>::try_from(manifest.layers).map_err(|layers| {
        anyhow::anyhow!("it has {} layers, and a policy has one", layers.len())
    })?;
    let fits = u64::try_from(layer.size).is_ok_and(|size| size <= MAX_COMPONENT_BYTES);
    ensure!(fits, "it is larger than {}", ByteSize(MAX_COMPONENT_BYTES));
    // The digest becomes a file's name, and part of a URL.
    let hex = layer.digest.strip_prefix("sha256:").and_then(|hex| hex::decode(hex).ok());
    ensure!(hex.is_some_and(|it| it.len() == 32), "its layer's digest is not a SHA-256");
    // A manifest may not send us to other servers.
    Ok(OciDescriptor { urls: None, ..layer })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_one_layer_of_a_policys_size_is_taken() {
        let good = descriptor("any", b"file");
        let with = |field: &str, value: Value| {
            let mut layer = good.clone();
            layer[field] = value;
            layer
        };
        let check = |config: &str, layers: Value| {
            let manifest =
                json!({"schemaVersion": 2, "config": descriptor(config, b""), "layers": layers});
            layer(manifest.to_string().as_bytes()).map_err(|error| error.to_string())
        };
        assert_eq!(
            check("any", json!([with("urls", json!(["https://a.example"]))])).unwrap().urls,
            None
        );
        for (config, layers, why) in [
            (IMAGE_CONFIG_MEDIA_TYPE, json!([good]), "container image"),
            ("any", json!([]), "0 layers"),
            ("any", json!([good, good]), "2 layers"),
            ("any", json!([with("size", json!(MAX_COMPONENT_BYTES + 1))]), "larger than"),
            ("any", json!([with("size", json!(-1))]), "larger than"),
            ("any", json!([with("digest", json!("sha256:../../a"))]), "not a SHA-256"),
        ] {
            assert!(check(config, layers).unwrap_err().contains(why), "{why}");
        }
    }
}
