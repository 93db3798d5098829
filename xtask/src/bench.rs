//! `cargo xtask bench`: the binary beside its floors and beside kubectl, on a real control plane.

mod fill;
mod floors;
pub mod measure;
mod report;
mod rows;

use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;
use clap::ValueEnum;
use e2e::{Access, Cli, Cluster, Options, tools};

use crate::cargo;

#[derive(clap::Args)]
pub struct Arguments {
    /// The rows to measure [default: all]
    rows: Vec<Row>,
    /// A tenth of the full size
    #[arg(long)]
    quick: bool,
    /// A two-hundredth of the full size, with nothing optimised: tests the benchmark itself
    #[arg(long, conflicts_with = "quick")]
    tiny: bool,
    /// How often each thing is measured
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u16).range(1..))]
    repeats: u16,
}

#[derive(Clone, Copy, ValueEnum)]
enum Row {
    /// Delete one object among 360 types
    One,
    /// Plan over 20,000 volumes, by a policy, an expression and 1,000 globs
    Plan,
    /// Delete 5,000 volumes, with the journal in a folder and in a bucket
    Delete,
    /// `scan`, `why` and `teardown` among 15,000 and 150,000 Pods, and what that costs the server
    Largest,
    /// `--watch` among 20,000 and 100,000 volumes
    Watch,
    /// Memory, with 150 ConfigMaps of 900 KB
    Large,
}

/// What all rows share.
struct Bench {
    binary: PathBuf,
    divisor: usize,
    repeats: usize,
}

impl Bench {
    /// A count of the full size, at the chosen one.
    fn count(&self, full: usize) -> usize {
        full.div_ceil(self.divisor)
    }

    fn cluster(&self) -> Cluster {
        Cluster::start_with(Options { untuned: true, ..Options::default() })
    }

    fn cli(&self, access: &Access) -> Cli {
        access.cli().with_binary(&self.binary)
    }
}

pub fn run(arguments: &Arguments) -> Result<()> {
    if cfg!(debug_assertions) && !arguments.tiny {
        // The floors run in this process, and a slow floor would flatter the binary.
        let mut optimised = tools::cargo();
        optimised
            .args(["run", "--release", "--package=xtask", "--"])
            .args(std::env::args().skip(1));
        if std::env::var_os("KUBECTL_CLEANUP_BIN").is_some() {
            optimised.env("KUBECTL_CLEANUP_BIN", e2e::binary());
        }
        return cargo::run(&mut optimised);
    }
    tools::install_kubernetes()?;
    let bench = Bench {
        binary: cargo::host_binary(if arguments.tiny { "dev" } else { "release" })?,
        divisor: match arguments {
            Arguments { tiny: true, .. } => 200,
            Arguments { quick: true, .. } => 10,
            _ => 1,
        },
        repeats: arguments.repeats.into(),
    };

    let start = Instant::now();
    println!(
        "{} cores; each figure is a median, with its range",
        std::thread::available_parallelism()?
    );
    if bench.divisor > 1 {
        println!("The targets are meant for the full size.");
    }
    for row in if arguments.rows.is_empty() { Row::value_variants() } else { &arguments.rows } {
        match row {
            Row::One => rows::one::run(&bench),
            Row::Plan => rows::plan::run(&bench),
            Row::Delete => rows::delete::run(&bench),
            Row::Largest => rows::largest::run(&bench),
            Row::Watch => rows::watch::run(&bench),
            Row::Large => rows::large::memory(&bench),
        }?;
    }
    println!("\nThe benchmark took {} s.", start.elapsed().as_secs());
    Ok(())
}
