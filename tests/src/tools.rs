//! Programs from conda-forge, PyPI, Debian and Go modules, installed on first use into the user's cache.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use etcetera::BaseStrategy;

const KUBERNETES: &[&str] = &["kubernetes-server=1.34.3", "kubernetes-client=1.34.3", "etcd"];
const KUBERNETES_PROGRAMS: [&str; 4] =
    ["etcd", "kube-apiserver", "kube-controller-manager", "kubectl"];

/// The toolchain that builds the embedded policies.
pub const WASM_RUST: &[&str] = &["rust=1.96.0", "rust-std-wasm32-unknown-unknown=1.96.0"];

/// Where the tools are kept. It is safe to delete.
pub fn cache() -> Result<PathBuf> {
    let cache = etcetera::choose_base_strategy()?.cache_dir().join("kubectl-cleanup-dev");
    fs::create_dir_all(&cache).with_context(|| format!("cannot create {}", cache.display()))?;
    Ok(cache)
}

/// The path of `etcd`, `kube-apiserver`, `kube-controller-manager` or `kubectl`.
pub fn kubernetes(program: &str) -> Result<PathBuf> {
    // The usual envtest bundle has no controller manager, so each program is looked up alone.
    let provided = std::env::var_os("KUBEBUILDER_ASSETS").map(|dir| Path::new(&dir).join(program));
    if let Some(path) = provided.filter(|path| path.is_file()) {
        return Ok(std::path::absolute(path)?);
    }
    let bin = conda(KUBERNETES).with_context(|| {
        let programs = KUBERNETES_PROGRAMS.join(", ");
        format!("cannot get {program} (KUBEBUILDER_ASSETS may name a folder with {programs})")
    })?;
    Ok(bin.join(program))
}

/// Makes sure that the whole control plane is at hand.
pub fn install_kubernetes() -> Result<()> {
    KUBERNETES_PROGRAMS.iter().try_for_each(|program| kubernetes(program).map(drop))
}

/// The `bin` folder of a Rust toolchain that has the `wasm32-unknown-unknown` target.
pub fn wasm_rust() -> Result<PathBuf> {
    conda(WASM_RUST)
}

/// The `bin` folder of the tools that build and check the Python example.
pub fn python() -> Result<PathBuf> {
    pypi(&["componentize-py==0.25.*", "mypy==2.5.*", "ruff==0.17.*"])
}

/// The `bin` folder of the tools that check workflows and shell scripts.
pub fn linters() -> Result<PathBuf> {
    conda(&["actionlint", "shellcheck"])
}

/// The `bin` folder of Go: this machine's, or else conda-forge's.
pub fn go() -> Result<PathBuf> {
    match Command::new("go").args(["env", "GOROOT"]).output() {
        Ok(found) => Ok(Path::new(String::from_utf8(found.stdout)?.trim()).join("bin")),
        Err(_) => conda(&["go-nocgo=1.26"]),
    }
}

/// The `bin` folder with `kubectl-krew` and `validate-krew-manifest`.
pub fn krew() -> Result<PathBuf> {
    const VERSION: &str = "v0.4.3";
    install_once("go", &["krew", VERSION], |prefix| {
        let (mut install, bin) = (Command::new(go()?.join("go")), prefix.join("bin"));
        let programs = ["krew", "validate-krew-manifest"];
        install
            .arg("install")
            .args(programs.map(|it| format!("sigs.k8s.io/krew/cmd/{it}@{VERSION}")));
        run(install.env("GOBIN", &bin).env("CGO_ENABLED", "0").env("GOWORK", "off"))?;
        Ok(fs::rename(bin.join("krew"), bin.join("kubectl-krew"))?)
    })
}

/// The program of a Debian package of that name. The package is only unpacked, which needs no root
/// and starts no service.
pub fn debian(package: &str) -> Result<PathBuf> {
    let bin = install_once("debian", &[package], |prefix| {
        let scratch = tempfile::tempdir()?;
        fs::create_dir(scratch.path().join("partial"))?;
        for words in [&["update"][..], &["download", package]] {
            let mut apt = Command::new("apt-get");
            for option in ["Dir::State::Lists", "Dir::Cache"] {
                apt.arg(format!("--option={option}={}", scratch.path().display()));
            }
            run(apt.args(words).current_dir(&scratch))?;
        }
        run(Command::new("sh").args(["-c", "dpkg-deb --extract ./*.deb ."]).current_dir(&scratch))?;
        fs::create_dir_all(prefix.join("bin"))?;
        fs::copy(scratch.path().join("usr/bin").join(package), prefix.join("bin").join(package))?;
        Ok(())
    })?;
    Ok(bin.join(package))
}

