//! `cargo xtask image`: the container image as an OCI layout, made without a daemon.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use e2e::{repository, tools};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::cargo::{self, HOST};

const VERSION: &str = concat!("v", env!("CARGO_PKG_VERSION"));
const MEDIA: &str = "application/vnd.oci.image";
/// A number, since Kubernetes cannot check runAsNonRoot against a name.
const USER: u64 = 65532;
const FOLDERS: &str = "etc etc/ssl etc/ssl/certs usr usr/local usr/local/bin usr/share";
/// All that it writes to: the journal, and compiled policies and temporary files.
const VOLUMES: [&str; 2] = ["state", "cache"];
const ENVIRONMENT: [&str; 5] = [
    "PATH=/usr/local/bin",
    "HOME=/state",
    "XDG_STATE_HOME=/state",
    "XDG_CACHE_HOME=/cache",
    "TMPDIR=/cache",
];
const FINISHED_POD: &str = r#"{"apiVersion": "v1", "kind": "Pod", "status": {"phase": "Succeeded"},
    "metadata": {"name": "done", "namespace": "a", "creationTimestamp": "2020-01-01T00:00:00Z"}}"#;

#[derive(clap::Args)]
pub struct Arguments {
    /// A static Linux binary for each architecture
    #[arg(required = true)]
    binaries: Vec<PathBuf>,
    /// The authorities that a webhook's certificate is checked against
    #[arg(long, value_name = "PATH", default_value = "/etc/ssl/certs/ca-certificates.crt")]
    authorities: PathBuf,
    /// The folder of the layout [default: target/image]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Also unpack the first binary's image, and run a policy with that as the root
    #[arg(long)]
    check: bool,
}

struct Layout(PathBuf);

