//! Reads files as kubectl writes them and people save them.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::Value;
use walkdir::WalkDir;

use crate::model::ApiType;

use std::sync::atomic::{AtomicBool, Ordering};

pub const MAX_FILE_BYTES: u64 = 1 << 30;
const MAX_DEPTH: usize = 100;

static HAS_READ_STDIN: AtomicBool = AtomicBool::new(false);

/// If so, no answer to a prompt can come from there.
pub fn has_read_stdin() -> bool {
    HAS_READ_STDIN.load(Ordering::Relaxed)
}

/// The bytes of a file or, for `-`, of standard input.
pub fn read_bytes(path: &Path, limit: u64) -> Result<Vec<u8>> {
    HAS_READ_STDIN.fetch_or(path == "-", Ordering::Relaxed);
    let read = || {
        let input: Box<dyn Read> =
            if path == "-" { Box::new(std::io::stdin()) } else { Box::new(File::open(path)?) };
        let mut bytes = Vec::new();
        input.take(limit + 1).read_to_end(&mut bytes)?;
        ensure!(bytes.len() as u64 <= limit, "it is larger than {}", bytesize::ByteSize(limit));
        Ok(bytes)
    };
    read().with_context(|| format!("cannot read {}", name_of(path)))
}

/// UTF-8 text, or UTF-16 with a byte-order mark, which is what PowerShell's `>` writes.
pub fn read_text(path: &Path) -> Result<String> {
    decode(&read_bytes(path, MAX_FILE_BYTES)?, &name_of(path))
}

fn decode(bytes: &[u8], name: &str) -> Result<String> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    ensure!(!malformed, "{name} is not UTF-8 or UTF-16 text");
    Ok(text.into_owned())
}

/// The Kubernetes objects in the bytes of one file.
pub fn objects_in(bytes: &[u8], name: &str) -> Result<Vec<Value>> {
    let mut objects = Vec::new();
    let documents =
        parse(&decode(bytes, name)?).with_context(|| format!("cannot understand {name}"))?;
    unpack_documents(documents, name, &mut objects).map(|()| objects)
}

fn unpack_documents(documents: Vec<Value>, name: &str, objects: &mut Vec<Value>) -> Result<()> {
    (1..).zip(documents).try_for_each(|(number, document)| {
        unpack(document, objects)
            .with_context(|| format!("cannot understand {name}, document {number}"))
    })
}

/// The JSON or YAML documents of a file, without the empty ones.
pub fn read_documents(path: &Path) -> Result<Vec<Value>> {
    let documents = parse(&read_text(path)?);
    documents.with_context(|| format!("cannot understand {}", name_of(path)))
}

/// The Kubernetes objects in a file, or in the JSON and YAML files below a folder.
pub fn read_objects(path: &Path) -> Result<Vec<Value>> {
    let (mut objects, mut is_empty) = (Vec::new(), true);
    let mut read_file = |file: &Path| {
        let documents = read_documents(file)?;
        is_empty &= documents.is_empty();
        unpack_documents(documents, &name_of(file), &mut objects)
    };
    if path.is_dir() {
        // Hidden entries are a repository's own, or a mounted volume's second copy.
        let entries = WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
        for entry in entries.filter_entry(|entry| entry.depth() == 0 || !is_hidden(entry.path())) {
            let entry = entry?;
            if entry.file_type().is_file() && is_document(entry.path()) {
                read_file(entry.path())?;
            }
        }
    } else {
        read_file(path)?;
    }
    // When kubectl finds nothing it still writes an empty List.
    ensure!(
        !is_empty,
        "{} holds no JSON or YAML; did the command that made it fail?",
        name_of(path)
    );
    Ok(objects)
}

pub fn is_document(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    ["json", "yaml", "yml"].iter().any(|known| extension == *known)
}

fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

pub fn name_of(path: &Path) -> String {
    if path == "-" { "standard input".to_owned() } else { path.display().to_string() }
}

fn parse(text: &str) -> Result<Vec<Value>> {
    // YAML may begin with a brace too, but seldom quotes its keys.
    let first_key = text.trim_start().strip_prefix('{').map(str::trim_start);
    // No line of JSON begins like these, so it is YAML whose documents are written as JSON.
    let has_yaml = text.lines().any(|line| line.starts_with("---") || line.starts_with('#'));
    let is_json = first_key.is_some_and(|key| key.starts_with('"')) && !has_yaml;
    let mut documents: Vec<Value> = if is_json {
        serde_json::Deserializer::from_str(text).into_iter().collect::<Result<_, _>>()?
    } else {
        let unlimited = usize::MAX;
        let options = serde_saphyr::options! {
            // A snippet could quote a Secret.
            with_snippet: false,
            strict_booleans: true,
            budget: serde_saphyr::budget! {
                max_depth: MAX_DEPTH,
                max_documents: unlimited,
                max_events: unlimited,
                max_nodes: unlimited,
                max_total_scalar_bytes: MAX_FILE_BYTES as usize,
            },
        };
        serde_saphyr::from_multiple_with_options(text, options)
            .map_err(|error| anyhow!("{error}"))?
    };
    documents.retain(|document| !document.is_null());
    Ok(documents)
}