/// The `bin` folder of an environment with these conda-forge packages.
pub fn conda(packages: &[&str]) -> Result<PathBuf> {
    install_once("conda", packages, |prefix| {
        run(Command::new(conda_client()?)
            .args(["create", "--yes", "--quiet", "--override-channels", "--channel=conda-forge"])
            .arg("--prefix")
            .arg(prefix)
            .args(packages))
    })
}

/// The `bin` folder of a Python virtual environment with these packages.
pub fn pypi(packages: &[&str]) -> Result<PathBuf> {
    install_once("pypi", packages, |prefix| {
        run(Command::new("python3").args(["-m", "venv"]).arg(prefix))?;
        run(Command::new(prefix.join("bin/pip")).args(["install", "--quiet"]).args(packages))
    })
}

/// The cargo that started this process, in the root of the checkout.
pub fn cargo() -> Command {
    cargo_at(std::env::var_os("CARGO").unwrap_or("cargo".into()))
}

/// `cargo xtask`. The one that started the tests needs no cargo, which would wait for other builds.
pub fn xtask() -> Command {
    let started_by = std::env::var_os("KUBECTL_CLEANUP_XTASK");
    started_by.map(cargo_at).unwrap_or_else(|| {
        let mut cargo = cargo();
        cargo.arg("xtask");
        cargo
    })
}

/// The cargo of [`wasm_rust`], in the root of the checkout, with a target folder of its own.
pub fn wasm_cargo() -> Result<Command> {
    Ok(cargo_of(&wasm_rust()?, "wasm"))
}

/// The cargo of another toolchain, in the root of the checkout, with that folder in `target`.
pub fn cargo_of(bin: &Path, folder: &str) -> Command {
    let mut cargo = cargo_at(bin.join("cargo").into());
    cargo.env("PATH", path_with(bin)).env("RUSTC", bin.join("rustc"));
    cargo.env("CARGO_TARGET_DIR", target_dir().join(folder)).env_remove("LD_LIBRARY_PATH");
    cargo
}

/// Where the workspace is built.
pub fn target_dir() -> PathBuf {
    crate::repository().join(std::env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
}

fn cargo_at(program: OsString) -> Command {
    let mut cargo = Command::new(program);
    cargo.current_dir(crate::repository());
    // These describe the running package. Build scripts watch them, and would run again.
    for (name, _) in std::env::vars_os() {
        let describes_package = |name: &str| {
            ["CARGO_PKG_", "CARGO_MANIFEST_"].iter().any(|prefix| name.starts_with(prefix))
        };
        if name.to_str().is_some_and(describes_package) {
            cargo.env_remove(name);
        }
    }
    cargo
}

/// The present `PATH`, with `folder` in front.
pub fn path_with(folder: &Path) -> OsString {
    let rest = std::env::var_os("PATH").unwrap_or_default();
    std::env::join_paths(std::iter::once(folder.to_owned()).chain(std::env::split_paths(&rest)))
        .expect("the folder's name holds no separator")
}

/// The `bin` folder of a prefix in the cache, which `install` fills unless it has before.
pub fn install_once(
    registry: &str,
    packages: &[&str],
    install: impl FnOnce(&Path) -> Result<()>,
) -> Result<PathBuf> {
    let name = packages.join("_").replace(|c: char| !c.is_alphanumeric() && !"._".contains(c), "-");
    let prefix = cache()?.join(format!("{registry}-{name}"));
    let complete = prefix.join(".complete");
    if !complete.exists() {
        // One lock for a registry, since its environments share the client's package cache.
        let lock = File::create(cache()?.join(format!("{registry}.lock")))?;
        lock.lock()?;
        if !complete.exists() {
            eprintln!("installing {} into {}", packages.join(" "), prefix.display());
            if prefix.exists() {
                fs::remove_dir_all(&prefix)?;
            }
            install(&prefix).with_context(|| format!("cannot install {}", packages.join(" ")))?;
            File::create(&complete)?;
        }
    }
    Ok(prefix.join("bin"))
}

fn conda_client() -> Result<&'static str> {
    for client in ["micromamba", "mamba", "conda"] {
        match Command::new(client).arg("--version").output() {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            _ => return Ok(client),
        }
    }
    bail!("found no conda client: install micromamba, mamba or conda, and put it on the PATH")
}

/// Runs a command quietly. If it fails, the error has its output.
pub fn run(command: &mut Command) -> Result<()> {
    let output = command.output().with_context(|| format!("cannot run {command:?}"))?;
    let (stdout, stderr) = (&output.stdout, &output.stderr);
    let said = String::from_utf8_lossy(stdout) + String::from_utf8_lossy(stderr);
    ensure!(output.status.success(), "{command:?} failed:\n{said}");
    Ok(())
}
