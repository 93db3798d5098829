//! What the second release wrote for a run file under `--contexts`, which every later one must read.
//!
//! The files in `frozen/several` are never made again: if this test fails, the host is wrong.

use std::fs;

use e2e::objects::{config_map, merged, namespace, uid};
use e2e::{Cluster, Kubeconfig, Value, json, repository};

const NAMESPACE: &str = "frozen-several";
const KUBE_SYSTEM: &str = "2873ae7e-9583-42d7-bd87-6c38e12cf3b1";

#[test]
fn its_journals_its_plan_its_notice_its_rule_and_the_file_itself_all_still_work() {
    let (cluster, folder) =
        (Cluster::shared(), repository().join("tests/authoring/frozen/several"));
    // A notice does not count if it is older than its object.
    let proxy = crate::authoring::frozen::aged(cluster);
    let cli = Kubeconfig::new().context("c", &proxy.admin()).cli();
    // The server and the UIDs are those of this test's cluster; the rest is as it was written.
    let read = |file: &str| {
        let text = fs::read_to_string(folder.join(file)).unwrap();
        let text = text.replace("https://127.0.0.1:16443", &proxy.url());
        text.replace(KUBE_SYSTEM, uid(&cluster.get(&namespace("kube-system"))))
    };
    for home in [cli.data_dir(), cli.state_dir()] {
        fs::create_dir_all(home).unwrap();
    }
    cli.program("cp", "-R").arg(folder.join("policies")).arg(cli.data_dir()).run().succeeds();
    for journal in folder.join("journals").read_dir().unwrap() {
        let name = journal.unwrap().file_name().into_string().unwrap();
        fs::write(cli.state_dir().join(&name), read(&format!("journals/{name}"))).unwrap();
    }
    cluster.create(&namespace(NAMESPACE));
    let noticed =
        merged(config_map(NAMESPACE, "c"), json!({"metadata": {"labels": {"c": "true"}}}));
    let noticed = cluster.create(&noticed);

    let past =
        cli.run("history fe3dbb93 -o json").succeeds().has_steps("done", ["a", "ab", "b", "c"]);
    assert_eq!(past.step("b")["policy"], "where");
    cli.run("restore fe3dbb93 --yes -o json").succeeds().has_steps("done", ["a", "ab", "b"]);

    let plan: Value = serde_json::from_str(&read("plan.json")).unwrap();
    let renewed = |file: &str| {
        plan["steps"].as_array().unwrap().iter().fold(read(file), |text, step| {
            let now = cluster.get(&config_map(NAMESPACE, step["name"].as_str().unwrap()));
            text.replace(step["uid"].as_str().unwrap(), uid(&now))
        })
    };
    let notice: Value = serde_json::from_str(&renewed("notice.json")).unwrap();
    cli.write("plan.json", renewed("plan.json"));
    cli.run("apply plan.json --yes -o json").succeeds().has_steps("done", ["a", "ab", "b", "c"]);

    let author = |annotations: &Value| {
        let given: Value =
            serde_json::from_str(annotations["kubectl-cleanup/notice"].as_str().unwrap()).unwrap();
        given["policies"]["lettered"]["author"].as_str().unwrap().to_owned()
    };
    assert_eq!(author(&cluster.get(&noticed)["metadata"]["annotations"]), author(&notice));

    cluster.patch(&noticed, json!({"metadata": {"annotations": notice}}));
    cli.write("cleanup.yaml", read("cleanup.yaml"));
    cli.run("run cleanup.yaml --yes -o json").succeeds().has_steps("done", ["c"]);
    assert!(!cluster.exists(&noticed));
}
