//! `-f`: the same judgement on files, with no cluster.

use e2e::objects::{config_map, local_pv, merged, node};
use e2e::{Cli, Output, Value, When, json, repository};

use crate::safety::guest::{Guest, query};
use crate::safety::scene::*;

const POLICY: &str = "stale-local-pvs --storage-class local -o json";

/// None has a UID, and the Node has no status. It comes last, so that a cut would lose it.
fn objects() -> [Value; 4] {
    let bare = |name| merged(node(name), json!({"status": null}));
    [
        bare("other"),
        local_pv("live", "local", "here"),
        local_pv("stale", "local", "gone"),
        bare("here"),
    ]
}

fn as_yaml(value: &Value) -> String {
    serde_saphyr::to_string(value).unwrap()
}

fn list(items: impl Into<Value>) -> Value {
    json!({"apiVersion": "v1", "items": items.into(), "kind": "List", "metadata": {}})
}

fn judge(contents: impl AsRef<[u8]>, flags: &str) -> Output {
    let cli = Cli::without_kubeconfig();
    cli.write("dump.txt", contents);
    cli.run(format!("{POLICY} -f dump.txt {flags}"))
}

#[test]
fn the_example_cluster_shows_what_its_comments_say() {
    let cases = [
        (
            "stale-local-pvs --storage-class local",
            "disk-3a disk-3b",
            "disk-1 disk-2 disk-3c disk-3d",
        ),
        ("finished -A", "migrate migrate-x7k2p web-5d9c7-q8m4n", "close-books report-29013120"),
        ("expired -A", "preview-412 preview-412", "preview-412-fixtures staging"),
    ];
    for (policy, planned, kept) in cases {
        let command = format!("{policy} -f examples/cluster --show-kept -o json");
        let run = Cli::without_kubeconfig().command(command).in_dir(repository()).run();
        let run = run.succeeds().has_steps("planned", planned.split(' '));
        assert_eq!(run.kept_names().join(" "), kept);
        assert_eq!(run.json()["warnings"], json!([]));
    }
}

#[test]
fn every_way_of_saving_gives_the_same_plan() {
    let documents = objects().map(|object| as_yaml(&object)).join("---\n");
    let (json, yaml) = (format!("{:#}", list(objects())), as_yaml(&list(objects())));
    let cases: [(_, Vec<u8>); 10] = [
        ("a JSON List", json.clone().into()),
        ("a YAML List", yaml.clone().into()),
        ("YAML documents", documents.clone().into()),
        (
            "comments and empty documents",
            format!("# dump\n---\n---\n{documents}...\n---\n# end\n").into(),
        ),
        ("CRLF", documents.replace('\n', "\r\n").into()),
        ("a byte-order mark", format!("\u{feff}{json}").into()),
        ("PowerShell JSON", powershell(&json)),
        ("PowerShell YAML", powershell(&yaml)),
        ("JSON lines", objects().map(|object| object.to_string()).join("\n").into()),
        ("the same objects twice", format!("{yaml}---\n{documents}").into()),
    ];
    each(cases, |contents| drop(judge(contents, "").succeeds().has_steps("planned", ["stale"])));
}

#[test]
fn a_folder_several_files_and_standard_input_add_up() {
    let (cli, [other, live, stale, here]) = (Cli::without_kubeconfig(), objects());
    cli.write("dump/nodes.yml", as_yaml(&other));
    cli.write("dump/deeper/volumes.JSON", list([live, stale]).to_string());
    cli.write("dump/README.md", "Not an object");
    cli.write("dump/.git/config.yaml", "not: an object");
    cli.write("here.yaml", as_yaml(&here));
    for more in ["here.yaml", "-"] {
        let run = cli.command(format!("{POLICY} -f dump -f {more}")).stdin(as_yaml(&here)).run();
        run.succeeds().has_steps("planned", ["stale"]);
    }
}

