//! A real kcp on loopback, and syncers between it and the shared control plane.

use std::fs::{self, File};
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::time::Duration;

use e2e::objects::*;
use e2e::*;

use crate::compile;

/// kcp 0.11 cannot import the Pod schema of a recent Kubernetes, so the tests export these types
/// with their metadata alone. Its syncer copies up no others.
const UPSYNCED: [(&str, &str, &str); 2] =
    [("pods", "Pod", "Namespaced"), ("persistentvolumes", "PersistentVolume", "Cluster")];
const LOCATOR: &str = "kcp.io/namespace-locator";

pub struct Kcp {
    _server: Process,
    folder: Folder,
    /// Of the server, and of its etcd's clients and peers.
    ports: [Port; 3],
    secret: String,
}

pub fn kcp() -> &'static Kcp {
    static KCP: LazyLock<Kcp> = LazyLock::new(Kcp::start);
    &KCP
}

pub fn downstream() -> &'static Cluster {
    Cluster::shared()
}

impl Kcp {
    fn start() -> Self {
        let (folder, ports) = (Folder::new(), std::array::from_fn(|_| Port::reserve()));
        let (serving, secret) = (Identity::server(), downstream().admin().token);
        folder.write("serving.crt", serving.certificate + &authority_pem());
        folder.write("serving.key", serving.key);
        let users = [("master", "system:masters"), ("admin", "system:kcp:admin")];
        let users = users.map(|(name, group)| format!("{name}-{secret},{name},{name},{group}\n"));
        folder.write("tokens.csv", users.concat());

        let [port, clients, peers] = &ports;
        let server = Process::spawn(command(&folder, "kcp").args([
            "start",
            "--root-directory=data",
            "--bind-address=127.0.0.1",
            "--external-hostname=127.0.0.1",
            &format!("--secure-port={}", port.number),
            &format!("--shard-base-url=https://{port}"),
            &format!("--shard-external-url=https://{port}"),
            &format!("--shard-virtual-workspace-url=https://{port}"),
            &format!("--embedded-etcd-client-port={}", clients.number),
            &format!("--embedded-etcd-peer-port={}", peers.number),
            "--tls-cert-file=serving.crt",
            "--tls-private-key-file=serving.key",
            "--token-auth-file=tokens.csv",
        ]));
        let kcp = Self { _server: server, folder, ports, secret };
        let api = kcp.master().api();
        let _log = LogOnPanic(&kcp.folder, "kcp");
        eventually_within(Duration::from_secs(300), "kcp is ready", || {
            api.try_request("GET", "/readyz", &Value::Null).is_ok_and(|it| it.is_success())
        });
        drop(_log);
        kcp
    }

    /// The only kind of user that may read `/clusters/*`, at the URL that has no workspace.
    pub fn master(&self) -> Access {
        self.access("master", "")
    }

    fn access(&self, user: &str, path: &str) -> Access {
        let (server, token) = (format!("https://{}{path}", self.ports[0]), &self.secret);
        Access { server, token: format!("{user}-{token}"), user: user.into(), namespace: None }
    }

    pub fn workspace(&self) -> Workspace {
        let (name, root) = (unique("space"), self.access("admin", "/clusters/root").api());
        let workspace = root.create(&json!({
            "apiVersion": "tenancy.kcp.io/v1alpha1", "kind": "Workspace",
            "metadata": {"name": name}, "spec": {"type": {"path": "root", "name": "universal"}},
        }));
        eventually("the workspace is ready", || root.get(&workspace)["status"]["phase"] == "Ready");
        let path = format!("root:{name}");
        let admin = self.access("admin", &format!("/clusters/{path}"));
        let cluster = text(&root.get(&workspace)["spec"]["cluster"]);
        Workspace { api: admin.api(), admin, path, cluster }
    }
}

pub struct Workspace {
    pub api: Api,
    pub admin: Access,
    /// Such as `root:space-0001`.
    pub path: String,
    /// The name of its logical cluster, which kcp chooses.
    pub cluster: String,
}

/// A SyncTarget that stands for the downstream cluster, in a workspace of its own.
pub struct Target {
    pub home: Workspace,
    pub object: Value,
    key: String,
}

impl Target {
    pub fn create() -> Self {
        let home = kcp().workspace();
        let schemas = UPSYNCED.map(|(plural, kind, scope)| {
            let (singular, list) = (kind.to_lowercase(), format!("{kind}List"));
            let names =
                json!({"plural": plural, "singular": singular, "kind": kind, "listKind": list});
            let version = json!({
                "name": "v1", "served": true, "storage": true, "subresources": {"status": {}},
                "schema": {"type": "object", "properties": {"metadata": {"type": "object"}}},
            });
            let spec = json!({"group": "", "scope": scope, "names": names, "versions": [version]});
            let name = format!("v1.{plural}.core");
            home.api.create(&object("apis", "APIResourceSchema", &name, spec));
            name
        });
        let export = json!({"latestResourceSchemas": schemas});
        home.api.create(&object("apis", "APIExport", "upsynced", export));
        let spec = json!({"supportedAPIExports": [{"export": "upsynced"}]});
        let object = home.api.create(&object("workload", "SyncTarget", &unique("west"), spec));
        let key = eventually_some("kcp gives the target a key", || {
            let labels = &home.api.get(&object)["metadata"]["labels"];
            labels["internal.workload.kcp.io/key"].as_str().map(str::to_owned)
        });
        Self { home, object, key }
    }

