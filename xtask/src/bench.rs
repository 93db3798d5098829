//! `cargo xtask bench`: the binary beside its floors and beside kubectl, on a real control plane.

mod fill;
mod floors;
mod latency;
pub mod measure;
mod report;
mod rows;

use std::path::PathBuf;
use std::time::{Duration, Instant};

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
    /// Plan over 20,000 volumes
    Plan,
    /// Plan over 10,000 and 100,000
    Scale,
    /// Delete 5,000 volumes
    Delete,
    /// Plan and delete with 50 ms added to each round trip
    Latency,
    /// `unused -A` and `scan -A` over 20,000 Pods and 5,000 ConfigMaps
    Everyday,
    /// `where` over 20,000 volumes, a rule that joins 50,000 Pods, and their start-up
    Rules,
    /// `--watch` among 20,000 volumes
    Watch,
    /// `expired` over 20,000 ConfigMaps of 4 KB
    Metadata,
    /// Memory, with 150 ConfigMaps of 900 KB
    Large,
    /// Sockets and requests, with 250 CRDs
    Wide,
    /// A slow login, 429s and a slow first page
    Waits,
    /// 1,000 Deployments with 10,000 dependents, among 100 types
    Cascade,
    /// A plan on 20 clusters that are 50 ms away
    Contexts,
    /// `--help`, and a dry run on a small cluster
    Startup,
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
            Row::Plan => rows::plan::beside_floors(&bench),
            Row::Scale => rows::plan::at_two_sizes(&bench),
            Row::Delete => rows::delete::beside_floors(&bench),
            Row::Latency => rows::far_away(&bench, Duration::from_millis(50)),
            Row::Everyday => rows::everyday::run(&bench),
            Row::Rules => rows::rules::run(&bench),
            Row::Watch => rows::watch::run(&bench),
            Row::Metadata => rows::large::metadata(&bench),
            Row::Large => rows::large::memory(&bench),
            Row::Wide => rows::wide::run(&bench),
            Row::Waits => rows::waits::run(&bench),
            Row::Cascade => rows::cascade::run(&bench),
            Row::Contexts => rows::contexts::run(&bench),
            Row::Startup => rows::startup::run(&bench),
        }?;
    }
    println!("\nThe benchmark took {} s.", start.elapsed().as_secs());
    Ok(())
}