#[test]
fn what_kubectl_writes_is_judged_like_the_cluster_and_nothing_is_sent() {
    let scene = Scene::volumes(2);
    let live = scene.run("--dry-run").succeeds().has_steps("planned", scene.names());
    for format in ["yaml", "json"] {
        let dump =
            scene.cluster.cli().kubectl(format!("get pv,nodes -o {format}")).run().succeeds();
        scene.cli.write("dump", dump.stdout);
        scene.proxy.forget_requests();
        let judged = scene.run("-f dump --yes").succeeds();
        assert_eq!(judged.json()["steps"], live.json()["steps"]);
        scene.cli.write("plan.json", judged.stdout);
        scene.cli.run("apply plan.json --yes").exits(1).stderr_has("files");
        assert_eq!(scene.proxy.count(When::any()), 0);
    }
}

#[test]
fn a_type_that_the_files_lack_is_unknown_unless_assumed_empty() {
    let volumes = list(&objects()[1..3]).to_string();
    judge(&volumes, "--allow-no-nodes").exits(1).has_no_steps().stderr_has("--assume-empty nodes");
    judge(&volumes, "--allow-no-nodes --assume-empty nodes")
        .succeeds()
        .has_steps("planned", ["live", "stale"]);
}

#[test]
fn a_role_gets_files_of_its_own() {
    let cli = Cli::without_kubeconfig();
    cli.write("main.json", config_map("web", "here").to_string());
    cli.write("member.json", config_map("web", "there").to_string());
    let guest = Guest::granted("read", "configmaps")
        .manifest(json!({"roles": [{"name": "member", "help": "Another cluster"}]}))
        .grant(json!({"role": "member", "verbs": ["read", "delete"], "resources": ["configmaps"]}))
        .read(merged(query("configmaps"), json!({"cluster": {"role": "member"}})))
        .delete(0);
    let run = guest.clone().run(&cli, "-f main.json -f member=member.json -o json").succeeds();
    assert_eq!(run.has_steps("planned", ["there"]).step("there")["cluster"], "member");
    guest.run(&cli, "-f main.json -o json").exits(1).has_no_steps().stderr_has("-f member=PATH");
}

#[test]
fn a_cut_or_malformed_file_is_refused_with_its_name_and_position() {
    let (json, yaml) = (format!("{:#}", list(objects())), as_yaml(&list(objects())));
    let before_the_last_node =
        |text: &str| text[..text.rfind("apiVersion").unwrap() - 2].to_owned();
    let mut one_page = list(objects());
    one_page["metadata"]["continue"] = "more".into();
    let conflicting = [node("here"), labelled(node("here"), "other", "value")];
    let cases = [
        ("empty", (String::new(), "did the command that made it fail?")),
        ("a mistyped kind", (format!("{yaml}---\napiVersion: v1\nkind: Node.\n"), "document 2")),
        ("cut JSON", (before_the_last_node(&json), "line")),
        ("cut YAML", (before_the_last_node(&yaml), "cut short")),
        ("one page", (one_page.to_string(), "one page")),
        ("bad YAML", ("apiVersion: v1\nkind: [Node\n".to_owned(), "line")),
        ("a missing ---", (objects().map(|object| as_yaml(&object)).concat(), "line")),
        ("no name", (format!("{yaml}---\napiVersion: v1\nkind: Node\n"), "document 2")),
        ("a table", ("NAME   STATUS\nhere   Ready\n".to_owned(), "apiVersion")),
        ("deep nesting", ("[".repeat(100_000), "line 1")),
        ("two versions of an object", (list(conflicting).to_string(), "here")),
    ];
    each(cases, |(contents, position)| {
        let run = judge(contents, "").exits(1).stderr_has("dump.txt").stderr_has(position);
        run.never_says("planned").never_says("panicked");
    });
    Cli::without_kubeconfig()
        .run(format!("{POLICY} -f missing.yaml"))
        .exits(1)
        .stderr_has("missing.yaml");
}