/// The same files give the same image: it holds no time.
pub fn run(arguments: &Arguments) -> Result<()> {
    let layout = Layout(arguments.out.clone().unwrap_or_else(|| tools::target_dir().join("image")));
    fs::create_dir_all(layout.0.join("blobs/sha256"))?;
    let authorities = read(&arguments.authorities)?;
    let images = arguments.binaries.iter().map(|path| {
        layout.add_image(&read(path)?, &authorities).with_context(|| path.display().to_string())
    });
    let index = |manifests: Vec<Value>| json!({"schemaVersion": 2, "mediaType": format!("{MEDIA}.index.v1+json"), "manifests": manifests});
    let images = index(images.collect::<Result<_>>()?);
    let mut tagged = layout.add("index.v1+json", images.to_string().as_bytes())?;
    tagged["annotations"] = json!({"org.opencontainers.image.ref.name": VERSION});
    fs::write(layout.0.join("index.json"), index(vec![tagged]).to_string())?;
    fs::write(layout.0.join("oci-layout"), r#"{"imageLayoutVersion": "1.0.0"}"#)?;
    if arguments.check {
        layout.check()?;
    }
    println!("oci:{}:{VERSION}", layout.0.display());
    Ok(())
}

impl Layout {
    fn add_image(&self, binary: &[u8], authorities: &[u8]) -> Result<Value> {
        let platform = json!({"os": "linux", "architecture": architecture(binary)?});
        let tar = layer(binary, authorities)?;
        let mut config = platform.clone();
        config["rootfs"] = json!({"type": "layers", "diff_ids": [digest(&tar)]});
        config["config"] = json!({
            "Entrypoint": [format!("/usr/local/bin/{HOST}")],
            "Env": ENVIRONMENT,
            "User": format!("{USER}:{USER}"),
            "Labels": {"org.opencontainers.image.version": VERSION},
        });
        let manifest = json!({
            "schemaVersion": 2,
            "mediaType": format!("{MEDIA}.manifest.v1+json"),
            "config": self.add("config.v1+json", config.to_string().as_bytes())?,
            "layers": [self.add("layer.v1.tar+gzip", &gzip(&tar)?)?],
        });
        let mut descriptor = self.add("manifest.v1+json", manifest.to_string().as_bytes())?;
        descriptor["platform"] = platform;
        Ok(descriptor)
    }

    /// Stores a blob, and gives its descriptor.
    fn add(&self, media: &str, blob: &[u8]) -> Result<Value> {
        let (media, size) = (format!("{MEDIA}.{media}"), blob.len());
        let descriptor = json!({"mediaType": media, "digest": digest(blob), "size": size});
        fs::write(self.path_of(&descriptor), blob)?;
        Ok(descriptor)
    }

    fn path_of(&self, descriptor: &Value) -> PathBuf {
        let digest = descriptor["digest"].as_str().unwrap_or_default();
        self.0.join("blobs").join(digest.replace(':', "/"))
    }

    /// Does what a runtime would, from the layout alone.
    fn check(&self) -> Result<()> {
        let parse = |path: PathBuf| anyhow::Ok(serde_json::from_slice::<Value>(&read(&path)?)?);
        let first = |index: Value| parse(self.path_of(&index["manifests"][0]));
        let manifest = first(first(parse(self.0.join("index.json"))?)?)?;
        let (config, root) = (parse(self.path_of(&manifest["config"]))?, tempfile::tempdir()?);
        for layer in manifest["layers"].as_array().context("the image has no layers")? {
            let mut tar = Command::new("tar");
            tar.args(["--no-same-owner", "-xzf"]).arg(self.path_of(layer));
            cargo::run(tar.current_dir(&root))?;
        }
        fs::write(root.path().join("pod.json"), FINISHED_POD)?;
        let words =
            |key: &str| serde_json::from_value::<Vec<String>>(config["config"][key].clone());
        let mut run = Command::new("env");
        run.arg("-i").args(words("Env")?).args(["/usr/bin/unshare", "--map-root-user", "--root"]);
        run.arg(root.path()).args(words("Entrypoint")?);
        run.args("finished pods -A -f /pod.json --assume-empty jobs.batch -o name".split(' '));
        let found = cargo::output(&mut run)?;
        ensure!(found == "pod/done\n", "in the image, `finished` found {found:?}");
        Ok(())
    }
}

fn layer(binary: &[u8], authorities: &[u8]) -> Result<Vec<u8>> {
    let mut archive = tar::Builder::new(Vec::new());
    let mut add = |path: &str, mode, owner, contents: Option<&[u8]>| {
        let mut header = tar::Header::new_ustar();
        header.set_entry_type(contents.map_or(tar::EntryType::dir(), |_| tar::EntryType::file()));
        header.set_size(contents.map_or(0, <[u8]>::len) as u64);
        header.set_mode(mode);
        header.set_uid(owner);
        header.set_gid(owner);
        header.set_mtime(0);
        archive.append_data(&mut header, path, contents.unwrap_or_default())
    };
    FOLDERS.split(' ').try_for_each(|folder| add(folder, 0o755, 0, None))?;
    VOLUMES.iter().try_for_each(|folder| add(folder, 0o755, USER, None))?;
    add("etc/ssl/certs/ca-certificates.crt", 0o644, 0, Some(authorities))?;
    add(&format!("usr/local/bin/{HOST}"), 0o755, 0, Some(binary))?;
    add("usr/share/LICENSE", 0o644, 0, Some(&read(&repository().join("LICENSE"))?))?;
    Ok(archive.into_inner()?)
}

/// By the `e_machine` of its ELF header.
fn architecture(binary: &[u8]) -> Result<&'static str> {
    match binary.get(18..20).filter(|_| binary.starts_with(b"\x7fELF")) {
        Some([62, 0]) => Ok("amd64"),
        Some([183, 0]) => Ok("arm64"),
        _ => bail!("it is not a Linux program for amd64 or arm64"),
    }
}

/// A compressor linked into this unoptimised program would take many times as long.
fn gzip(tar: &[u8]) -> Result<Vec<u8>> {
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join("layer"), tar)?;
    cargo::run(Command::new("gzip").args(["--no-name", "layer"]).current_dir(&folder))?;
    read(&folder.path().join("layer.gz"))
}

fn digest(blob: &[u8]) -> String {
    format!("sha256:{:x}", Sha256::digest(blob))
}

fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}
