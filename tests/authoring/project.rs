//! An author's project, in a home outside the checkout.

use std::path::PathBuf;
use std::process::Command;

use e2e::{Cli, Invocation, Output, tools};

pub struct Project {
    pub cli: Cli,
    name: String,
    language: &'static str,
}

impl Project {
    pub fn new(cli: Cli, name: &str) -> Self {
        cli.run(format!("policy new {name}")).succeeds();
        Self { cli, name: name.to_owned(), language: "rust" }
    }

    pub fn in_language(cli: Cli, name: &str, language: &'static str) -> Self {
        cli.run(format!("policy new {name} --language {language}")).succeeds();
        Self { cli, name: name.to_owned(), language }
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.cli.home().join(&self.name).join(file)
    }

    pub fn write(&self, file: &str, contents: &str) {
        self.cli.write(&format!("{}/{file}", self.name), contents);
    }

    /// The plugin, in the project's folder.
    pub fn command(&self, arguments: &str) -> Invocation {
        with_toolchain(&self.cli, self.language, self.cli.command(arguments)).in_dir(&self.name)
    }

    pub fn run(&self, arguments: &str) -> Output {
        finish(self.command(arguments))
    }
}

/// Gives a command what builds a policy in that language.
pub fn with_toolchain(cli: &Cli, language: &str, command: Invocation) -> Invocation {
    match language {
        "go" => with_go(command),
        "python" => command.env("PATH", tools::path_with(&tools::python().unwrap())),
        _ => with_rust(cli, command),
    }
}

/// With this user's caches and settings, so that the standard library is compiled once.
fn with_go(mut command: Invocation) -> Invocation {
    let bin = tools::go().unwrap();
    let names = ["GOCACHE", "GOMODCACHE", "GOPATH", "GOPROXY", "GOSUMDB"];
    let values = Command::new(bin.join("go")).arg("env").args(names).output().unwrap().stdout;
    command.command.envs(names.iter().zip(String::from_utf8(values).unwrap().lines()));
    with_network(command).env("PATH", tools::path_with(&bin))
}

fn with_network(mut command: Invocation) -> Invocation {
    for name in ["SSL_CERT_FILE", "SSL_CERT_DIR", "HTTPS_PROXY", "https_proxy"] {
        command.command.envs(std::env::var_os(name).map(|value| (name, value)));
    }
    command
}

/// Gives a command a Rust toolchain that has the WebAssembly target.
pub fn with_rust(cli: &Cli, command: Invocation) -> Invocation {
    let path = tools::path_with(&tools::wasm_rust().unwrap());
    let folders =
        std::iter::once(cli.home().join(".local/bin")).chain(std::env::split_paths(&path));
    let cargo_home = std::env::var_os("CARGO_HOME").map(PathBuf::from);
    let cargo_home = cargo_home.unwrap_or_else(|| std::env::home_dir().unwrap().join(".cargo"));
    with_network(command)
        .env("PATH", std::env::join_paths(folders).unwrap())
        .env("CARGO_HOME", cargo_home)
        // Shared by all projects, so that the SDK's dependencies are compiled once.
        .env("CARGO_TARGET_DIR", tools::target_dir().join("authoring"))
}

/// Runs a command that may compile, and wait for other tests' compiling first.
pub fn finish(command: Invocation) -> Output {
    command.spawn().wait_within(std::time::Duration::from_secs(900))
}
