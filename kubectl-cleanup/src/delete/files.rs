//! The objects that `-f` and `-k` name.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use walkdir::WalkDir;

use crate::files::documents::{self, MAX_FILE_BYTES};
use crate::model::check_name;
use crate::support::http;

const PATIENCE: Duration = Duration::from_secs(60);

/// Takes a file, a folder, a glob, a URL or `-`.
pub async fn read(source: &str, is_recursive: bool) -> Result<Vec<Value>> {
    if source.starts_with("http://") || source.starts_with("https://") {
        // The URL may hold a token.
        let bytes = download(source).await.context("cannot read the URL that `-f` names")?;
        return documents::objects_in(&bytes, "the URL that `-f` names");
    }
    let paths = match source == "-" || Path::new(source).exists() {
        true => vec![source.into()],
        false => glob::glob(source)?.collect::<Result<Vec<_>, _>>()?,
    };
    ensure!(!paths.is_empty(), "the path \"{source}\" does not exist");
    let (mut objects, mut files) = (Vec::new(), Vec::new());
    for path in paths {
        if !path.is_dir() {
            files.push(path);
            continue;
        }
        let depth = if is_recursive { usize::MAX } else { 1 };
        for entry in WalkDir::new(path).max_depth(depth).sort_by_file_name() {
            let file = entry?.into_path();
            files.extend((file.is_file() && documents::is_document(&file)).then_some(file));
        }
    }
    for file in files {
        let bytes = documents::read_bytes(&file, MAX_FILE_BYTES)?;
        objects.extend(documents::objects_in(&bytes, &documents::name_of(&file))?);
    }
    Ok(objects)
}

async fn download(url: &str) -> Result<Vec<u8>> {
    let request = http::client().timeout(PATIENCE).build()?.get(url).send().await;
    let mut response =
        request.and_then(|it| it.error_for_status()).map_err(|it| it.without_url())?;
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(|it| it.without_url())? {
        bytes.extend(chunk);
        ensure!(bytes.len() as u64 <= MAX_FILE_BYTES, "it is larger than 1 GiB");
    }
    Ok(bytes)
}

pub fn kustomize(folder: &str) -> Result<Vec<Value>> {
    let mut kubectl = Command::new("kubectl");
    kubectl.args(["kustomize", "--", folder]).stderr(Stdio::inherit());
    let output = kubectl.output().context("cannot run `kubectl kustomize`")?;
    if !output.status.success() {
        bail!("`kubectl kustomize` failed");
    }
    documents::objects_in(&output.stdout, "the output of `kubectl kustomize`")
}

/// `Kind.group/NAME`, with the namespace in between if the object has one.
pub fn target(object: &Value) -> Result<String> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let (kind, metadata) = (text(&object["kind"]), &object["metadata"]);
    let api_version = text(&object["apiVersion"]);
    let of =
        api_version.split_once('/').map_or(kind.clone(), |(group, _)| format!("{kind}.{group}"));
    let (namespace, name) = (text(&metadata["namespace"]), text(&metadata["name"]));
    // A template with an unset variable leaves the name empty.
    check_name(&name).with_context(|| format!("a {kind} in the files has no valid name"))?;
    ensure!(
        matches!(metadata["namespace"], Value::Null | Value::String(_)),
        "the namespace of {of}/{name} in the files is not text; put it in quotes"
    );
    match namespace.is_empty() {
        true => Ok(format!("{of}/{name}")),
        false => check_name(&namespace).map(|()| format!("{of}/{namespace}/{name}")),
    }
}

pub fn labels(object: &Value) -> Result<BTreeMap<String, String>> {
    let (kind, metadata) = (&object["kind"], &object["metadata"]);
    let labels = serde_json::from_value::<Option<_>>(metadata["labels"].clone()).ok();
    labels.map(Option::unwrap_or_default).with_context(|| {
        format!(
            "a label of the {kind} {} in the files is not text; put it in quotes",
            metadata["name"]
        )
    })
}
