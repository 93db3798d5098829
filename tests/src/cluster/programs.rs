//! The files and flags of the control plane's programs.

use std::fs::{self, File};
use std::process::{Command, Stdio};

use super::Options;
use crate::certificates::{cryptography, new_key};
use crate::process::{Folder, Process};
use crate::{Access, Identity, Kubeconfig, Port, authority_pem, tools};

const PROGRAMS: [&str; 3] = ["etcd", "kube-apiserver", "kube-controller-manager"];

const CONTROLLERS: &str = "persistentvolume-binder-controller,\
    persistentvolume-protection-controller,persistentvolumeclaim-protection-controller,\
    garbage-collector-controller,namespace-controller";

const WORKLOAD_CONTROLLERS: &str = ",serviceaccount-controller,serviceaccount-token-controller,\
    root-ca-certificate-publisher-controller,job-controller,deployment-controller,\
    replicaset-controller,statefulset-controller,endpoints-controller,\
    pod-garbage-collector-controller";

pub struct Setup {
    pub options: Options,
    folder: Folder,
    /// Of the API server, etcd's clients and etcd's peers.
    ports: [Port; 3],
    token: String,
}

impl Setup {
    pub fn new(options: Options, folder: Folder, ports: [Port; 3]) -> Self {
        let setup = Self { options, folder, ports, token: random_token() };
        let (serving, signing, folder) = (Identity::server(), new_key(), &setup.folder);
        folder.write("ca.crt", authority_pem());
        folder.write("serving.crt", serving.certificate);
        folder.write("serving.key", serving.key);
        folder.write("accounts.key", signing.serialize_pem());
        folder.write("accounts.pub", signing.public_key_pem());
        folder.write("tokens.csv", format!("{},admin,admin,system:masters\n", setup.token));
        folder.write("kubeconfig", Kubeconfig::new().context("admin", &setup.admin()).to_string());
        setup
    }

    pub fn admin(&self) -> Access {
        let server = format!("https://{}", self.ports[0]);
        Access { server, token: self.token.clone(), user: "admin".into(), namespace: None }
    }

    pub fn etcd_url(&self) -> String {
        format!("http://{}", self.ports[1])
    }

    pub fn etcd(&self) -> Process {
        let [_, clients, peers] = &self.ports;
        let mut command = self.command("etcd");
        command.args([
            "--data-dir=etcd",
            &format!("--listen-client-urls=http://{clients}"),
            &format!("--advertise-client-urls=http://{clients}"),
            &format!("--listen-peer-urls=http://{peers}"),
            &format!("--initial-advertise-peer-urls=http://{peers}"),
            &format!("--initial-cluster=default=http://{peers}"),
            "--quota-backend-bytes=8000000000",
        ]);
        if !self.options.untuned {
            command.arg("--unsafe-no-fsync");
        }
        let process = Process::spawn(&mut command);
        // An API server that finds no etcd backs off for a second or more.
        crate::eventually("etcd listens", || {
            std::net::TcpStream::connect(clients.to_string()).is_ok()
        });
        process
    }

    pub fn api_server(&self) -> Process {
        let [port, etcd, _] = &self.ports;
        let mut command = self.command("kube-apiserver");
        command.args([
            &format!("--etcd-servers=http://{etcd}"),
            &format!("--secure-port={}", port.number),
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--cert-dir=.",
            "--tls-cert-file=serving.crt",
            "--tls-private-key-file=serving.key",
            "--client-ca-file=ca.crt",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--service-account-key-file=accounts.pub",
            "--service-account-signing-key-file=accounts.key",
            "--service-account-issuer=https://localhost",
            "--service-cluster-ip-range=10.0.0.0/24",
            "--profiling=false",
        ]);
        if !self.options.workloads {
            command.arg("--disable-admission-plugins=ServiceAccount");
        }
        if !self.options.controllers {
            // Nothing would take its finalizers off again.
            command.arg("--disable-admission-plugins=StorageObjectInUseProtection");
        }
        if !self.options.untuned {
            command.args([
                "--enable-priority-and-fairness=false",
                "--max-requests-inflight=0",
                "--max-mutating-requests-inflight=0",
            ]);
        }
        Process::spawn(command.args(&self.options.api_server_flags))
    }

    pub fn controller_manager(&self) -> Process {
        let more = if self.options.workloads { WORKLOAD_CONTROLLERS } else { "" };
        Process::spawn(self.command("kube-controller-manager").args([
            "--kubeconfig=kubeconfig",
            &format!("--controllers={CONTROLLERS}{more}"),
            "--service-account-private-key-file=accounts.key",
            "--secure-port=0",
            "--leader-elect=false",
            "--kube-api-qps=1000",
            "--kube-api-burst=1000",
            "--pvclaimbinder-sync-period=1s",
            "--flex-volume-plugin-dir=flex",
        ]))
    }

    pub fn logs(&self) -> String {
        let tail = |program| {
            let log = fs::read_to_string(self.folder.path().join(format!("{program}.log"))).ok()?;
            let lines: Vec<_> = log.lines().collect();
            Some(format!("--- {program}\n{}\n", lines[lines.len().saturating_sub(20)..].join("\n")))
        };
        PROGRAMS.into_iter().filter_map(tail).collect()
    }

    fn command(&self, program: &str) -> Command {
        let path = tools::kubernetes(program).unwrap_or_else(|error| panic!("{error:#}"));
        let log = File::create(self.folder.path().join(format!("{program}.log"))).expect("a log");
        let mut command = Command::new(path);
        command.current_dir(self.folder.path()).env_clear();
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(log);
        if !self.options.untuned {
            command.env("GOGC", "400");
        }
        command
    }
}

fn random_token() -> String {
    let mut bytes = [0; 16];
    cryptography().secure_random.fill(&mut bytes).expect("the system has randomness");
    format!("{:032x}", u128::from_le_bytes(bytes))
}
