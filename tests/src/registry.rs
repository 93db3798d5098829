//! A real OCI registry on loopback.

mod tokens;

use std::net::TcpStream;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use crate::{Folder, Identity, Port, Process, Proxy, Value, eventually, json, tools};

/// The only user of a private registry.
pub const LOGIN: (&str, &str) = ("user", "password");
const BCRYPT_LOGIN: &str = "user:$2b$04$xfTStXvk9gLwZyj5lyLxAe3NnVf/Sosdo5LgpOzEIwPp8IvAHfqd2\n";

pub struct Registry {
    process: Option<Process>,
    pub port: Port,
    folder: Folder,
    _token_service: Option<Proxy>,
}

impl Registry {
    /// Plain HTTP, and open to all.
    pub fn plain() -> Self {
        Self::start(Folder::new(), None)
    }

    /// With a certificate of [`authority_pem`](crate::authority_pem), and only for [`LOGIN`].
    pub fn private() -> Self {
        let folder = Folder::new();
        let users = json!({"realm": "test", "path": folder.write("users", BCRYPT_LOGIN)});
        Self::start(folder, Some(json!({"htpasswd": users})))
    }

    /// Like [`private`](Self::private), but it takes tokens, and anyone may pull.
    pub fn hosted() -> Self {
        let folder = Folder::new();
        let (service, settings) = tokens::start(&folder);
        Self { _token_service: Some(service), ..Self::start(folder, Some(settings)) }
    }

    fn start(folder: Folder, logins: Option<Value>) -> Self {
        let program = tools::debian("docker-registry").unwrap_or_else(|error| panic!("{error:#}"));
        let port = Port::reserve();
        let mut config = json!({
            "version": 0.1,
            "storage": {"filesystem": {"rootdirectory": folder.path()}},
            "http": {"addr": port.to_string()},
        });
        if let Some(logins) = logins {
            let Identity { certificate, key } = Identity::server();
            let (certificate, key) =
                (folder.write("tls.crt", certificate), folder.write("tls.key", key));
            config["http"]["tls"] = json!({"certificate": certificate, "key": key});
            config["auth"] = logins;
        }
        let mut serve = Command::new(program);
        serve.arg("serve").arg(folder.write("config.yaml", config.to_string()));
        let process = Process::spawn(serve.stdout(Stdio::null()).stderr(Stdio::null()));
        eventually("the registry listens", || TcpStream::connect(port.to_string()).is_ok());
        Self { process: Some(process), port, folder, _token_service: None }
    }

    /// `oci://HOST/NAME`
    pub fn address(&self, name: &str) -> String {
        format!("oci://{}/{name}", self.port)
    }

    /// Where it stores the blob `sha256:HEX`.
    pub fn blob_path(&self, digest: &str) -> PathBuf {
        let hex = digest.trim_start_matches("sha256:");
        self.folder.path().join(format!("docker/registry/v2/blobs/sha256/{}/{hex}/data", &hex[..2]))
    }

    pub fn stop(&mut self) {
        self.process = None;
    }
}
