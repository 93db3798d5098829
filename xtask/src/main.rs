//! The project's chores: `cargo xtask --help`.

mod bench;
mod cargo;
mod demo;
mod dist;
mod image;
mod lint;
mod package;
mod picture;
mod platforms;
mod policies;
mod test;

use std::process::ExitCode;

use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Clean up a dead node's volumes on a throwaway control plane
    Demo,
    /// Draw the README's picture from a real run
    Picture,
    /// Run every test
    Test(test::Arguments),
    /// Run the formatters' checks, the linters and the type checker
    Lint,
    /// Rebuild the policies and the SDK archive that the binary embeds
    Policies(policies::Arguments),
    /// Measure the release binary, or the one in KUBECTL_CLEANUP_BIN, beside its floors and kubectl
    Bench(bench::Arguments),
    /// Pack a release archive, and write the krew manifest cleanup.yaml beside it
    Dist(dist::Arguments),
    /// Pack static Linux binaries as a container image
    Image(image::Arguments),
    /// Build the static Linux binary of a release, and print its path
    Static,
    /// Type-check the host for macOS and Windows
    CrossCheck,
    #[command(hide = true)]
    Measure(bench::measure::Arguments),
}

fn main() -> ExitCode {
    let result = match Task::parse() {
        Task::Demo => demo::run(),
        Task::Picture => picture::run(),
        Task::Test(arguments) => test::run(&arguments),
        Task::Bench(arguments) => bench::run(&arguments),
        Task::Measure(arguments) => bench::measure::run(&arguments),
        Task::Dist(arguments) => dist::run(&arguments),
        Task::Image(arguments) => image::run(&arguments),
        Task::Static => platforms::build_static(),
        Task::CrossCheck => platforms::cross_check(),
        Task::Lint => lint::run(),
        Task::Policies(arguments) => policies::run(&arguments),
    };
    if let Err(error) = result {
        eprintln!("error: {error:#}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