    /// Places a workspace's namespaces on this target.
    pub fn host(&self, workspace: &Workspace) {
        let export = json!({"reference": {"export": {"path": self.home.path, "name": "upsynced"}}});
        let binding = object("apis", "APIBinding", "upsynced", export);
        let path = workspace.api.collection(&binding);
        eventually("kcp knows the export", || {
            workspace.api.request("POST", &path, &binding).is_success()
        });
        eventually("it is bound", || workspace.api.get(&binding)["status"]["phase"] == "Bound");
        let targets =
            json!({"group": "workload.kcp.io", "version": "v1alpha1", "resource": "synctargets"});
        let spec = json!({
            "namespaceSelector": {}, "locationSelectors": [{}],
            "locationWorkspace": self.home.path, "locationResource": targets,
        });
        workspace.api.create(&object("scheduling", "Placement", "west", spec));
    }

    /// The syncer runs until this is dropped.
    pub fn start_syncer(&self) -> Syncer {
        let folder = Folder::new();
        let config = Kubeconfig::new().context("kcp", &kcp().master());
        folder.write("kubeconfig", config.context("west", &downstream().admin()).to_string());
        let mut command = command(&folder, "syncer");
        command.env("NAMESPACE", downstream().namespace("syncer")).args([
            "--from-kubeconfig=kubeconfig",
            "--from-context=kcp",
            "--to-kubeconfig=kubeconfig",
            "--to-context=west",
            &format!("--from-cluster={}", self.home.cluster),
            &format!("--sync-target-name={}", name(&self.object)),
            &format!("--sync-target-uid={}", uid(&self.object)),
            "--api-import-poll-interval=5s",
        ]);
        Syncer { _process: Process::spawn(&mut command), folder }
    }

    /// Creates a namespace in kcp, and returns the one that the syncer makes for it downstream.
    pub fn mirror(&self, workspace: &Workspace, name: &str) -> Value {
        workspace.api.create(&namespace(name));
        workspace.api.create(&config_map(name, "something-to-sync"));
        eventually_some("the syncer makes the namespace", || {
            downstream().list("/api/v1/namespaces").into_iter().find(|mirror| {
                let locator = locator(mirror);
                locator["cluster"] == workspace.cluster && locator["namespace"] == name
            })
        })
    }

    /// Creates a Pod downstream, and returns it with the copy that the syncer makes.
    pub fn upsync_pod(&self, workspace: &Workspace, mirror: &Value, pod_name: &str) -> Pair {
        let copy = pod(&text(&locator(mirror)["namespace"]), pod_name);
        self.upsync(workspace, pod(name(mirror), pod_name), &copy)
    }

    /// A cluster-scoped object carries a locator of its own.
    pub fn upsync_volume(&self, workspace: &Workspace, mirror: &Value) -> Pair {
        let volume = local_pv(&unique("pv"), "upsynced", "node");
        let locator = merged(locator(mirror), json!({"namespace": ""})).to_string();
        let located = json!({"metadata": {"annotations": {LOCATOR: locator}}});
        self.upsync(workspace, merged(volume.clone(), located), &volume)
    }

    fn upsync(&self, workspace: &Workspace, original: Value, copy: &Value) -> Pair {
        let state = format!("state.workload.kcp.io/{}", self.key);
        let labels = json!({"internal.workload.kcp.io/cluster": self.key, state: "Upsync"});
        let original =
            downstream().create(&merged(original, json!({"metadata": {"labels": labels}})));
        let copy = eventually_some("the syncer copies it up", || {
            let is_whole =
                |it: &Value| it["metadata"]["annotations"]["workload.kcp.io/rv"].is_string();
            workspace.api.find(copy).filter(is_whole)
        });
        Pair { original, copy }
    }
}

pub struct Pair {
    pub original: Value,
    pub copy: Value,
}

pub struct Syncer {
    _process: Process,
    folder: Folder,
}

impl Drop for Syncer {
    fn drop(&mut self) {
        drop(LogOnPanic(&self.folder, "syncer"));
    }
}

/// Prints the end of a program's log if it is dropped by a failing test.
struct LogOnPanic<'a>(&'a Folder, &'a str);

impl Drop for LogOnPanic<'_> {
    fn drop(&mut self) {
        let Self(folder, program) = self;
        if std::thread::panicking() {
            let log = fs::read_to_string(folder.path().join("log")).unwrap_or_default();
            let lines = Vec::from_iter(log.lines());
            eprintln!("--- {program}\n{}", lines[lines.len().saturating_sub(20)..].join("\n"));
        }
    }
}

fn command(folder: &Folder, program: &str) -> Command {
    let log = File::create(folder.path().join("log")).expect("a log");
    let mut command = Command::new(compile::program(program));
    command.current_dir(folder.path()).env_clear().env("GOGC", "400");
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(log);
    command
}

fn object(group: &str, kind: &str, name: &str, spec: Value) -> Value {
    let api_version = format!("{group}.kcp.io/v1alpha1");
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec})
}

fn locator(namespace: &Value) -> Value {
    let locator = namespace["metadata"]["annotations"][LOCATOR].as_str();
    locator.map_or(Value::Null, |it| serde_json::from_str(it).expect("the syncer writes JSON"))
}

fn text(value: &Value) -> String {
    value.as_str().expect("a string").to_owned()
}
