//! A policy in Python, which imports real WASI.

use std::io::ErrorKind;
use std::net::{TcpListener, UdpSocket};

use e2e::objects::{merged, pod};
use e2e::{Cli, Cluster, Value, json, repository, tools};

use crate::authoring::project::finish;

/// One test, since building and compiling the component takes most of the time.
#[test]
fn the_python_example_works_and_has_no_capability() {
    let cluster = Cluster::shared();
    let (cli, example) = (cluster.cli(), repository().join("examples/python-policy"));
    cli.write("app.py", std::fs::read(example.join("app.py")).unwrap());
    cli.write("probe.py", include_str!("probe.py"));
    cli.run("policy new carrier").succeeds();
    let build = "--wit-path carrier/sdk/wit --world cleanup-policy componentize probe -o idle.wasm";
    finish(cli.program(tools::python().unwrap().join("componentize-py"), build)).succeeds();
    let component = std::fs::read(cli.home().join("idle.wasm")).unwrap();
    for import in ["wasi:filesystem/preopens", "wasi:sockets/tcp"] {
        assert!(String::from_utf8_lossy(&component).contains(import), "it imports {import}");
    }

    let cases = cli.command("policy test idle.wasm").arg(example.join("cases"));
    finish(cases).succeeds().stdout_has("1 passed");
    crate::authoring::conformance::passes(&cli, "idle.wasm".as_ref());
    deletes_idle_services(cluster, &cli);
    reaches_nothing(&cli);
    cli.run("./idle.wasm --crash --dry-run")
        .exits(1)
        .stderr_has("about to crash")
        .stderr_has("probe.py\", line ")
        .stderr_has("ValueError: as asked");
}

fn deletes_idle_services(cluster: &Cluster, cli: &Cli) {
    let namespace = cluster.namespace("python");
    cluster
        .create(&merged(pod(&namespace, "web-1"), json!({"metadata": {"labels": {"app": "web"}}})));
    let [used, idle] = ["web", "idle"].map(|name| {
        cluster.create(&json!({
            "apiVersion": "v1", "kind": "Service", "metadata": {"name": name, "namespace": namespace},
            "spec": {"selector": {"app": name}, "clusterIP": "None"},
        }))
    });
    cli.run(format!("./idle.wasm -n {namespace} --yes -o json"))
        .succeeds()
        .has_steps("done", ["idle"]);
    assert!(!cluster.exists(&idle) && cluster.is_alive(&used));
}

fn reaches_nothing(cli: &Cli) {
    let file = cli.write("private.txt", "private");
    let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
    let udp = UdpSocket::bind(tcp.local_addr().unwrap()).unwrap();
    let port = tcp.local_addr().unwrap().port();
    let probe =
        cli.command(format!("./idle.wasm --dry-run -o json --probe-port {port} --probe-file"));
    let report = probe.arg(&file).env("PROBE", "private").stdin("private").run().succeeds().json();

    let reached: Value = serde_json::from_str(report["notes"][0].as_str().unwrap()).unwrap();
    let nothing = json!({
        "read": "refused", "write": "refused", "list": "refused", "tcp": "refused", "udp": "refused",
        "environment": null, "arguments": [], "input": "",
    });
    assert_eq!(reached, nothing);
    tcp.set_nonblocking(true).and(udp.set_nonblocking(true)).unwrap();
    assert_eq!(tcp.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    assert_eq!(udp.recv(&mut [0]).unwrap_err().kind(), ErrorKind::WouldBlock);
    assert!(!cli.home().join("private.txt.new").exists());
}
