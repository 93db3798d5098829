//! The time and peak memory of a command.
//!
//! A child's peak memory starts at its parent's, so a fresh xtask process stands between the two.

use std::fs::{self, File};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use e2e::Invocation;

use crate::cargo;

const OUTPUT: &str = "measured.out";

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(required = true, trailing_var_arg = true, allow_hyphen_values = true)]
    command: Vec<String>,
}

pub struct Measurement {
    pub seconds: f64,
    pub processor_seconds: f64,
    pub megabytes: f64,
    pub stdout: String,
}

impl Measurement {
    /// Fails unless the command printed this many lines, and so did the whole job.
    pub fn with_lines(self, expected: usize) -> Result<Self> {
        let lines = self.stdout.lines().count();
        ensure!(lines == expected, "the command printed {lines} lines, not {expected}");
        Ok(self)
    }
}

pub fn command(invocation: Invocation) -> Result<Measurement> {
    let measured = &invocation.command;
    let folder = measured.get_current_dir().context("it runs in its home")?;
    let mut between = Command::new(std::env::current_exe()?);
    between.arg("measure").arg(measured.get_program()).args(measured.get_args());
    between.env_clear().envs(measured.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let figures = cargo::output(between.current_dir(folder))?;
    let (seconds, processor_seconds, megabytes) = serde_json::from_str(&figures)?;
    Ok(Measurement {
        seconds,
        processor_seconds,
        megabytes,
        stdout: fs::read_to_string(folder.join(OUTPUT))?,
    })
}

/// The process in between.
pub fn run(Arguments { command }: &Arguments) -> Result<()> {
    let mut child = Command::new(&command[0]);
    child.args(&command[1..]).stdout(File::create(OUTPUT)?);
    let start = Instant::now();
    let output = child.output()?;
    let seconds = start.elapsed().as_secs_f64();
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));

    // SAFETY: all zeros are a valid `rusage`, and the call writes only to it.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    let times = [usage.ru_utime, usage.ru_stime];
    let computing: f64 = times.iter().map(|it| it.tv_sec as f64 + it.tv_usec as f64 / 1e6).sum();
    let peak = usage.ru_maxrss as f64;
    let bytes = if cfg!(target_os = "macos") { peak } else { peak * 1024.0 };
    println!("[{seconds}, {computing}, {}]", bytes / 1e6);
    Ok(())
}

/// The processor time that a running process has used so far, and the memory that it holds.
pub fn usage_of(pid: u32) -> Result<(f64, f64)> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat"))?;
    let fields: Vec<f64> = stat.split(' ').map(|it| it.parse().unwrap_or_default()).collect();
    // Hundredths of a second in user and in kernel mode, and pages of 4 KiB.
    Ok(((fields[13] + fields[14]) / 100.0, fields[23] * 4096.0 / 1e6))
}
