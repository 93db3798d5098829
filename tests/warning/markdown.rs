//! `-o markdown`, and `--owner-key` in each format.

use e2e::objects::*;
use e2e::*;

use crate::warning::scene::*;

#[test]
fn the_owner_comes_from_the_object_or_else_its_namespace() {
    let scene = Scene::new();
    scene.label(&namespace(&scene.ns), json!({"example.com/team": "platform"}));
    scene.expired("plain");
    scene.annotate(&scene.expired("owned"), json!({"example.com/team": "shop@example.com"}));
    for flags in ["", "--notice 7d"] {
        let plan = format!("--owner-key example.com/team --dry-run {flags}");
        scene.run(&plan).succeeds().stdout_has("OWNER").stdout_has("shop@example.com");
        let run = scene.run(&format!("{plan} -o json")).succeeds();
        let owners = ["plain", "owned"].map(|name| run.step(name)["owner"].clone());
        assert_eq!(owners, ["platform", "shop@example.com"]);
    }
    scene.run("--dry-run").succeeds().never_says("OWNER");
    scene.run("--dry-run --owner-key 'a b'").exits(2);
}

#[test]
fn text_from_the_cluster_stays_in_its_cell() {
    let scene = Scene::new();
    scene.annotate(&scene.expired("old"), json!({"team": "a|b\n# @all <img> `x`"}));
    scene.label(&scene.expired("kept"), json!({"kubectl-cleanup/keep": "true"}));
    let run = scene.run("--owner-key team --dry-run -o markdown").succeeds();
    let run = run.stdout_has("### `expired`: 1 to delete (dry run)\n");
    let run = run.stdout_has(r"| `configmap/old` | `` a\|b\n# @all <img> `x` `` |");
    run.stdout_has("| `configmap/kept` | `it is marked kubectl-cleanup/keep=true` |");

    scene.run("--yes -o markdown").succeeds().stdout_has("### `expired`: 1 deleted\n");
    scene.cli.run("history -o markdown").succeeds().stdout_has("| `expired` | `1 deleted` |");
    scene.cli.run("policy list -o markdown").succeeds().stdout_has("| `expired` |");
    scene.cli.run(format!("scan -n {} -o markdown", scene.ns)).stdout_has("### `expired`");
}
