//! `cargo xtask picture`: the README's picture, from a real run on a terminal.

use std::fmt::Write;

use anyhow::Result;
use e2e::objects::{merged, object, service, workload};
use e2e::{Cli, Cluster, Options, eventually, json, repository, tools};

use crate::cargo;

const COLUMNS: usize = 120;
const CELL: (f64, usize) = (8.45, 19);
const MARGIN: usize = 16;

pub fn run() -> Result<()> {
    tools::install_kubernetes()?;
    let binary = cargo::host_binary("dev")?;
    let cluster =
        Cluster::start_with(Options { controllers: true, workloads: true, ..Options::default() });
    let web = cluster.create(&workload("Deployment", "default", "web", json!({})));
    let selector = &web["spec"]["selector"]["matchLabels"];
    cluster.create(&merged(service("default", "web"), json!({"spec": {"selector": selector}})));
    let backend =
        json!({"spec": {"defaultBackend": {"service": {"name": "web", "port": {"number": 80}}}}});
    cluster.create(&object("networking.k8s.io/v1 Ingress", "default", "shop", backend));
    eventually("it has a Pod", || cluster.get(&web)["status"]["replicas"] == 1);

    let cli = cluster.cli().with_binary(binary);
    let mut lines = session(&cli, "cleanup delete deployment,service web");
    eventually("its Pod is gone", || cluster.list("/api/v1/pods").is_empty());
    lines.push(String::new());
    lines.extend(session(&cli, "cleanup restore last"));
    Ok(std::fs::write(repository().join("docs/delete-and-restore.svg"), draw(&lines)?)?)
}

/// What stays on the screen, with `y` as the answer.
fn session(cli: &Cli, arguments: &str) -> Vec<String> {
    // This puts kubectl and the plugin on the path.
    cli.kubectl("version --client").run();
    let script = format!("-c 'stty cols {COLUMNS}; exec kubectl {arguments}'");
    let mut run = cli.program("sh", script).env("NO_COLOR", "1").whole_terminal();
    run.answer("y");
    let screen = run.wait().succeeds().stderr;
    let shown = screen.lines().filter_map(|line| line.trim_end().rsplit("\u{1b}[2K").next());
    let shown = shown.map(|line| line.trim_start_matches('\r').to_owned());
    std::iter::once(format!("$ kubectl {arguments}")).chain(shown).collect()
}

fn draw(lines: &[String]) -> Result<String> {
    let width = (COLUMNS as f64 * CELL.0) as usize + 2 * MARGIN;
    let height = lines.len() * CELL.1 + 2 * MARGIN;
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 {width} {height}' width='{width}' \
         font-family='ui-monospace,Menlo,Consolas,monospace' font-size='14'>\n\
         <rect width='100%' height='100%' rx='8' fill='#161b22'/>\n"
    );
    for (line, row) in lines.iter().zip(1..) {
        let colour = if line.starts_with('$') { "#7ee787" } else { "#e6edf3" };
        let text = line.replace('&', "&amp;").replace('<', "&lt;").replace(' ', "\u{a0}");
        writeln!(
            svg,
            "<text x='{MARGIN}' y='{}' fill='{colour}'>{text}</text>",
            MARGIN + row * CELL.1 - 5
        )?;
    }
    Ok(svg + "</svg>\n")
}
