//! `cargo xtask static` and `cargo xtask cross-check`: the platforms of a release.

use std::env::consts::ARCH;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use e2e::tools;

use crate::cargo::{self, Artifacts, HOST};

const RUST: &str = "1.96.0";
const FOREIGN_TARGETS: [&str; 2] = ["aarch64-apple-darwin", "x86_64-pc-windows-msvc"];
const UNWINDER: [&str; 5] = [
    "libunwind.cpp",
    "UnwindLevel1.c",
    "UnwindLevel1-gcc-ext.c",
    "UnwindRegistersRestore.S",
    "UnwindRegistersSave.S",
];

/// Prints the path of the Linux binary that a release ships, once it is seen to be static.
pub fn build_static() -> Result<()> {
    let target = format!("{ARCH}-unknown-linux-musl");
    let has_target = libraries(&mut Command::new("rustc"), &target)?.is_dir();
    let mut build = if has_target { tools::cargo() } else { with_std_from_source(&target)? };
    build.args(["build", "--locked", "--release", "--package", HOST, "--target", &target]);
    build.env(format!("CC_{}", target.replace('-', "_")), "musl-gcc");
    let binary = Artifacts::of(&mut build)?.file(HOST, HOST)?;

    let headers = cargo::output(Command::new("readelf").args(["-l", "-d"]).arg(&binary))?;
    let is_dynamic = headers.contains("INTERP") || headers.contains("NEEDED");
    ensure!(!is_dynamic, "{} is not static", binary.display());
    println!("{}", binary.display());
    Ok(())
}

/// Type-checks the host for macOS and Windows.
pub fn cross_check() -> Result<()> {
    let libraries = FOREIGN_TARGETS.map(|target| format!("rust-std-{target}={RUST}"));
    let bin = tools::conda(&[&format!("rust={RUST}"), &libraries[0], &libraries[1]])?;
    let mut check = tools::cargo_of(&bin, "platforms");
    check.args(["check", "--locked", "--package", HOST]);
    for target in FOREIGN_TARGETS {
        check.arg(format!("--target={target}"));
        // Nothing is linked, so the dependencies' C code needs no compiler for those systems.
        for tool in ["CC", "CXX", "AR"] {
            let stand_in = e2e::repository().join("xtask/no-compiler.sh");
            check.env(format!("{tool}_{}", target.replace('-', "_")), stand_in);
        }
    }
    cargo::run(&mut check)
}

fn libraries(rustc: &mut Command, target: &str) -> Result<PathBuf> {
    Ok(cargo::output(rustc.args(["--print", "target-libdir", "--target", target]))?.trim().into())
}

/// For a machine on which rustup cannot add the target. conda-forge has only its source.
fn with_std_from_source(target: &str) -> Result<Command> {
    eprintln!("this toolchain has no {target} target, so its standard library is built too");
    let bin = tools::conda(&[&format!("rust={RUST}"), &format!("rust-src={RUST}")])?;
    let runtime = libraries(&mut Command::new(bin.join("rustc")), target)?.join("self-contained");
    if !runtime.join("libunwind.a").exists() {
        fs::create_dir_all(&runtime)?;
        copy_c_runtime(&runtime)?;
        build_unwinder(&bin.join("../lib/rustlib/src/rust/src/llvm-project/libunwind"), &runtime)?;
    }
    let mut cargo = tools::cargo_of(&bin, "platforms");
    cargo.env("RUSTC_BOOTSTRAP", "1").env("CARGO_UNSTABLE_BUILD_STD", "std");
    // Built so, it lacks the helpers that C compilers call, such as the allocator's bit count.
    cargo.env("RUSTFLAGS", "-Clink-arg=-lgcc");
    Ok(cargo)
}

/// From where Debian's `musl-tools` has it.
fn copy_c_runtime(runtime: &Path) -> Result<()> {
    for file in ["libc.a", "rcrt1.o", "crt1.o", "crti.o", "crtn.o"] {
        fs::copy(format!("/usr/lib/{ARCH}-linux-musl/{file}"), runtime.join(file))?;
    }
    for file in ["crtbeginS.o", "crtendS.o"] {
        let path = cargo::output(Command::new("gcc").arg(format!("-print-file-name={file}")))?;
        fs::copy(path.trim(), runtime.join(file))?;
    }
    Ok(())
}

fn build_unwinder(source: &Path, runtime: &Path) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let mut compile = Command::new("musl-gcc");
    compile.args(["-c", "-O2", "-fPIC", "-fno-exceptions", "-fno-rtti", "-funwind-tables"]);
    compile.args(["-DNDEBUG", "-D_LIBUNWIND_IS_NATIVE_ONLY", "-I"]).arg(source.join("include"));
    compile.args(UNWINDER.map(|file| source.join("src").join(file)));
    tools::run(compile.current_dir(&scratch))?;
    let mut archive = Command::new("ar");
    archive.arg("rcs").arg(runtime.join("libunwind.a"));
    tools::run(
        archive.args(UNWINDER.map(|it| Path::new(it).with_extension("o"))).current_dir(&scratch),
    )
}
