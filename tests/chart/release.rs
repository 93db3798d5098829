//! A release of the chart, and a stand-in for the kubelet that would run it.

use std::path::PathBuf;
use std::sync::LazyLock;

use e2e::objects::*;
use e2e::*;

const RULE: &str = "\
rule: scratch
summary: Deletes scratch ConfigMaps
delete: configmaps
selector: use=scratch
when: 'true'
reason: it is scratch {{ not a template }}
";

pub fn tool(name: &str) -> PathBuf {
    static BIN: LazyLock<PathBuf> =
        LazyLock::new(|| tools::conda(&["kubernetes-helm=4.2", "prometheus=2.34"]).unwrap());
    BIN.join(name)
}

pub struct Release {
    pub cluster: &'static Cluster,
    pub cli: Cli,
    /// Where it runs, under the restricted Pod Security Standard.
    pub home: String,
    /// What it cleans.
    pub ns: String,
}

impl Release {
    /// Writes the file, its rule and its roles.
    pub fn prepare() -> Self {
        let cluster = Cluster::shared();
        let (cli, home, ns) = (cluster.cli(), cluster.namespace("home"), cluster.namespace("shop"));
        let restricted = json!({"pod-security.kubernetes.io/enforce": "restricted"});
        cluster.patch(&namespace(&home), json!({"metadata": {"labels": restricted}}));
        let file = format!(
            "defaults: {{namespace: {ns}, older-than: 0s, events: true}}\npolicies:\n\
             - {{policy: expired, types: [configmaps]}}\n- {{policy: ./own/scratch.yaml, notice: 7d}}\n"
        );
        cli.write("cleanup.yaml", file);
        cli.write("own/scratch.yaml", RULE);
        cli.write("roles.yaml", cli.run("policy rbac cleanup.yaml").succeeds().stdout);
        Self { cluster, cli, home, ns }
    }

    pub fn helm(&self, command: &str, flags: &str) -> Output {
        let chart = repository().join("kubectl-cleanup/chart");
        let values = r"--set-file file=cleanup.yaml --set-file roles=roles.yaml \
            --set-file 'rules.own/scratch\.yaml=own/scratch.yaml' --set image.repository=example.com/image";
        let words = format!("{command} -n {} {} {flags}", self.home, values.replace("\\\n", ""));
        self.cli.program(tool("helm"), words).arg(chart).run()
    }

    pub fn install(&self, flags: &str) {
        self.helm("upgrade --install cleanup", flags).succeeds();
    }

    /// One of its objects.
    pub fn get(&self, api: &str, resource: &str) -> Value {
        self.cluster.get(&format!("{api}/namespaces/{}/{resource}/cleanup", self.home))
    }

    pub fn map(&self, name: &str, labels: Value) -> Value {
        let labels = json!({"metadata": {"labels": labels}});
        self.cluster.create(&merged(config_map(&self.ns, name), labels))
    }

    /// Has the server admit a Pod of this template, and runs its command with its account's token
    /// and its files. Only the mount paths and the address to listen on differ.
    pub fn start(&self, template: &Value) -> Running {
        let mut pod = pod(&self.home, &unique("pod"));
        pod["spec"] = template["spec"].clone();
        let spec = &self.cluster.create(&pod)["spec"];
        let container = &spec["containers"][0];
        assert_eq!(container["securityContext"]["readOnlyRootFilesystem"], true);

        let (node, files) = (Cli::without_kubeconfig(), self.get("/api/v1", "configmaps"));
        for item in spec["volumes"][0]["configMap"]["items"].as_array().unwrap() {
            let [key, path] = ["key", "path"].map(|field| item[field].as_str().unwrap());
            node.write(&format!("config/{path}"), files["data"][key].as_str().unwrap());
        }
        let name = spec["serviceAccountName"].as_str().unwrap();
        let account = self.cluster.service_account(&self.home, name).in_namespace(&self.home);
        eventually("the roles hold", || {
            self.cluster.allows(&account, "delete", "", "configmaps", Some(&self.ns))
        });
        let words: Vec<String> = serde_json::from_value(container["args"].clone()).unwrap();
        let words = words.join(" ").replace("/config/", "config/");
        node.in_pod(&account, words.replace("0.0.0.0:8080", "127.0.0.1:0")).spawn()
    }
}