/// Adds an object, or the items of a list.
pub fn unpack(mut document: Value, objects: &mut Vec<Value>) -> Result<()> {
    if let Value::Array(items) = document {
        return unpack_items(items, objects);
    }
    let text = |field: &str| document[field].as_str().map(str::to_owned);
    let (Some(api_version), Some(kind)) = (text("apiVersion"), text("kind")) else {
        // kubectl writes `kind` after `items`, so this is what a cut YAML list looks like.
        let cut = if document["items"].is_array() { "; was the file cut short?" } else { "" };
        bail!("it has no `apiVersion` or no `kind`{cut}");
    };
    let is_word = kind.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    ensure!(is_word && !kind.is_empty(), "`{kind}` is not a valid kind");
    ApiType::new(&api_version, &kind.to_lowercase()).check()?;
    match kind.strip_suffix("List").filter(|_| document.get("items").is_some()) {
        Some(item_kind) => {
            let more =
                document["metadata"]["continue"].as_str().is_some_and(|token| !token.is_empty());
            ensure!(!more, "it is only one page of a longer list");
            let items: Option<Vec<Value>> = serde_json::from_value(document["items"].take())
                .map_err(|_| anyhow!("its `items` is not a list"))?;
            let mut items = items.unwrap_or_default();
            // The items of a raw list of a built-in type do not say what they are.
            for item in items.iter_mut().filter_map(Value::as_object_mut).filter(|_| kind != "List")
            {
                item.entry("apiVersion").or_insert(api_version.as_str().into());
                item.entry("kind").or_insert(item_kind.into());
            }
            unpack_items(items, objects)
        }
        None => {
            ensure!(document["metadata"]["name"].is_string(), "the {kind} has no `metadata.name`");
            objects.push(document);
            Ok(())
        }
    }
}

fn unpack_items(items: Vec<Value>, objects: &mut Vec<Value>) -> Result<()> {
    (1..).zip(items).try_for_each(|(number, item)| {
        unpack(item, objects).with_context(|| format!("item {number}"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const NODE: &str = "apiVersion: v1\nkind: Node\nmetadata:\n  name: a\n";

    fn read(bytes: impl AsRef<[u8]>) -> Result<Vec<Value>> {
        let file = tempfile::NamedTempFile::new()?;
        std::fs::write(&file, bytes)?;
        read_objects(file.path())
    }

    #[test]
    fn every_way_of_saving_gives_the_same_objects() {
        let json = r#"{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "a"}}"#;
        let utf16 = format!("\u{feff}{NODE}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        let variants: [Vec<u8>; 11] = [
            format!("{json}\n---\n").into(),
            format!("{json}\r\n--- # next\r\n# none\r\n").into(),
            format!("---\n{}\n", json.replace(", ", ",\n\t")).into(),
            NODE.replace('\n', "\r\n").into(),
            format!("\u{feff}{json}").into(),
            format!("# nodes\n---\n---\n{NODE}---\n# the end\n").into(),
            utf16,
            "{apiVersion: v1, kind: Node, metadata: {name: a}}".into(),
            format!(r#"{{"apiVersion": "v1", "kind": "List", "items": [{json}]}}"#).into(),
            r#"{"apiVersion": "v1", "kind": "NodeList", "items": [{"metadata": {"name": "a"}}]}"#
                .into(),
            format!("[{json}]").into(),
        ];
        for variant in variants {
            assert_eq!(read(&variant).unwrap(), read(NODE).unwrap());
        }
    }

    #[test]
    fn a_broken_file_is_refused_with_its_cause() {
        let cases = [
            (r#"{"apiVersion": "v1", "kind": "Li"#, "line 1 column 32"),
            ("apiVersion: v1\nitems:\n- apiVersion: v1\n", "cut short"),
            ("apiVersion: v1\nkind: [\n", "line 2"),
            ("apiVersion: v1\nkind: List\nitems:\n- 3\n", "item 1"),
            ("apiVersion: v1\nkind: NodeList\nitems: []\nmetadata: {continue: x}", "one page"),
            ("# nothing\n", "did the command that made it fail?"),
            ("apiVersion: v1\nkind: Node.\n", "not a valid kind"),
            ("apiVersion: apps/\nkind: Deployment\n", "not a valid API version"),
            ("NAME STATUS\na Ready\n", "no `apiVersion`"),
        ];
        for (text, cause) in cases {
            let error = format!("{:#}", read(text).unwrap_err());
            assert!(error.contains(cause), "{error}");
        }
    }
}
